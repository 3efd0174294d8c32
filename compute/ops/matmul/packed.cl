// The `cpu` tuning of `tiled`.
//
// Build options: those of ../cl/panels.h
#include "product.h"
#include "../cl/panels.h"

INLINE bool runs_along_k(constant Params *p, int side)
{
    return side == LEFT ? p->a.along_k : p->b.along_k;
}

INLINE V(float) terms_at(PRODUCT, int side, index_t outer, index_t k)
{
    constant Factor *f = side == LEFT ? &p->a : &p->b;
    const Origin origin = ORIGIN(*f, matrix);
    return load_terms(side == LEFT ? &data->a : &data->b, f, &origin, outer, k, p->k);
}

INLINE void prefetch_terms(PRODUCT, int side, index_t outer, index_t k)
{
    prefetch_term(side == LEFT ? &data->a : &data->b, side == LEFT ? &p->a : &p->b, matrix, outer, k);
}

INLINE void finish_vector(PRODUCT, index_t m, index_t n, V(float) sums)
{
    constant Tensor *dst = &p->result.dst;
    LANES_OF(float) x = {sums};
    // Unrolled, the lanes would each read their own bias.
#ifdef ON_POCL
#pragma clang loop unroll(disable) vectorize_width(LANES)
#endif
    for (int lane = 0; lane < LANES; ++lane)
        x.lane[lane] = finished(data, p, matrix, m, n + lane, x.lane[lane]);
    store_lanes(data->dst, dst, at3(dst, matrix, m, n), dst->axis[2].stride, LANES, x.all);
}

INLINE void finish_total(PRODUCT, index_t m, index_t n, TOTAL sum)
{
    if (INTEGERS)
        finish_integer_sum(data, p, matrix, m, n, sum);
    else
        finish_sum(data, p, matrix, m, n, sum);
}

kernel void matmul_packed(int down, int across, MATMUL_ARGUMENTS)
{
    READ_PARAMS(p);
    DECLARE_PACKED(rows, panel, totals);
    const Data data = MATMUL_DATA;
    make_tile(rows, panel, totals, &data, p, p->a.extent, p->k, p->b.extent, down, across);
}
