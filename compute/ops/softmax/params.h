#pragma once
#if SWEEPS
#include "../cl/sweep.h"
#else
#include "../cl/blocks.h"
#endif

typedef struct {
    Tensor x, dst;
    index_t logarithm;
#if SWEEPS
    index_t launch;
    Sweep sweep;
#else
    Rows rows;
#endif
} Params;

// What is wholly masked must add 0, not exp(-inf + inf).
INLINE float shift_for(float most)
{
    return most == -INFINITY ? 0.0f : most;
}
