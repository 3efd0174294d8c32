// An implicit matrix product: a work-group makes a tile of one group's filters by the pixels of all images.
// It goes through the terms in steps, and gathers weights and windows as floats into local memory. Each work item
// keeps a block of sums in registers.
//
// Build options: those of ../cl/vectors.h, and
//   GROUP_M, GROUP_N  work items along a tile's filters and its pixels
//   ROWS, VECTORS     an item's block: filters, by vectors of pixels
//   STEP              terms staged at once: at most 256
//   INTEGERS          1 for 8-bit operands. A step's sum is exact in a float, and the steps' sums are added as longs
#include "conv.h"

#define GROUP (GROUP_M * GROUP_N)
#define TILE_M (GROUP_M * ROWS)
#define TILE_N (GROUP_N * VECTORS * LANES)
// The padding spreads a transposing store over the banks of local memory.
#define W_PITCH (TILE_M + 1)
#define X_PITCH (TILE_N / LANES + 1)

#define FOR_BLOCK(r, v) \
    UNROLL_ALWAYS for (int r = 0; r < ROWS; ++r) UNROLL_ALWAYS for (int v = 0; v < VECTORS; ++v)
#define SHARED_OUT(i, count) for (int i = get_local_id(0); i < (count); i += GROUP)

// The divisions that give these are made once for a tile's row or column, and not for each element.
typedef struct {
    index_t src, z, y, x;
} Pixel;

typedef struct {
    index_t src, w, z, y, x;
} Term;

INLINE float gathered(Source src, constant Params *p, local const Pixel *o, local const Term *j)
{
    const index_t z = input_of(p, 0, o->z, j->z), y = input_of(p, 1, o->y, j->y), x = input_of(p, 2, o->x, j->x);
    return (z | y | x) < 0 ? 0.0f : load(src, &p->src, o->src + j->src + in_image(&p->src, z, y, x));
}

kernel void conv_tiled(CONV_ARGUMENTS)
{
    READ_PARAMS(p);
    local float w_tile[STEP * W_PITCH], zeros[TILE_M];
    local V(float) x_tile[STEP * X_PITCH];
    local Pixel pixels[TILE_N];
    local Term terms[STEP];
    const Data data = CONV_DATA;
    const index_t columns = p->batch * p->result.plane, depth = p->group_channels * p->taps;
    const index_t down = ceil_div(p->group_filters, TILE_M), across = ceil_div(columns, TILE_N);
    // Neighbouring tiles read the same windows.
    const index_t tile = get_group_id(0), group = tile / down / across;
    const index_t first_m = tile % down * TILE_M, first_n = tile / down % across * TILE_N;
    const int height = lesser(p->group_filters - first_m, TILE_M), width = lesser(columns - first_n, TILE_N);
    // Divided as a size_t, the id makes Intel's CPU vectorizer leave outputs unwritten.
    const int id = get_local_id(0), row = id / GROUP_N * ROWS, vector = id % GROUP_N;
    const bool has_outputs = row < height && vector * LANES < width;
    const index_t w_origin = weight_at(p, &p->w, group, first_m, 0);
    const index_t filter_stride = p->w.axis[p->transposed].stride, channel_stride = p->w.axis[!p->transposed].stride;

    SHARED_OUT(m, height) zeros[m] = filter_zero(&data, p, group, first_m + m);
    SHARED_OUT(n, width) {
        const Place o = OUTPUT_PLACE(p, (first_n + n) % p->result.plane);
        const Pixel pixel = {at2(&p->src, (first_n + n) / p->result.plane, group * p->group_channels), o.z, o.y, o.x};
        pixels[n] = pixel;
    }

    V(float) sums[ROWS][VECTORS];
    FOR_BLOCK(r, v) sums[r][v] = 0.0f;
#if INTEGERS
    V(long) totals[ROWS][VECTORS];
    FOR_BLOCK(r, v) totals[r][v] = 0;
#endif
    for (index_t first_k = 0; first_k < depth; first_k += STEP) {
        const int count = lesser(depth - first_k, STEP);
        // The terms follow the source's order in memory.
        SHARED_OUT(i, count) {
            const index_t k = first_k + i, c = p->channels_last ? k % p->group_channels : k / p->taps;
            const index_t tap = p->channels_last ? k / p->group_channels : k % p->taps;
            const Place j = TAP_PLACE(p, tap);
            const Term term = {
                c * p->src.axis[CHANNEL].stride, c * channel_stride + along(&p->w, SPATIAL, tap), j.z, j.y, j.x};
            terms[i] = term;
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        SHARED_OUT(i, STEP * TILE_M) {
            const int k = i % STEP, m = i / STEP;
            if (k < count)
                w_tile[k * W_PITCH + m] =
                    m < height ? load(w, &p->w, w_origin + m * filter_stride + terms[k].w) - zeros[m] : 0.0f;
        }
        SHARED_OUT(i, STEP * TILE_N) {
            const int k = p->channels_last ? i % STEP : i / TILE_N, n = p->channels_last ? i / STEP : i % TILE_N;
            if (k < count)
                ((local float *)(x_tile + k * X_PITCH))[n] = n < width ? gathered(src, p, pixels + n, terms + k) : 0.0f;
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        // The next step writes the tiles only after its first barrier.
        if (has_outputs) {
            for (int k = 0; k < count; ++k) {
                local const float *weights = w_tile + k * W_PITCH + row;
                local const V(float) *x = x_tile + k * X_PITCH + vector;
                FOR_BLOCK(r, v) sums[r][v] += weights[r] * x[v * GROUP_N];
            }
#if INTEGERS
            FOR_BLOCK(r, v) {
                totals[r][v] += TO_V(long, TO_V(int, sums[r][v]));
                sums[r][v] = 0.0f;
            }
#endif
        }
    }

    // The loop below indexes a copy, so that the sums themselves can stay in registers.
#if INTEGERS
    LANES_OF(long) block[ROWS * VECTORS];
    FOR_BLOCK(r, v) block[r * VECTORS + v].all = totals[r][v];
#define FINISH finish_integer_sum
#else
    LANES_OF(float) block[ROWS * VECTORS];
    FOR_BLOCK(r, v) block[r * VECTORS + v].all = sums[r][v];
#define FINISH finish_sum
#endif
    NO_UNROLL for (int i = 0; has_outputs && i < ROWS * VECTORS * LANES; ++i) {
        const int m = row + i / (VECTORS * LANES), n = (vector + i / LANES % VECTORS * GROUP_N) * LANES + i % LANES;
        const index_t column = first_n + n, plane = p->result.plane;
        if (m < height && n < width)
            FINISH(&data, p, column / plane, group, first_m + m, column % plane, block[i / LANES].lane[i % LANES]);
    }
}
