// What the attention kernels share: their arguments, a score's last steps, and a row's result.
#pragma once
#include "../cl/elements.h"

// Every tensor has the axes batch, head, row and column. `lse` lacks the last.
#define ROW 2
#define COLUMN 3

typedef struct {
    Tensor q, k, v, dst, mask, lse;
    index_t batches, heads, key_heads, queries, keys, d, dv;
    // Into how many blocks the columns of the result are cut, and into how many parts the keys.
    index_t blocks, parts;
    // Query i sees the keys from i + earliest to i + latest.
    index_t earliest, latest;
    // Floats. A softcap of 0 is none.
    index_t scale, softcap;
    index_t interleaved, masked_row_is_nan;
} Params;

#define ATTENTION_ARGUMENTS Source q, Source k, Source v, Source mask, Target dst, Target lse, constant Params *given

// Where one head's matrices begin.
typedef struct {
    index_t q, k, v, dst, mask, lse;
} Head;

// `index` counts the query heads of all batches.
INLINE Head head_at(constant Params *p, index_t index)
{
    const index_t batch = index / p->heads, h = index % p->heads;
    const index_t hk = p->interleaved ? h % p->key_heads : h / (p->heads / p->key_heads);
    const Head head = {at2(&p->q, batch, h),   at2(&p->k, batch, hk),   at2(&p->v, batch, hk),
                       at2(&p->dst, batch, h), at2(&p->mask, batch, h), at2(&p->lse, batch, h)};
    return head;
}

INLINE index_t in_matrix(constant Tensor *t, index_t origin, index_t row, index_t column)
{
    return origin + row * t->axis[ROW].stride + column * t->axis[COLUMN].stride;
}

// From the dot product of query i and key j. A key that is hidden or does not exist scores -inf.
FUNCTION float score(Source mask, constant Params *p, index_t mask_origin, index_t i, index_t j, float product)
{
    if (j >= p->keys || j < i + p->earliest || j > i + p->latest)
        return -INFINITY;
    float x = product * float_from(p->scale);
    if (p->softcap)
        x = float_from(p->softcap) * tanh(x / float_from(p->softcap));
    if (!is_present(&p->mask))
        return x;
    const float entry = load(mask, &p->mask, in_matrix(&p->mask, mask_origin, i, j));
    return p->mask.type != BOOL ? x + entry : entry != 0.0f ? x : -INFINITY;
}

// Unlike fmax, it keeps NaN.
INLINE float larger(float a, float b)
{
    return a > b || a != a ? a : b;
}

// While a row has met only -inf, that is its maximum too, and their difference would be NaN.
FUNCTION float weight(float x, float most)
{
    return x == -INFINITY ? 0.0f : exp(x - most);
}

// One element of the result. `total` is the sum of the row's weights.
INLINE float normalized(constant Params *p, float sum, float total)
{
    return total != 0.0f ? sum / total : p->masked_row_is_nan ? NAN : 0.0f;
}

INLINE float log_of_weights(float most, float total)
{
    return isinf(most) ? most : most + log(total);
}

FUNCTION void store_lse(Target lse, constant Params *p, index_t origin, index_t i, float most, float total)
{
    if (is_present(&p->lse))
        store(lse, &p->lse, in_matrix(&p->lse, origin, i, 0), log_of_weights(most, total));
}
