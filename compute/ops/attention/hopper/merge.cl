// Joins the records of parts.h. A work item makes one element of the result.
//
// Build options: those of ../../cl/vectors.h, with one lane
#include "parts.h"

kernel void attention_merge(global const float *restrict records, Target dst, Target lse, constant Params *given)
{
    READ_PARAMS(p);
    const index_t row = get_global_id(0) / p->dv, column = get_global_id(0) % p->dv, i = row % p->queries;
    if (row >= p->batches * p->heads * p->queries)
        return;
    float most = -INFINITY, total = 0.0f, sum = 0.0f;
    UNROLL for (int part = 0; part < p->parts; ++part)
        most = larger(most, records[record_at(p, row, part) + MOST]);
    UNROLL for (int part = 0; part < p->parts; ++part) {
        global const float *record = records + record_at(p, row, part);
        const float w = exp((record[MOST] - (most == -INFINITY ? 0.0f : most)) * float_from(p->scale));
        total += w * record[TOTAL];
        sum += w * record[FIRST_SUM + column];
    }
    const Head head = head_at(p, row / p->queries);
    store(dst, &p->dst, in_matrix(&p->dst, head.dst, i, column), normalized(p, sum, total));
    if (column == 0)
        store_lse(lse, p, head.lse, i, most * float_from(p->scale), total);
}
