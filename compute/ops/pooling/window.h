// The arguments of every pooling kernel, and which taps of a window count.
//
// Build options:
//   SKIPS_PIXELS  1 if kept_together() may be over 1. LLVM makes faster loops if it knows early that it is not
#pragma once
#include "../cl/finish.h"
#include "../cl/source.h"

// A divisor counts the positions from `low` up to `high`. Unless `padded`, every tap is on data.
typedef struct {
    index_t size, window, stride, begin, dilation, low, high, padded;
} Axis;

typedef struct {
    View src;
    Axis z, y, x;
    Grid grid;
    Result result;
    index_t squares, narrow;        // sums: of squares; rounded to the source type at each step
    index_t neutral;                // a source element that changes no result
    index_t nan_bias, empty;        // max: see maximum.h; the result of a window without data
    index_t divisor, few_taps;      // the divisor if all share one, else 0; whether all are at most 1024
    index_t multiplier, shift;      // the fixed divisor's reciprocal
    index_t indexed, aligned, kept;
    index_t partition, across_outputs, pieces, to_join, flat; // see reduce.cl
} Params;

#define POOLING_ARGUMENTS                                                                                \
    global const SRC *restrict src, global uchar *restrict dst, global long *restrict indices,           \
        global const int *restrict chain, Params given

FUNCTION bool on_axis(const Axis *axis, index_t position)
{
    return !axis->padded || within(position, axis->size);
}

FUNCTION index_t tap_position(const Axis *axis, index_t output, index_t tap)
{
    return output * axis->stride - axis->begin + tap * axis->dilation;
}

// Along a row of nhwc, a stride skips whole pixels, so a vector's lanes lie unevenly apart in the source.
// These are the elements that stay together, and which of them the one in column x is.
FUNCTION index_t kept_together(const Params *p)
{
#if SKIPS_PIXELS
    return p->x.stride > 1 ? p->grid.pixel : 1;
#else
    return 1;
#endif
}

FUNCTION index_t phase_of(const Params *p, index_t x)
{
    return (uindex_t)x % kept_together(p);
}

// Where tap k of a vector's first lane lies in its row.
FUNCTION index_t first_lane_position(const Params *p, const Place *at, index_t k)
{
    return tap_position(&p->x, at->x, k) - phase_of(p, at->x) * (p->x.stride - 1);
}

// How much further on the taps of another lane lie. A macro, since `lane` may be a vector.
#define LANE_DISTANCE(lane, stride, together, phase) \
    ((together) == 1 ? (lane) * (stride) : (lane) + ((lane) + (phase)) / (together) * (together) * ((stride) - 1))

FUNCTION index_t lane_distance(const Params *p, const Place *at, int lane)
{
    return LANE_DISTANCE(lane, p->x.stride, kept_together(p), phase_of(p, at->x));
}

// The taps of one window on one axis that lie in a range: `count` of them, the first at `position`.
typedef struct {
    index_t position, count;
} Taps;

FUNCTION Taps taps_between(const Axis *axis, index_t output, index_t low, index_t high)
{
    const index_t start = tap_position(axis, output, 0);
    const index_t first = lesser(ceil_div(greater(low - start, 0), axis->dilation), axis->window);
    const index_t stop = lesser(ceil_div(greater(high - start, 0), axis->dilation), axis->window);
    const Taps taps = {start + first * axis->dilation, stop - first};
    return taps;
}

FUNCTION Taps taps_on_data(const Axis *axis, index_t output)
{
    const Taps all = {output * axis->stride, axis->window};
    return axis->padded ? taps_between(axis, output, 0, axis->size) : all;
}

FUNCTION index_t taps_counted(const Axis *axis, index_t output)
{
    return axis->padded ? taps_between(axis, output, axis->low, axis->high).count : axis->window;
}

// A lane's divisor is counted_rows x counted_columns. Max only asks whether that is 0.
FUNCTION index_t counted_rows(const Params *p, const Place *at)
{
    return p->divisor ? p->divisor : taps_counted(&p->z, at->z) * taps_counted(&p->y, at->y);
}

FUNCTION V(int) counted_columns(const Params *p, const Place *at)
{
    if (p->divisor)
        return 1;
#if ALONG_ROW
#if SWEEPS
    // A long row is not unrolled, so its counts are no constants. Most of its vectors are clear of padding.
    const index_t left = first_lane_position(p, at, 0), last = (p->x.window - 1) * p->x.dilation;
    if (left >= 0 && left + lane_distance(p, at, LANES - 1) + last < p->x.size)
        return p->x.window;
#endif
    int counts[LANES];
    UNROLL for (int lane = 0; lane < LANES; ++lane)
        counts[lane] = greater(taps_counted(&p->x, at->x + lane - phase_of(p, at->x + lane)), SELECTS ? 0 : 1);
    return LOAD(private, LANES, int, counts);
#else
    return (int)taps_counted(&p->x, at->x);
#endif
}
