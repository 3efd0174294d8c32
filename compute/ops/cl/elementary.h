// Elementary functions of vectors, in plain arithmetic that a CPU's compiler inlines and keeps in wide registers.
// The polynomials are minimax fits. Each function is within OpenCL's limit for the built-in one.
//
// Build options: those of vectors.h, and
//   SWEEPS  1 in the programs for a CPU
#pragma once
#include "elements.h"

#define ALL(x) ((V(float))(x))

// Built-in functions get four lanes at a time; see ON_POCL.
#define CALL_8(f, x) ((float8)(f((x).lo), f((x).hi)))
#define CALL2_8(f, x, y) ((float8)(f((x).lo, (y).lo), f((x).hi, (y).hi)))
#if defined(ON_POCL) && LANES == 16
#define CALL(f, x) ((float16)(CALL_8(f, (x).lo), CALL_8(f, (x).hi)))
#define CALL2(f, x, y) ((float16)(CALL2_8(f, (x).lo, (y).lo), CALL2_8(f, (x).hi, (y).hi)))
#elif defined(ON_POCL) && LANES == 8
#define CALL CALL_8
#define CALL2 CALL2_8
#else
#define CALL(f, x) f(x)
#define CALL2(f, x, y) f(x, y)
#endif

// The logarithm of 2, in two parts. The first is so short that its product with an exponent is exact.
#define LN2_HIGH 0x1.62e4p-1f
#define LN2_LOW 0x1.7f7d1cp-20f

FUNCTION V(float) magnitude(V(float) x)
{
    return AS(V(float), AS(V(uint), x) & 0x7FFFFFFFu);
}

// A positive `size` with the sign of x.
INLINE V(float) signed_as(V(float) x, V(float) size)
{
    return AS(V(float), AS(V(uint), size) | (AS(V(uint), x) & 0x80000000u));
}

// A NaN stays.
INLINE V(float) at_least(float least, V(float) x)
{
    return least > x ? ALL(least) : x;
}

// The coefficient of the highest power comes first, and they are `scale`d by a power of two.
// A CPU takes all but the first two or three in pairs, which halves the chain of steps that wait for each other.
INLINE V(float) polynomial(V(float) x, const float *coefficient, int count, float scale)
{
#if SWEEPS
    const int single = 2 + count % 2;
#else
    const int single = count;
#endif
    V(float) sum = coefficient[0] * scale;
    UNROLL_ALWAYS for (int n = 1; n < single; ++n)
        sum = sum * x + coefficient[n] * scale;
    UNROLL_ALWAYS for (int n = single; n < count; n += 2)
        sum = sum * (x * x) + (x * (coefficient[n] * scale) + coefficient[n + 1] * scale);
    return sum;
}

#define POLYNOMIAL(x, coefficients) polynomial(x, coefficients, sizeof coefficients / sizeof(float), 1.0f)

// Added to an exponent, this rounds it to a whole number, and leaves the bits of that power of two at the low end.
#define BIASED (MAGIC + 127.0f)

// That power. It must be a normal float, or else 2^-127, which comes out as 0.
INLINE V(float) power_from(V(float) biased)
{
    return AS(V(float), AS(V(uint), biased) << 23);
}

// Up to x = 0. The power is 2^32 times too large, so that it is normal where the result is not.
FUNCTION V(float) wide_exp2(V(float) x)
{
    const float fit[] = {0.0013264727f, 0.009671513f, 0.055507336f, 0.24022242f, 0.693147f, 1.0f};
    const V(float) limited = at_least(-159.0f, x), biased = limited + (BIASED + 32.0f);
    return power_from(biased) * polynomial(limited - (biased - (BIASED + 32.0f)), fit, 6, 0x1p-32f);
}

// exp(x) up to x = 0, with the error of one more rounding of x.
INLINE V(float) decay(V(float) x)
{
    return wide_exp2(x * M_LOG2E_F);
}

// exp(x) * 2^shift is `power` * (1 + `excess`).
typedef struct {
    V(float) power, excess;
} Exponential;

INLINE Exponential split_exponential(V(float) x, V(float) shift)
{
    const float fit[] = {1.388251e-3f, 8.36658e-3f, 0.0416672f, 0.16666543f, 0.49999997f};
    const V(float) bias = shift + BIASED, biased = x * M_LOG2E_F + bias, exponent = biased - bias;
    const V(float) r = (x - exponent * LN2_HIGH) - exponent * LN2_LOW;
    const Exponential split = {power_from(biased), r * r * POLYNOMIAL(r, fit) + r};
    return split;
}

// The shift keeps the power normal at both ends.
FUNCTION V(float) wide_exp(V(float) x)
{
    const V(float) limited = at_least(-110.0f, 89.0f < x ? ALL(89.0f) : x);
    const Exponential e = split_exponential(limited, x < 0.0f ? ALL(32.0f) : -2.0f);
    return (e.power * e.excess + e.power) * (x < 0.0f ? ALL(0x1p-32f) : 4.0f);
}

// Up to x = 0.
FUNCTION V(float) wide_expm1(V(float) x)
{
    const Exponential e = split_exponential(at_least(-20.0f, x), 0.0f);
    return e.power * e.excess + (e.power - 1.0f);
}

FUNCTION V(float) wide_tanh(V(float) x)
{
    const V(float) excess = wide_expm1(-2.0f * magnitude(x));
    return signed_as(x, magnitude(excess) / (excess + 2.0f));
}

// x is a power of two times 1 + f, which lies within a factor of the root of 2 from 1.
FUNCTION V(float) wide_log(V(float) x)
{
    const float fit[] = {-0.076221086f, 0.1290469f,   -0.13242976f, 0.1418178f,  -0.16609077f,
                         0.20001976f,   -0.25001583f, 0.33333325f,  -0.49999988f};
    const uint root_of_half = 0x3F3504F3u;
    const V(uint) bits = AS(V(uint), x < FLT_MIN ? x * 0x1p23f : x) - root_of_half;
    const V(float) exponent = TO_V(float, AS(V(int), bits) >> 23) - (x < FLT_MIN ? ALL(23.0f) : 0.0f);
    const V(float) f = AS(V(float), (bits & 0x7FFFFFu) + root_of_half) - 1.0f;
    const V(float) result = exponent * LN2_HIGH + (f + (f * f * POLYNOMIAL(f, fit) + exponent * LN2_LOW));
    return x > 0.0f ? (x < INFINITY ? result : x) : x == 0.0f ? ALL(-INFINITY) : NAN;
}

// From x = 0 to 1. The second term makes up for the rounding of the sum.
FUNCTION V(float) wide_log1p(V(float) x)
{
    const V(float) sum = 1.0f + x;
    return wide_log(sum) + (x - (sum - 1.0f)) / sum;
}

// The logarithm to base 2 of the normal distribution's tail beyond `a`, from 0 on. The fit is weighted by the tail,
// which it gives within 2^-24. It falls for ever, so no argument needs a limit.
INLINE V(float) log2_of_tail(V(float) a)
{
    const float fit[] = {-2.834891e-6f, 3.937744e-5f, -1.8617908e-4f, -1.3693901e-4f, 7.0634233e-3f,
                         -0.05249618f,  -0.4592082f,  -1.1511052f,    -1.0f};
    return POLYNOMIAL(a, fit);
}

FUNCTION V(float) wide_erf(V(float) x)
{
    const float fit[] = {4.158812e-3f, -0.026360232f, 0.11273735f, -0.3761193f, 1.1283791f};
    const V(float) size = magnitude(x), tail = wide_exp2(log2_of_tail(size * M_SQRT2_F));
    return signed_as(x, size < 0.75f ? size * POLYNOMIAL(x * x, fit) : 1.0f - 2.0f * tail);
}

// The compiler joins the lanes' roots into wide instructions, which it does not for calls on four lanes.
FUNCTION V(float) wide_sqrt(V(float) x)
{
    LANES_OF(float) root = {x};
    UNROLL for (int lane = 0; lane < LANES; ++lane)
        root.lane[lane] = sqrt(root.lane[lane]);
    return root.all;
}

INLINE V(float) wide_rsqrt(V(float) x)
{
    return 1.0f / wide_sqrt(x);
}
