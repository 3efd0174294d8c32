// The kinds of unary or of binary, on vectors. No formula overflows where its result is finite.
//
// Build options: those of ../cl/vectors.h, and
//   BINARY  1 for two inputs
//   SWEEPS  1 in sweep.cl
#pragma once
#include "../cl/elementary.h"
#include "../cl/elements.h"
#if SWEEPS
#include "../cl/sweep.h"
#endif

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
    index_t kind, ignores_nan;
#if SWEEPS
    Sweep sweep;
#else
    index_t height, width, pieces, vectors, sweeps;
#endif
} Params;

#if SWEEPS
#define ELEMENTARY(f, x) wide_##f(x)
#else
#define ELEMENTARY CALL
#endif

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

FUNCTION V(float) sigmoid(V(float) x)
{
    return 1.0f / (1.0f + ELEMENTARY(exp, -x));
}

FUNCTION V(float) softplus(V(float) x)
{
    const V(float) tail = ELEMENTARY(exp, -magnitude(x));
    return (x < 0.0f ? ALL(0.0f) : x) + ELEMENTARY(log1p, tail);
}

// (1 + erf(x / sqrt(2))) / 2 in half the instructions.
FUNCTION V(float) normal_distribution(V(float) x)
{
    const V(float) power = log2_of_tail(magnitude(x)), tail = ELEMENTARY(exp2, power);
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
        return ELEMENTARY(tanh, x);
    case SOFTPLUS:
        return softplus(x);
    case MISH: {
#if SWEEPS
        // The gate is (s - 1) / (s + 1) for s = (1 + exp(x))^2. It is 1 from x = 20 on.
        const V(float) power = wide_exp(20.0f < x ? ALL(20.0f) : x), excess = power * (power + 2.0f);
        return x * (excess / (excess + 2.0f));
#else
        const V(float) soft = softplus(x);
        return x * CALL(tanh, soft);
#endif
    }
    case HARDSWISH:
        return x * (x < -3.0f ? ALL(0.0f) : x > 3.0f ? ALL(1.0f) : (x + 3.0f) * (1.0f / 6.0f));
    case ELU:
        return x > 0.0f ? x : ELEMENTARY(expm1, x);
    case EXP:
        return ELEMENTARY(exp, x);
    case LOG:
        return ELEMENTARY(log, x);
    case SQRT:
        return ELEMENTARY(sqrt, x);
    case RSQRT:
        return ELEMENTARY(rsqrt, x);
    case ERF:
        return ELEMENTARY(erf, x);
    default:
        return magnitude(x);
    }
}
#endif
