// What the kernels of the matrix product share: their arguments, the terms of the sum, and what follows it.
#pragma once
#include "../cl/result.h"

// The axes of a factor. OUTER is m for `a` and n for `b`.
enum { BATCH, OUTER, DEPTH };

// Vectors of its terms run `along_k`, or else along the outer axis. Those along k share a scale and a zero point.
// Those of a `plain` factor are aligned, lie wholly inside or outside it, and need no scale or zero point.
typedef struct {
    Tensor values, scale, zero;
    index_t extent, along_k, scales_terms, plain;
} Factor;

// The sum is one of `integers`, or of floats. An `exact` result never passes through a float.
// `boxed_size` is that of the result's elements if Hopper's copy engine is to write them, and else 0.
typedef struct {
    Factor a, b;
    Tensor bias, c;
    Result result;
    index_t batches, k, alpha, beta, integers, exact, boxed_size;
} Params;

typedef struct {
    global const uchar *values, *scale, *zero;
} FactorData;

typedef struct {
    FactorData a, b;
    global const uchar *bias, *c;
    global uchar *dst;
    global const int *chain;
} Data;

#define MATMUL_ARGUMENTS                                                                                \
    Source a, Source a_scale, Source a_zero, Source b, Source b_scale, Source b_zero, Source bias, Source c, \
        Target dst, global const int *chain, constant Params *given
#define MATMUL_DATA {{a, a_scale, a_zero}, {b, b_scale, b_zero}, bias, c, dst, chain}

// Where one matrix of a factor starts.
typedef struct {
    index_t values, scale, zero;
} Origin;

#define ORIGIN(factor, batch) \
    {at1(&(factor).values, batch), at1(&(factor).scale, batch), at1(&(factor).zero, batch)}

INLINE V(float) load_shared(
    Source data, constant Tensor *t, index_t origin, index_t outer, index_t k, bool along_k, index_t count)
{
    const index_t at = origin + outer * t->axis[OUTER].stride + along(t, DEPTH, k);
    return load_lanes(data, t, at, along_k ? 0 : t->axis[OUTER].stride, count);
}

// A vector of a factor as it enters the sum, from (outer, k) on. Lanes outside the matrix are 0.
INLINE V(float) load_terms(
    const FactorData *data, constant Factor *f, const Origin *origin, index_t outer, index_t k, index_t depth)
{
    if (outer >= f->extent || k >= depth)
        return (V(float))0.0f;
    const index_t outer_stride = f->values.axis[OUTER].stride, k_stride = f->values.axis[DEPTH].stride;
    const index_t at = origin->values + outer * outer_stride + k * k_stride;
    const index_t count = f->along_k ? depth - k : f->extent - outer;
    V(float) x = load_lanes(data->values, &f->values, at, f->along_k ? k_stride : outer_stride, count);
    // Both are 0 from `count` on, too.
    if (is_present(&f->zero))
        x -= load_shared(data->zero, &f->zero, origin->zero, outer, k, f->along_k, count);
    if (!f->scales_terms)
        return x;
    if (is_present(&f->scale))
        return x * load_shared(data->scale, &f->scale, origin->scale, outer, k, f->along_k, count);
    return x * float_from(f->values.scale);
}

INLINE int bits_of_term(constant Factor *f)
{
    const int type = f->values.type;
    return type == FLOAT32 ? 32 : type <= BFLOAT16 ? 16 : type >= INT4 ? 4 : 8;
}

// Has a CPU fetch the term into its second cache. An address outside the buffer does no harm.
INLINE void prefetch_term(const FactorData *data, constant Factor *f, index_t batch, long outer, long k)
{
#ifdef ON_POCL
    const long at = at1(&f->values, batch) + outer * f->values.axis[OUTER].stride + k * f->values.axis[DEPTH].stride;
    __builtin_prefetch((const void *)((size_t)data->values + (at * bits_of_term(f) >> 3)), 0, 2);
#endif
}

// The scale that was left out of the terms.
INLINE float scale_of_sum(const FactorData *data, constant Factor *f, index_t batch, index_t outer)
{
    if (f->scales_terms)
        return 1.0f;
    if (is_present(&f->scale))
        return load(data->scale, &f->scale, at2(&f->scale, batch, outer));
    return float_from(f->values.scale);
}

// What is to be stored for a sum.
FUNCTION float finished(const Data *data, constant Params *p, index_t batch, index_t m, index_t n, float sum)
{
    float x = sum * scale_of_sum(&data->a, &p->a, batch, m) * scale_of_sum(&data->b, &p->b, batch, n);
    x *= float_from(p->alpha);
    if (is_present(&p->bias))
        x += load(data->bias, &p->bias, at1(&p->bias, n));
    if (is_present(&p->c))
        x += float_from(p->beta) * load_real(data->c, &p->c, at3(&p->c, batch, m, n));
    const index_t element = (batch * p->a.extent + m) * p->b.extent + n;
    return after_steps(data->dst, data->chain, &p->result, at3(&p->result.dst, batch, m, n), element, x);
}

FUNCTION void finish_sum(const Data *data, constant Params *p, index_t batch, index_t m, index_t n, float sum)
{
    constant Tensor *dst = &p->result.dst;
    store(data->dst, dst, at3(dst, batch, m, n), finished(data, p, batch, m, n, sum));
}

FUNCTION void finish_integer_sum(const Data *data, constant Params *p, index_t batch, index_t m, index_t n, long sum)
{
    if (!p->exact) {
        finish_sum(data, p, batch, m, n, sum);
        return;
    }
    if (is_present(&p->c))
        sum += load_integer(data->c, &p->c, at3(&p->c, batch, m, n)) - p->c.zero;
    store_integer(data->dst, &p->result.dst, at3(&p->result.dst, batch, m, n), sum);
}
