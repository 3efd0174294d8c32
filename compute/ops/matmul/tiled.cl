// A work-group makes a tile of the result. It goes along k in steps, and stages both factors as floats in local
// memory. Each work item keeps a block of sums in registers.
//
// Build options: those of ../cl/vectors.h, and
//   GROUP_M, GROUP_N  work items down and across a tile
//   ROWS, VECTORS     an item's block: rows, a multiple of LANES, by vectors of columns
//   STEP              terms staged at once: a multiple of LANES, and at most 256
//   INTEGERS          1 for 8-bit factors. A step's sum is exact in a float, and the steps' sums are added as longs
#include "product.h"

#define GROUP (GROUP_M * GROUP_N)
#define TILE_M (GROUP_M * ROWS)
#define TILE_N (GROUP_N * VECTORS * LANES)
// A vector of padding spreads a transposing store over the banks of local memory.
#define PITCH(width) ((width) / LANES + 1)

#define FOR_BLOCK(r, v) \
    UNROLL_ALWAYS for (int r = 0; r < ROWS; ++r) UNROLL_ALWAYS for (int v = 0; v < VECTORS; ++v)

// Fills tile[k][outer]. Neighbouring items read neighbouring vectors, whichever way the factor is stored.
INLINE void stage(local V(float) *tile, int width, const FactorData *data, constant Factor *f, const Origin *origin,
                  index_t first, index_t first_k, index_t depth)
{
    for (int i = get_local_id(0); i < width * STEP / LANES; i += GROUP) {
        const int outer = f->along_k ? i / (STEP / LANES) : i % (width / LANES) * LANES;
        const int k = f->along_k ? i % (STEP / LANES) * LANES : i / (width / LANES);
        const LANES_OF(float) x = {load_terms(data, f, origin, first + outer, first_k + k, depth)};
        if (f->along_k) {
            UNROLL_ALWAYS for (int lane = 0; lane < LANES; ++lane)
                ((local float *)(tile + (k + lane) * PITCH(width)))[outer] = x.lane[lane];
        } else {
            tile[k * PITCH(width) + outer / LANES] = x.all;
        }
    }
}

kernel void matmul_tiled(MATMUL_ARGUMENTS)
{
    READ_PARAMS(p);
    local V(float) a_tile[STEP * PITCH(TILE_M)], b_tile[STEP * PITCH(TILE_N)];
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
    for (index_t first_k = 0; first_k < p->k; first_k += STEP) {
        stage(a_tile, TILE_M, &data.a, &p->a, &a_origin, first_m, first_k, p->k);
        stage(b_tile, TILE_N, &data.b, &p->b, &b_origin, first_n, first_k, p->k);
        barrier(CLK_LOCAL_MEM_FENCE);
        if (has_outputs) {
            for (int k = 0; k < STEP; ++k) {
                local const float *x = (local const float *)(a_tile + k * PITCH(TILE_M)) + row;
                local const V(float) *y = b_tile + k * PITCH(TILE_N) + vector;
                FOR_BLOCK(r, v) sums[r][v] += x[r] * y[v * GROUP_N];
            }
#if INTEGERS
            FOR_BLOCK(r, v) {
                totals[r][v] += TO_V(long, TO_V(int, sums[r][v]));
                sums[r][v] = 0.0f;
            }
#endif
        }
        barrier(CLK_LOCAL_MEM_FENCE);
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
        const index_t m = first_m + row + i / (VECTORS * LANES);
        const index_t n = first_n + (vector + i / LANES % VECTORS * GROUP_N) * LANES + i % LANES;
        if (m < p->a.extent && n < p->b.extent)
            FINISH(&data, p, batch, m, n, block[i / LANES].lane[i % LANES]);
    }
}
