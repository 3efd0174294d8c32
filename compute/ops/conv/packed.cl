// The `cpu` tuning of `tiled`: each group is a product of the pixels of all images by its filters.
// The terms are a tap's channels, and then the next tap's.
//
// Build options: those of ../cl/panels.h
#include "conv.h"
#include "../cl/panels.h"

// The first `count` channels from term k on, which one tap reads for a pixel or weighs for a filter.
INLINE V(float) channels_at(PRODUCT, int side, index_t outer, uindex_t k, index_t count)
{
    const uindex_t tap = k / p->group_channels, c = k % p->group_channels;
    if (side == RIGHT) {
        const index_t at = weight_at(p, &p->w, matrix, outer, c) + along(&p->w, SPATIAL, tap);
        return load_lanes(data->w, &p->w, at, p->w.axis[!p->transposed].stride, count);
    }
    const Place o = OUTPUT_PLACE(p, (uindex_t)outer % p->result.plane), j = TAP_PLACE(p, tap);
    const index_t z = input_of(p, 0, o.z, j.z), y = input_of(p, 1, o.y, j.y), x = input_of(p, 2, o.x, j.x);
    if ((z | y | x) < 0)
        return (V(float))0.0f;
    const index_t at = at2(&p->src, (uindex_t)outer / p->result.plane, matrix * p->group_channels + c);
    return load_lanes(data->src, &p->src, at + in_image(&p->src, z, y, x), p->src.axis[CHANNEL].stride, count);
}

INLINE bool runs_along_k(constant Params *p, int side)
{
    return true;
}

INLINE V(float) terms_at(PRODUCT, int side, index_t outer, index_t k)
{
    if (outer >= (side == LEFT ? p->batch * p->result.plane : p->group_filters))
        return (V(float))0.0f;
    const float zero = side == LEFT ? 0.0f : filter_zero(data, p, matrix, outer);
    if (p->group_channels % LANES == 0 || k % p->group_channels + LANES <= p->group_channels)
        return channels_at(data, p, matrix, side, outer, k, LANES) - zero;
    LANES_OF(float) terms = {(V(float))0.0f};
    NO_UNROLL for (int lane = 0; lane < LANES && k + lane < p->group_channels * p->taps; ++lane)
        terms.lane[lane] = channels_at(data, p, matrix, side, outer, k + lane, 1).s0;
    return terms.all - zero;
}

// Tiles share the weights and taps share the inputs, so a cache has most of them.
INLINE void prefetch_terms(PRODUCT, int side, index_t outer, index_t k)
{
}

INLINE void finish_vector(PRODUCT, index_t m, index_t n, V(float) sums)
{
    const Place o = OUTPUT_PLACE(p, m % p->result.plane);
    finish_lanes(data, p, m / p->result.plane, matrix * p->group_filters + n, o, sums);
}

INLINE void finish_total(PRODUCT, index_t m, index_t n, TOTAL sum)
{
    if (INTEGERS)
        finish_integer_sum(data, p, m / p->result.plane, matrix, n, m % p->result.plane, sum);
    else
        finish_sum(data, p, m / p->result.plane, matrix, n, m % p->result.plane, sum);
}

kernel void conv_packed(int down, int across, CONV_ARGUMENTS)
{
    READ_PARAMS(p);
    DECLARE_PACKED(rows, panel, totals);
    const Data data = CONV_DATA;
    const index_t pixels = p->batch * p->result.plane, depth = p->group_channels * p->taps;
    make_tile(rows, panel, totals, &data, p, pixels, depth, p->group_filters, down, across);
}
