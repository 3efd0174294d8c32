// A work item makes some vectors of one row. Each operand has one stride along a row, which is 0 where it is broadcast.
//
// Build options: those of functions.h, and
//   HELD  vectors that a work item loads before it uses any
#include "../cl/rowwise.h"
#include "functions.h"

INLINE V(float) load_column(Source data, constant Params *p, constant Tensor *t, index_t row_start, index_t column)
{
    const index_t stride = t->axis[1].stride;
    return load_lanes(data, t, row_start + column * stride, stride, lanes_from(p->width, column));
}

kernel void elementwise_vectors(SOURCES, Target dst, constant Params *given)
{
    READ_PARAMS(p);
    const index_t item = get_global_id(0), row = p->height == 1 ? 0 : item / p->pieces, piece = item - row * p->pieces;
    if (row >= p->height || piece >= p->pieces)
        return;
    // A work item's vectors follow one another, or else those of neighbouring items do.
    const index_t first = p->sweeps ? piece * p->vectors : piece, step = p->sweeps ? 1 : p->pieces;
    const bool full = p->pieces * p->vectors * LANES == p->width;
    const index_t a_row = at1(&p->a, row), dst_row = at1(&p->dst, row), dst_stride = p->dst.axis[1].stride;
#if BINARY
    const index_t b_row = at1(&p->b, row);
#endif
    for (index_t turn = 0; turn < p->vectors && (full || (first + turn * step) * LANES < p->width); turn += HELD) {
        V(float) x[HELD], y[HELD];
        UNROLL for (int n = 0; n < HELD; ++n) {
            const index_t column = (first + (turn + n) * step) * LANES, read = full || column < p->width ? column : 0;
            x[n] = load_column(a, p, &p->a, a_row, read);
#if BINARY
            y[n] = load_column(b, p, &p->b, b_row, read);
#endif
        }
        UNROLL for (int n = 0; n < HELD; ++n) {
            const index_t column = (first + (turn + n) * step) * LANES;
#if BINARY
            const V(float) result = binary(p, x[n], y[n]);
#else
            const V(float) result = unary(p, x[n]);
#endif
            const index_t at = dst_row + column * dst_stride;
            if (full || column < p->width)
                store_lanes(dst, &p->dst, at, dst_stride, lanes_from(p->width, column), result);
        }
    }
}
