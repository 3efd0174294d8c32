// For lines that run across memory. A vector holds one element each of neighbouring lines, and neighbouring work
// items read neighbouring vectors. The items that share those lines lie GROUP / split apart.
//
// Build options: those of pieces.h
#include "pieces.h"

// Unrolled barriers are slow to build on a CPU. On a GPU a loop would move the lanes out of the registers.
#if DEPTH > 1
#define UNROLL_LANES UNROLL_ALWAYS
#else
#define UNROLL_LANES NO_UNROLL
#endif

kernel void reduce_columns(Source x, Target dst, WORKSPACES, constant Params *given)
{
    READ_PARAMS(p);
    local Partial shared[GROUP];
    const int item = get_local_id(0), beside = GROUP / p->split, member = item / beside;
    const index_t across = ceil_div(p->inner, LANES);
    index_t piece;
    const uindex_t vector = own_group(p, ceil_div(p->outer * across, beside), &piece) * beside + item % beside;
    const index_t outer = vector / across, inner = vector % across * LANES, count = lanes_from(p->inner, inner);
    const index_t begin = piece * p->split + member, step = p->split * p->pieces;
    const index_t end = outer < p->outer ? p->length : 0;
    Fold folded;
    fold(&folded, x, p, at3(&p->x, outer, 0, inner), begin, step, end, p->x.axis[INNER].stride, count);
    UNROLL_LANES for (int lane = 0; lane < LANES; ++lane) {
        const Partial whole = group_partials(shared, lane_of(&folded, p, lane, begin, step), p->split, beside);
        if (member == 0 && outer < p->outer && lane < count)
            deliver(dst, parts, indices, p, outer, inner + lane, piece, whole.held, whole.index);
    }
}
