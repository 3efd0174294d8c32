// For lines that run along memory. Neighbouring work items read neighbouring vectors of one line.
//
// Build options: those of pieces.h
#include "pieces.h"

FUNCTION void share_of(Partial *result, Source x, constant Params *p, index_t line, index_t member)
{
    const index_t origin = at1(&p->x, line), members = p->split * p->pieces, step = members * LANES;
    const index_t end = line < p->outer ? p->length : 0;
    // What fills no vector goes one element at a time, as do axes that do not run on.
    const index_t rest = has_one_stride(&p->x, ALONG) ? end / LANES * LANES : 0;
    Fold folded;
    fold(&folded, x, p, origin, rest + member, members, end, 0, 1);
    Partial own = lane_of(&folded, p, 0, rest + member, members);
    fold(&folded, x, p, origin, member * LANES, step, rest, p->x.axis[ALONG].stride, LANES);
    UNROLL for (int lane = 0; lane < LANES; ++lane)
        own = join_partials(own, lane_of(&folded, p, lane, member * LANES + lane, step));
    *result = own;
}

kernel void reduce_rows(Source x, Target dst, WORKSPACES, constant Params *given)
{
    READ_PARAMS(p);
    local Partial shared[GROUP];
    index_t piece;
    const index_t group = own_group(p, ceil_div(p->outer * p->split, GROUP), &piece);
    const index_t line = (group * GROUP + (index_t)get_local_id(0)) / p->split;
    const int member = get_local_id(0) & (p->split - 1);
    Partial own;
    share_of(&own, x, p, line, piece * p->split + member);
    const Partial whole = group_partials(shared, own, p->split, 1);
    if (member == 0 && line < p->outer)
        deliver(dst, parts, indices, p, line, 0, piece, whole.held, whole.index);
}
