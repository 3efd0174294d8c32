// From a real result to the stored element of a tensor of any rank: post-ops, scale, one rounding, saturation.
// `chain` holds the steps that planning/chain.py lowers the post-ops and the scale to, then their arrays.
//
// Build options:
//   FIXED_STEPS  the steps' initializer, which a fixed build may give so that they fold away
#pragma once
#include "elements.h"

enum { STEP_ADD, STEP_MULTIPLY, STEP_MIN, STEP_MAX, STEP_LEAK, STEP_ADD_OLD, STEP_ROUND };
enum { SCALAR, PER_CHANNEL, PER_ELEMENT };

// A step is three ints: what it does, its operand's broadcast, and a scalar's bits or where an array starts.
#define STEP_INTS 3
#define OPERAND_UNIT 16

// The destination's axis 1 has so many `channels`, each with a `plane` of elements.
typedef struct {
    Tensor dst;
    index_t steps, channels, plane;
} Result;

// What `x` becomes before it is stored at `at`. `element` counts the destination's logical elements, row-major.
INLINE float after_steps(
    Target dst, global const int *chain, constant Result *result, index_t at, index_t element, float x)
{
#ifdef FIXED_STEPS
    const int steps[] = FIXED_STEPS;
#else
    global const int *steps = chain;
#endif
    UNROLL for (int i = 0; i < result->steps * STEP_INTS; i += STEP_INTS) {
        int bits = steps[i + 2];
        if (steps[i + 1] != SCALAR) {
            const index_t place = steps[i + 1] == PER_ELEMENT ? element : element / result->plane % result->channels;
            bits = chain[(index_t)bits * OPERAND_UNIT + place];
        }
        const float y = as_float(bits);
        switch (steps[i]) {
        case STEP_ADD:
            x += y;
            break;
        case STEP_MULTIPLY:
            x *= y;
            break;
        // fmin and fmax would drop a NaN.
        case STEP_MIN:
            x = y < x || y != y ? y : x;
            break;
        case STEP_MAX:
            x = y > x || y != y ? y : x;
            break;
        case STEP_LEAK:
            x = x > 0.0f ? x : x * y;
            break;
        case STEP_ADD_OLD:
            x += y * load(dst, &result->dst, at);
            break;
        case STEP_ROUND:
            x = nearest_whole(x, result->dst.ties_away);
            break;
        }
    }
    return x;
}

FUNCTION void finish(Target dst, global const int *chain, constant Result *result, index_t at, index_t element, float x)
{
    store(dst, &result->dst, at, after_steps(dst, chain, result, at, element, x));
}
