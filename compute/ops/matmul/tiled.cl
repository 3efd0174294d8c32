// A work-group makes a tile of the result. It goes along k in steps, and stages both factors as floats in local
// memory. Each work item keeps a block of sums in registers.
//
// Build options: those of ../cl/vectors.h, and
//   GROUP_M, GROUP_N  work items down and across a tile
//   ROWS, VECTORS     an item's block: rows, a multiple of LANES, by vectors of columns
//   STEP              terms staged at once: a multiple of LANES, and at most 256
//   BUFFERS           2 to read the next step's terms into registers while this step is multiplied; else 1
//   INTEGERS          1 for 8-bit factors. A step's sum is exact in a float, and the steps' sums are added as longs
#include "product.h"

#define GROUP (GROUP_M * GROUP_N)
#define TILE_M (GROUP_M * ROWS)
#define TILE_N (GROUP_N * VECTORS * LANES)
// A vector of padding spreads a transposing store over the banks of local memory.
#define PITCH(width) ((width) / LANES + 1)

#if BUFFERS == 2 && UNROLLS
#define UNROLL_ON_GPU UNROLL_ALWAYS
#else
#define UNROLL_ON_GPU
#endif

#define FOR_BLOCK(r, v) \
    UNROLL_ALWAYS for (int r = 0; r < ROWS; ++r) UNROLL_ALWAYS for (int v = 0; v < VECTORS; ++v)

// The vectors of a step that a work item moves, for a tile of that width.
#define SHARE(width) (((width) * STEP / LANES + GROUP - 1) / GROUP)

// Where vector i of a step lies: x along the outer axis, and y along k.
// Neighbouring items read neighbouring vectors, whichever way the factor is stored.
INLINE int2 place_of(constant Factor *f, int width, uint i)
{
    return f->along_k ? (int2)(i / (STEP / LANES), i % (STEP / LANES) * LANES)
                      : (int2)(i % (width / LANES) * LANES, i / (width / LANES));
}

INLINE V(float) fetch(
    const FactorData *data, constant Factor *f, const Origin *origin, index_t outer, index_t k, index_t depth)
{
    if (!UNROLLS || !f->plain)
        return load_terms(data, f, origin, outer, k, depth);
    // Beyond the edge any terms will do, since they reach no result.
    outer = lesser(outer, f->extent - (f->along_k ? 1 : LANES));
    const index_t at = origin->values + outer * f->values.axis[OUTER].stride + k * f->values.axis[DEPTH].stride;
    return depth % STEP && k >= depth ? (V(float))0.0f : load_lanes(data->values, &f->values, at & -LANES, 1, LANES);
}

INLINE void finish_sums(const Data *data, constant Params *p, index_t batch, index_t m, index_t n, V(float) sums)
{
    if (m >= p->a.extent || n >= p->b.extent)
        return;
    constant Tensor *dst = &p->result.dst;
    const index_t count = p->b.extent % LANES ? p->b.extent - n : LANES;
    LANES_OF(float) x = {sums};
    UNROLL_ALWAYS for (int lane = 0; lane < LANES; ++lane)
        if (lane < count)
            x.lane[lane] = finished(data, p, batch, m, n + lane, x.lane[lane]);
    store_lanes(data->dst, dst, at3(dst, batch, m, n), dst->axis[2].stride, count, x.all);
}

// A tile is [k][outer].
INLINE void put(local V(float) *tile, int width, constant Factor *f, int2 place, V(float) terms)
{
    const LANES_OF(float) x = {terms};
    if (f->along_k) {
        UNROLL_ALWAYS for (int lane = 0; lane < LANES; ++lane)
            ((local float *)(tile + (place.y + lane) * PITCH(width)))[place.x] = x.lane[lane];
    } else {
        tile[place.y * PITCH(width) + place.x / LANES] = x.all;
    }
}

// Runs the statement for each vector `j` of the work item's share, which lies at `place`.
#define EACH_VECTOR(f, width, statement)                                                   \
    UNROLL_ON_GPU for (int j = 0; j < SHARE(width); ++j) {                                         \
        const int2 place = place_of(&p->f, width, id + j * GROUP);                         \
        if (width * STEP / LANES % GROUP == 0 || id + j * GROUP < width * STEP / LANES)    \
            statement;                                                                     \
    }
#define TERMS(f, first, first_k) fetch(&data.f, &p->f, &f##_origin, first + place.x, first_k + place.y, p->k)
#define STAGE(buffer, a_terms, b_terms)                                  \
    EACH_VECTOR(a, TILE_M, put(a_tile[buffer], TILE_M, &p->a, place, a_terms)) \
    EACH_VECTOR(b, TILE_N, put(b_tile[buffer], TILE_N, &p->b, place, b_terms))

kernel void matmul_tiled(MATMUL_ARGUMENTS)
{
    READ_PARAMS(p);
    local V(float) a_tile[BUFFERS][STEP * PITCH(TILE_M)], b_tile[BUFFERS][STEP * PITCH(TILE_N)];
    const Data data = MATMUL_DATA;
    const index_t across = ceil_div(p->b.extent, TILE_N), down = ceil_div(p->a.extent, TILE_M);
    const index_t tile = get_group_id(0), batch = tile / across / down;
    const index_t first_m = tile / across % down * TILE_M, first_n = tile % across * TILE_N;
    const Origin a_origin = ORIGIN(p->a, batch), b_origin = ORIGIN(p->b, batch);
    // An item's vectors lie GROUP_N apart, so that neighbours read neighbouring local memory.
    // Divided as a size_t, the id makes Intel's CPU vectorizer leave outputs unwritten.
    const int id = get_local_id(0), row = id / GROUP_N * ROWS, vector = id % GROUP_N;
    const bool has_outputs = first_m + row < p->a.extent && first_n + vector * LANES < p->b.extent;

    V(float) sums[ROWS][VECTORS];
    FOR_BLOCK(r, v) sums[r][v] = 0.0f;
#if INTEGERS
    V(long) totals[ROWS][VECTORS];
    FOR_BLOCK(r, v) totals[r][v] = 0;
#endif
#if BUFFERS == 2
    V(float) a_next[SHARE(TILE_M)], b_next[SHARE(TILE_N)];
    STAGE(0, TERMS(a, first_m, 0), TERMS(b, first_n, 0))
#endif
    NO_UNROLL for (index_t first_k = 0; first_k < p->k; first_k += STEP) {
        const int buffer = (uindex_t)first_k / STEP % BUFFERS;
#if BUFFERS == 2
        // The last step fetches itself again, which spares the loop a branch.
        const index_t next_k = first_k + STEP < p->k ? first_k + STEP : first_k;
        EACH_VECTOR(a, TILE_M, a_next[j] = TERMS(a, first_m, next_k))
        EACH_VECTOR(b, TILE_N, b_next[j] = TERMS(b, first_n, next_k))
#else
        STAGE(0, TERMS(a, first_m, first_k), TERMS(b, first_n, first_k))
#endif
        barrier(CLK_LOCAL_MEM_FENCE);
        if (BUFFERS == 2 || has_outputs) {
            UNROLL_ON_GPU for (int k = 0; k < STEP; ++k) {
#if BUFFERS == 2
                // NVIDIA's compiler would not join single loads, which costs an eighth of the speed.
                LANES_OF(float) column[ROWS / LANES];
                UNROLL_ALWAYS for (int i = 0; i < ROWS / LANES; ++i)
                    column[i].all = a_tile[buffer][k * PITCH(TILE_M) + row / LANES + i];
#define X(r) column[r / LANES].lane[r % LANES]
#else
                local const float *x = (local const float *)(a_tile[buffer] + k * PITCH(TILE_M)) + row;
#define X(r) x[r]
#endif
                local const V(float) *y = b_tile[buffer] + k * PITCH(TILE_N) + vector;
                FOR_BLOCK(r, v) sums[r][v] += X(r) * y[v * GROUP_N];
            }
#if INTEGERS
            FOR_BLOCK(r, v) {
                totals[r][v] += TO_V(long, TO_V(int, sums[r][v]));
                sums[r][v] = 0.0f;
            }
#endif
        }
#if BUFFERS == 2
        STAGE(1 - buffer, a_next[j], b_next[j])
#else
        barrier(CLK_LOCAL_MEM_FENCE);
#endif
    }

#if BUFFERS == 2 && UNROLLS && !INTEGERS
    FOR_BLOCK(r, v)
        finish_sums(&data, p, batch, first_m + row + r, first_n + (vector + v * GROUP_N) * LANES, sums[r][v]);
    return;
#endif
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
        const index_t m = first_m + row + i / (VECTORS * LANES);
        const index_t n = first_n + (vector + i / LANES % VECTORS * GROUP_N) * LANES + i % LANES;
        if (m < p->a.extent && n < p->b.extent)
            FINISH(&data, p, batch, m, n, block[i / LANES].lane[i % LANES]);
    }
}
