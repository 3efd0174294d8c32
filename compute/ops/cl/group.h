// Reductions within a work-group. Every work item must make the call, and each gets its own row's result.
//
// A group may hold several rows. A row has `split` work items, whose local ids lie `step` apart. Both are powers
// of two, the same for the whole group, and their product divides its size. `shared` has an entry for each item.
#pragma once
#include "tensors.h"

// Defines `type name(local type *shared, type x, int split, int step)`, which joins the items' x as a tree.
// `join` must not depend on the order.
#define TREE_REDUCTION(name, type, join)                                        \
    INLINE type name(local type *shared, type x, int split, int step)           \
    {                                                                           \
        const int item = get_local_id(0), member = item / step & (split - 1);   \
        shared[item] = x;                                                       \
        barrier(CLK_LOCAL_MEM_FENCE);                                           \
        for (int apart = split / 2; apart > 0; apart /= 2) {                    \
            if (member < apart)                                                 \
                shared[item] = x = join(x, shared[item + apart * step]);        \
            barrier(CLK_LOCAL_MEM_FENCE);                                       \
        }                                                                       \
        const type joined = shared[item - member * step];                       \
        barrier(CLK_LOCAL_MEM_FENCE);                                           \
        return joined;                                                          \
    }

#if PTX
#include "warp.h"

// The same, where neighbours join by shuffles, and only each warp's result goes through local memory.
// If `join(a, b)` and `join(b, a)` round differently, so may the items' results.
#define GROUP_REDUCTION(name, type, join)                                                  \
    TREE_REDUCTION(name##_tree, type, join)                                                \
    INLINE type name##_warp(type x, int split)                                             \
    {                                                                                      \
        UNROLL_ALWAYS for (int apart = 1; apart < WARP; apart *= 2)                        \
            if (apart < split) {                                                           \
                union { type all; uint word[sizeof(type) / 4]; } other = {x};              \
                UNROLL_ALWAYS for (int i = 0; i < sizeof(type) / 4; ++i)                   \
                    other.word[i] = word_of(get_local_id(0) ^ apart, other.word[i]);       \
                x = join(x, other.all);                                                    \
            }                                                                              \
        return x;                                                                          \
    }                                                                                      \
    INLINE type name(local type *shared, type x, int split, int step)                      \
    {                                                                                      \
        if (step > 1 && split > 1)                                                         \
            return name##_tree(shared, x, split, step);                                    \
        x = name##_warp(x, split);                                                         \
        if (split <= WARP)                                                                 \
            return x;                                                                      \
        const uint item = get_local_id(0), warps = split / WARP;                           \
        if (item % WARP == 0)                                                              \
            shared[item / WARP] = x;                                                       \
        barrier(CLK_LOCAL_MEM_FENCE);                                                      \
        x = shared[item / split * warps + item % warps];                                   \
        barrier(CLK_LOCAL_MEM_FENCE);                                                      \
        return name##_warp(x, warps);                                                      \
    }
#else
#define GROUP_REDUCTION TREE_REDUCTION
#endif

// A row of several pieces takes two launches. GATHER leaves each piece's sums in a workspace, for WRITE to join.
enum { WHOLE, GATHER, WRITE };

INLINE float plus(float a, float b)
{
    return a + b;
}

// Unlike fmax, it keeps a NaN.
INLINE float maximum(float a, float b)
{
    return a > b || a != a ? a : b;
}

// The largest of some values (x), and the sum of their exponentials over that of the largest (y).
// One value v is (v, 1). An infinite largest value leaves the sum finite.
typedef float2 Exponentials;
#define NO_EXPONENTIALS ((Exponentials)(-INFINITY, 0.0f))

INLINE Exponentials join_exponentials(Exponentials a, Exponentials b)
{
    const Exponentials high = a.x > b.x || a.x != a.x ? a : b, low = a.x > b.x || a.x != a.x ? b : a;
    return (Exponentials)(high.x, high.y + low.y * (low.x == high.x ? 1.0f : exp(low.x - high.x)));
}

// The count of some values (x), their mean (y) and the sum of their squared distances from it (z).
// One value v is (1, v, v - v, 0), so that an infinity makes the variance NaN.
typedef float4 Moments;
#define NO_MOMENTS ((Moments)0.0f)

INLINE Moments join_moments(Moments a, Moments b)
{
    if (a.x == 0.0f || b.x == 0.0f)
        return a.x == 0.0f ? b : a;
    const float count = a.x + b.x, distance = b.y - a.y, shift = distance * (b.x / count);
    return (Moments)(count, a.y + shift, a.z + b.z + distance * shift * a.x, 0.0f);
}

GROUP_REDUCTION(group_sum, float, plus)
GROUP_REDUCTION(group_maximum, float, maximum)
