// Wide windows at a stride of 1, as two passes over vectors of channels. A work-group makes a tile of rows by a run
// of columns. Each work item first joins one input column down the windows' height, into local memory.
// Each then joins those results across the windows' width, for a few neighbours in one row.
//
// Build options: those of join_row.h, and
//   INNER   vectors of a pixel that a group takes
//   HELD    input columns that it holds: all that its run reads, or the whole row
//   DOWN    rows of a tile; at most the window's height
//   ACROSS  neighbours that an item makes in the second pass; at most the window's width
#include "join_row.h"

// Aligned, so that a GPU moves it in one access.
typedef struct __attribute__((aligned(sizeof(acc_t)))) {
    acc_t acc;
} Held;

// The result of a column in padding. An integer sum needs the zero point of each of its taps.
FUNCTION acc_t blank_column(const Params *p)
{
    const acc_t tap = widen(p, neutral_lanes(p));
    acc_t acc = tap;
#if !SELECTS && !SRC_IS_FLOAT
    UNROLL for (index_t i = 1; i < p->z.window * p->y.window; ++i)
        acc = combine(p, acc, tap);
#endif
    return acc;
}

// A column that is not held lies in padding, or is read for no output of this group.
FUNCTION acc_t held_column(local const Held *row, index_t column, acc_t blank)
{
    acc_t acc = blank;
    if (within(column, HELD))
        acc = row[column * INNER].acc;
    return acc;
}

// Sets results[i] to the join of TAP(i) up to TAP(i + window - 1). All `count` windows share the taps in the
// middle, so each tap is read once, and a window takes three more steps.
#define JOIN_WINDOWS(results, count, window, TAP)                      \
    {                                                                  \
        acc_t joined = TAP(count - 1);                                 \
        UNROLL for (index_t i = count; i < window; ++i)                \
            joined = combine(&p, joined, TAP(i));                      \
        results[count - 1] = joined;                                   \
        UNROLL for (index_t i = count - 2; i >= 0; --i)                \
            results[i] = combine(&p, results[i + 1], TAP(i));          \
        UNROLL for (index_t i = 1; i < count; ++i) {                   \
            const acc_t next = TAP(window + i - 1);                    \
            joined = i == 1 ? next : combine(&p, joined, next);        \
            results[i] = combine(&p, results[i], joined);              \
        }                                                              \
    }

kernel void pool_separable(POOLING_ARGUMENTS)
{
    local Held held[DOWN][HELD][INNER];
    const Params p = PARAMS(given);
    const Output out = {dst, chain, &p.result, &p.grid};
    const acc_t blank = blank_column(&p);
    const int id = get_local_id(0), vector = id % INNER;
    Place first;
    const bool active = place_item(&first, &p.grid, (index_t)get_group_id(0) * INNER + vector);
    const index_t origin = lesser(greater(tap_position(&p.x, first.x, 0), 0), p.x.size - HELD);

    if (active && id < HELD * INNER) {
        const Axis one_column = {.size = p.x.size, .window = 1, .stride = 1};
        Params narrow = p;
        narrow.x = one_column;
        // A short last tile reads past the last window.
        narrow.y.padded |= p.grid.height % DOWN != 0;
        Place at = first;
        at.x = origin + id / INNER;
        acc_t results[DOWN];
#define ROW(j) join_row(&narrow, src, &at, tap_position(&p.y, at.y, j), blank, false)
        JOIN_WINDOWS(results, DOWN, p.y.window, ROW)
        UNROLL for (int t = 0; t < DOWN; ++t)
            held[t][id / INNER][vector].acc = results[t];
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    const index_t taps = p.z.window * p.y.window * p.x.window;
    const index_t stop = lesser(first.x + p.grid.run, p.grid.width);
    const int t = id / INNER % DOWN;
    Place at = first;
    at.y += t;
    at.x += id / INNER / DOWN * ACROSS;
    if (active && at.y < p.grid.height && at.x < stop) {
        const index_t left = tap_position(&p.x, at.x, 0) - origin;
        acc_t results[ACROSS];
#define COLUMN(k) held_column(&held[t][0][vector], left + (k), blank)
        JOIN_WINDOWS(results, ACROSS, p.x.window, COLUMN)
        UNROLL for (int i = 0; i < ACROSS; ++i, ++at.x)
            if (at.x < stop)
                finish_window(&p, &out, &at, outcome(&p, results[i], taps), counted_columns(&p, &at));
    }
}
