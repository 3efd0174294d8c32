// Where the keys are split, each part leaves a record for each query: its largest product, the total of its weights,
// and its sums, which are not yet divided by that.
#pragma once
#include "../scores.h"

enum { MOST, TOTAL, FIRST_SUM };

// `row` counts the queries of all heads and batches.
INLINE size_t record_at(constant Params *p, index_t row, int part)
{
    return ((size_t)row * p->parts + part) * (FIRST_SUM + p->dv);
}
