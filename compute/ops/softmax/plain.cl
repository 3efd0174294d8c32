// One work item per row, which it reads three times.
//
// Build options: those of ../cl/blocks.h, with one lane
#include "params.h"

kernel void softmax_plain(Source x, Target dst, constant Params *given)
{
    READ_PARAMS(p);
    const index_t row = get_global_id(0);
    if (row >= p->rows.count)
        return;

    // A NaN that the maximum passes over still reaches the sum.
    float most = -INFINITY, sum = 0.0f;
    for (index_t i = 0; i < p->rows.length; ++i)
        most = fmax(most, load(x, &p->x, at2(&p->x, row, i)));
    for (index_t i = 0; i < p->rows.length; ++i)
        sum += exp(load(x, &p->x, at2(&p->x, row, i)) - most);
    for (index_t i = 0; i < p->rows.length; ++i) {
        const float shifted = load(x, &p->x, at2(&p->x, row, i)) - most;
        store(dst, &p->dst, at2(&p->dst, row, i), p->logarithm ? shifted - log(sum) : exp(shifted) / sum);
    }
}
