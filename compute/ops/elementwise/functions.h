// The kinds of unary or of binary, on vectors. No formula overflows where its result is finite.
//
// Build options: those of ../cl/vectors.h, with at most 8 lanes
//   BINARY  1 for two inputs
#pragma once
#include "../cl/elements.h"

#if BINARY
#define SOURCES Source a, Source b
#else
#define SOURCES Source a
#endif

typedef struct {
    Tensor a;
#if BINARY
    Tensor b;
#endif
    Tensor dst;
    index_t kind, ignores_nan, height, width, pieces, vectors, sweeps;
} Params;

// Built-in functions get four lanes at a time; see ON_POCL.
#if defined(ON_POCL) && LANES == 8
#define CALL(f, x) ((float8)(f((x).lo), f((x).hi)))
#define CALL2(f, x, y) ((float8)(f((x).lo, (y).lo), f((x).hi, (y).hi)))
#else
#define CALL(f, x) f(x)
#define CALL2(f, x, y) f(x, y)
#endif

#define ALL(x) ((V(float))(x))

#if BINARY
enum { ADD, SUB, MUL, DIV, MIN, MAX, POW };

FUNCTION V(float) binary(constant Params *p, V(float) x, V(float) y)
{
    // The second operand also wins if it is a NaN to keep, or if the first is one to ignore.
    const V(float) tested = p->ignores_nan ? x : y;
    switch (p->kind) {
    case ADD:
        return x + y;
    case SUB:
        return x - y;
    case MUL:
        return x * y;
    case DIV:
        return x / y;
    case MIN:
        return y < x || tested != tested ? y : x;
    case MAX:
        return y > x || tested != tested ? y : x;
    default:
        return CALL2(pow, x, y);
    }
}
#else
enum { RELU, GELU, GELU_TANH, SILU, SIGMOID, TANH, SOFTPLUS, MISH, HARDSWISH, ELU, EXP, LOG, SQRT, RSQRT, ERF, ABS };

FUNCTION V(float) magnitude(V(float) x)
{
    return AS(V(float), AS(V(uint), x) & 0x7FFFFFFFu);
}

FUNCTION V(float) sigmoid(V(float) x)
{
    return 1.0f / (1.0f + CALL(exp, -x));
}

FUNCTION V(float) softplus(V(float) x)
{
    const V(float) tail = CALL(exp, -magnitude(x));
    return (x < 0.0f ? ALL(0.0f) : x) + CALL(log1p, tail);
}

// (1 + erf(x / sqrt(2))) / 2 in half the instructions. The polynomial is a minimax fit to the logarithm of the tail,
// weighted by the tail, which it gives within 2^-24. It falls for ever, so no argument needs a limit.
FUNCTION V(float) normal_distribution(V(float) x)
{
    const V(float) a = magnitude(x);
    V(float) power = -2.834891e-6f * a + 3.937744e-5f;
    power = ((power * a - 1.8617908e-4f) * a - 1.3693901e-4f) * a + 7.0634233e-3f;
    power = (((power * a - 0.05249618f) * a - 0.4592082f) * a - 1.1511052f) * a - 1.0f;
    const V(float) tail = CALL(exp2, power);
    return x > 0.0f ? 1.0f - tail : tail;
}

FUNCTION V(float) unary(constant Params *p, V(float) x)
{
    switch (p->kind) {
    case RELU:
        if (p->ignores_nan)
            return x > 0.0f ? x : ALL(0.0f);
        return x < 0.0f ? ALL(0.0f) : x;
    case GELU:
        return x * normal_distribution(x);
    case GELU_TANH:
        // (1 + tanh(u)) / 2 is sigmoid(2 u), and the factor is the root of 8 / pi.
        return x * sigmoid(1.5957691216f * x * (1.0f + 0.044715f * x * x));
    case SILU:
        return x * sigmoid(x);
    case SIGMOID:
        return sigmoid(x);
    case TANH:
        return CALL(tanh, x);
    case SOFTPLUS:
        return softplus(x);
    case MISH: {
        const V(float) soft = softplus(x);
        return x * CALL(tanh, soft);
    }
    case HARDSWISH:
        return x * (x < -3.0f ? ALL(0.0f) : x > 3.0f ? ALL(1.0f) : (x + 3.0f) * (1.0f / 6.0f));
    case ELU:
        return x > 0.0f ? x : CALL(expm1, x);
    case EXP:
        return CALL(exp, x);
    case LOG:
        return CALL(log, x);
    case SQRT:
        return CALL(sqrt, x);
    case RSQRT:
        return CALL(rsqrt, x);
    case ERF:
        return CALL(erf, x);
    default:
        return magnitude(x);
    }
}
#endif
