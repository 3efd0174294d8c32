// What the norms' programs for a CPU share. The weight and the bias are broadcast to x.
#pragma once
#include "../cl/sweep.h"
#include "norm.h"

// Where a run starts in each tensor.
typedef struct {
    index_t x, weight, bias, dst;
} Origins;

INLINE Origins origins_of(constant Tensors *t, index_t row, index_t run)
{
    const Origins at = {
        at2(&t->x, row, run), at2(&t->weight, row, run), at2(&t->bias, row, run), at2(&t->dst, row, run),
    };
    return at;
}

// As `finish`, for the vector at i of a run.
INLINE void finish_vector(Source weight, Source bias, Target dst, constant Tensors *t, constant Sweep *s,
                          const Origins *at, index_t i, V(float) y)
{
    if (is_present(&t->weight))
        y *= load_vector(weight, &t->weight, s, at->weight, i);
    if (is_present(&t->bias))
        y += load_vector(bias, &t->bias, s, at->bias, i);
    store_vector(dst, &t->dst, s, at->dst, i, y);
}
