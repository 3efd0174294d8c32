// One work item per row. It finds the mean, then the variance about it, and then writes.
//
// Build options: those of ../cl/blocks.h, with one lane
#include "params.h"

kernel void norm_plain(Source x, Source weight, Source bias, Target dst, constant Params *given)
{
    READ_PARAMS(p);
    constant Tensor *src = &p->t.x;
    const index_t row = get_global_id(0), length = p->rows.length;
    const index_t outer = row / p->groups, first = row % p->groups * length;
    if (row >= p->rows.count)
        return;

    float sum = 0.0f, squares = 0.0f;
    for (index_t i = first; p->centred && i < first + length; ++i)
        sum += load(x, src, at2(src, outer, i));
    const float mean = sum / length;
    for (index_t i = first; i < first + length; ++i) {
        const float distance = load(x, src, at2(src, outer, i)) - mean;
        squares += distance * distance;
    }
    const float scale = rsqrt(squares / length + float_from(p->eps));
    for (index_t i = first; i < first + length; ++i)
        finish(weight, bias, dst, &p->t, outer, i, 1, (load(x, src, at2(src, outer, i)) - mean) * scale);
}
