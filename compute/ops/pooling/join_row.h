// Joins the taps that a window has in one input row.
// A tap in padding reads as the neutral element, so the loops have fixed lengths.
//
// Build options: those of accumulate.h, sum.h and the headers in ../cl, and one of the four names below,
// for how a row's taps are loaded.
#pragma once
#include "accumulate.h"

// Each gives Row, open_row() and row_tap().
#if defined(CHANNEL_TAPS)
#include "channel_taps.h"
#elif defined(SPAN_TAPS)
#include "span_taps.h"
#elif defined(SHIFTED_TAPS)
#include "shifted_taps.h"
#elif defined(PTX_TAPS)
#include "ptx_taps.h"
#endif

// The taps of input row y, through the window's depth, joined to `acc` if `continues`.
FUNCTION acc_t join_row(const Params *p, global const SRC *src, const Place *at, index_t y, acc_t acc,
                        bool continues)
{
    UNROLL for (index_t i = 0; i < p->z.window; ++i) {
        const index_t z = tap_position(&p->z, at->z, i);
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
