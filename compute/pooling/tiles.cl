// A work item takes a vector of channels or of columns, and walks a tile of outputs down the rows.
// Where windows overlap, it keeps each input row's result for the next output.
// A tap in padding reads as the neutral element, so the loops have fixed lengths.
//
// Build options: those of accumulate.h, sum.h and the headers in ../cl, and
//   TAPS          one of the four names below: how a row's taps are loaded
//   KEPT          room for this many rows' results
//   UNROLLS_TILE  1 to unroll the walk, so that a GPU has the loads of many rows in flight
#include "accumulate.h"

#define CHANNEL_TAPS 0
#define SPAN_TAPS 1
#define SHIFTED_TAPS 2
#define PTX_TAPS 3

// Each gives Row, open_row() and row_tap().
#if TAPS == CHANNEL_TAPS
#include "channel_taps.h"
#elif TAPS == SPAN_TAPS
#include "span_taps.h"
#elif TAPS == SHIFTED_TAPS
#include "shifted_taps.h"
#else
#include "ptx_taps.h"
#endif

// The taps of input row y, through the window's depth, joined to `acc` if `continues`.
FUNCTION acc_t join_row(const Params *p, global const SRC *src, const Place *at, index_t y, acc_t acc,
                        bool continues)
{
    UNROLL for (index_t i = 0; i < p->z.window; ++i) {
        const index_t z = at->z * p->z.stride - p->z.begin + i * p->z.dilation;
        const bool on_data = on_axis(&p->z, z) && on_axis(&p->y, y);
        Row row;
        open_row(&row, p, src, at, offset_of(&p->src, at->n, at->c, z, y, 0), on_data);
        UNROLL for (index_t k = 0; k < p->x.window; ++k) {
            const acc_t tap = widen(p, row_tap(&row, p, src, at, k));
            acc = continues ? combine(p, acc, tap) : tap;
            continues = true;
        }
    }
    return acc;
}

kernel void pool_tiles(POOLING_ARGUMENTS)
{
    const Params p = PARAMS(given);
    const Output out = {dst, chain, &p.result, &p.grid};
    Place at;
    if (!place_item(&at, &p.grid, work_item()))
        return;

    const V(int) columns = counted_columns(&p, &at);
    const index_t taps = p.z.window * p.y.window * p.x.window;
    acc_t acc = widen(&p, neutral_lanes(&p));
    acc_t kept[KEPT];
    UNROLL for (index_t j = 0; j < p.kept; ++j)
        kept[j] = join_row(&p, src, &at, at.y * p.y.stride - p.y.begin + j, acc, false);

#if UNROLLS_TILE
#pragma unroll
#else
#pragma unroll 1
#endif
    for (index_t t = 0; t < p.grid.tile; ++t, ++at.y) {
        if (past_last_row(&p.grid, &at, t))
            return;
        UNROLL for (index_t j = 0; j < p.y.window; ++j) {
            // A narrow sum runs on through each row, to stay in window order.
            const bool continues = p.narrow && j > 0;
            const index_t y = at.y * p.y.stride - p.y.begin + j * p.y.dilation;
            const acc_t row = j < p.kept ? kept[j] : join_row(&p, src, &at, y, acc, continues);
            acc = j == 0 || continues ? row : combine(&p, acc, row);
            if (p.kept > 0 && j >= p.y.stride)
                kept[j - p.y.stride] = row;
        }
        finish_window(&p, &out, &at, outcome(&p, acc, taps), columns);
    }
}
