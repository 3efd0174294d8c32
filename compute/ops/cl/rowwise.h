// For kernels that work along rows. A tensor's axis 0 counts the rows, and its axis 1 runs along them.
#pragma once
#include "elements.h"

// The distance between the elements from i on, or NOT_EVEN if the next LANES do not lie evenly.
#define NOT_EVEN ((index_t)1 << (8 * sizeof(index_t) - 2))

INLINE index_t stride_from(constant Tensor *t, uindex_t i)
{
    if (LANES == 1 || has_one_stride(t, 1))
        return t->axis[1].stride;
    constant Part *fastest = &t->part[t->axis[1].begin];
    return fastest->block == 1 && i % fastest->extent + LANES <= fastest->extent ? fastest->stride : NOT_EVEN;
}

// As `load_lanes`, from index i of the row that starts at `origin`, in any layout.
FUNCTION V(float) load_along(Source data, constant Tensor *t, index_t origin, index_t i, index_t count)
{
    const index_t stride = stride_from(t, i);
    if (stride != NOT_EVEN)
        return load_lanes(data, t, origin + along(t, 1, i), stride, count);
    LANES_OF(float) x;
    for (int lane = 0; lane < LANES; ++lane)
        x.lane[lane] = lane < count ? load(data, t, origin + along(t, 1, i + lane)) : 0.0f;
    return x.all;
}

FUNCTION void store_along(Target data, constant Tensor *t, index_t origin, index_t i, index_t count, V(float) x)
{
    const index_t stride = stride_from(t, i);
    if (stride != NOT_EVEN) {
        store_lanes(data, t, origin + along(t, 1, i), stride, count, x);
        return;
    }
    const LANES_OF(float) given = {x};
    for (int lane = 0; lane < LANES && lane < count; ++lane)
        store(data, t, origin + along(t, 1, i + lane), given.lane[lane]);
}

// `x` in the first `count` lanes, and `other` in the rest.
INLINE V(float) first_lanes(index_t count, V(float) x, float other)
{
    return LANE_IDS(LANES) < (int)(count < LANES ? count : LANES) ? x : (V(float))other;
}

// As `length - i`, for a vector that starts in the row. A fixed build folds it where the vectors are whole.
INLINE index_t lanes_from(index_t length, index_t i)
{
    return length % LANES ? length - i : LANES;
}
