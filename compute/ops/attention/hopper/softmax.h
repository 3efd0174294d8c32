// The online softmax on the sums of a warpgroup's product. Four neighbouring work items share two rows.
#pragma once
#include "../../cl/wgmma.h"

#define SCORES (KEYS / 2)
#define FOR_BOTH(r) UNROLL_ALWAYS for (int r = 0; r < 2; ++r)
#define ROW_OF(i) ((i) / 2 % 2)

typedef struct {
    // The keys that the row sees.
    int first, last;
    // The largest product so far, this work item's share of the weights, and what the last step scaled those by.
    float most, total, rescale;
} Running;

INLINE float of_neighbour(float x, int distance)
{
    asm volatile("shfl.sync.bfly.b32 %0, %0, %1, 31, -1;" : "+f"(x) : "r"(distance));
    return x;
}

// `larger`, in one instruction.
INLINE float max_or_nan(float a, float b)
{
    asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
    return a;
}

// Within 2 ulp.
INLINE float power_of_two(float x)
{
    asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
}

INLINE void hide_keys(uint *x, const Running *rows, int key)
{
    const bool hides = key < max(rows[0].first, rows[1].first) || key + KEYS - 1 > min(rows[0].last, rows[1].last);
    uint any;
    asm volatile("{ .reg .pred p; setp.ne.u32 p, %1, 0; vote.sync.any.pred p, p, -1; selp.u32 %0, 1, 0, p; }"
                 : "=r"(any)
                 : "r"((uint)hides));
    if (!any)
        return;
    FOR_BOTH(r) {
        const int first = rows[r].first - key - wgmma_column(0), last = rows[r].last - key - wgmma_column(0);
        UNROLL_ALWAYS for (int i = 0; i < SCORES; ++i)
            if (ROW_OF(i) == r)
                x[i] = i / 4 * 8 + i % 2 < first || i / 4 * 8 + i % 2 > last ? as_uint(-INFINITY) : x[i];
    }
}

// Turns the products with the keys from `key` on into weights. `factor` is the scale over ln 2, and is positive.
// The maximum is subtracted first: one fused step would leave its rounding error, which can overflow.
INLINE void weigh(uint *x, Running *rows, int key, float factor)
{
    hide_keys(x, rows, key);
    float most[2] = {rows[0].most, rows[1].most};
    UNROLL_ALWAYS for (int i = 0; i < SCORES; ++i)
        most[ROW_OF(i)] = max_or_nan(most[ROW_OF(i)], as_float(x[i]));
    FOR_BOTH(r) {
        const float before = rows[r].most;
        most[r] = max_or_nan(most[r], of_neighbour(most[r], 1));
        rows[r].most = max_or_nan(most[r], of_neighbour(most[r], 2));
        most[r] = rows[r].most == -INFINITY ? 0.0f : rows[r].most;
        rows[r].rescale = power_of_two((before - most[r]) * factor);
        rows[r].total *= rows[r].rescale;
    }
    UNROLL_ALWAYS for (int i = 0; i < SCORES; ++i) {
        const float w = power_of_two((as_float(x[i]) - most[ROW_OF(i)]) * factor);
        rows[ROW_OF(i)].total += w;
        x[i] = as_uint(w);
    }
}

INLINE float whole_total(Running row)
{
    const float pair = row.total + of_neighbour(row.total, 1);
    return pair + of_neighbour(pair, 2);
}
