// One work item per output, which takes its line in order.
//
// Build options: those of reduce.h, with one lane
#include "reduce.h"

kernel void reduce_plain(Source x, Target dst, constant Params *given)
{
    READ_PARAMS(p);
    const index_t line = get_global_id(0);
    if (line >= p->outer)
        return;
    Fold folded;
    fold(&folded, x, p, at1(&p->x, line), 0, 1, p->length, 0, 1);
    const Partial whole = lane_of(&folded, p, 0, 0, 1);
    finish(dst, p, at1(&p->dst, line), whole.held, whole.index);
}
