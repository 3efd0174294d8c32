// A work item takes a tile of output rows, in vectors of channels or of columns.
// Where windows overlap, it keeps each input row's result for the next output.
//
// Build options: those of join_row.h, and
//   KEPT     room for this many rows' results
//   RUNNING  1 to keep running results of the rows; for tall windows at a stride of 1
#include "../cl/tile_order.h"
#include "join_row.h"
#if STAGE
#include "../cl/stage.h"
#endif
#if SELECTS
#include "first_maximum.h"
#endif

typedef struct {
    acc_t rows[KEPT];
} Kept;

#if RUNNING
#define UNROLL_KEPT UNROLL_TILE
#else
#define UNROLL_KEPT UNROLL
#endif

FUNCTION void keep_first_rows(const Params *p, global const SRC *src, const Place *at, CARRIED Kept *kept)
{
    const acc_t unused = widen(p, neutral_lanes(p));
    UNROLL_KEPT for (index_t j = 0; j < p->kept; ++j)
        kept->rows[j] = join_row(p, src, at, tap_position(&p->y, at->y, j), unused, false);
}

#if RUNNING
// Van Herk's method, which takes three steps an output however tall the window is. Rows come in blocks of `kept`,
// so a window is the end of one block and the start of the next. Each row of a full block is joined with those
// below it, and then gives way to a row of the next block. The last slot has all of that block's rows so far.
FUNCTION acc_t join_window(const Params *p, global const SRC *src, const Place *at, CARRIED Kept *kept, index_t t)
{
    const index_t top = (uindex_t)t % p->kept;
    if (top == 0)
        UNROLL for (index_t j = p->kept - 2; j >= 0; --j)
            kept->rows[j] = combine(p, kept->rows[j], kept->rows[j + 1]);
    const acc_t row = join_row(p, src, at, tap_position(&p->y, at->y, p->kept), widen(p, neutral_lanes(p)), false);
    kept->rows[p->kept] = top == 0 ? row : combine(p, kept->rows[p->kept], row);
    const acc_t acc = combine(p, kept->rows[top], kept->rows[p->kept]);
    kept->rows[top] = row;
    return acc;
}
#else
FUNCTION acc_t join_window(const Params *p, global const SRC *src, const Place *at, CARRIED Kept *kept, index_t t)
{
    acc_t acc = widen(p, neutral_lanes(p));
    UNROLL for (index_t j = 0; j < p->y.window; ++j) {
        // A narrow sum runs on through each row, to stay in window order.
        const bool continues = p->narrow && j > 0;
        const index_t y = tap_position(&p->y, at->y, j);
        const acc_t row = j < p->kept ? kept->rows[j] : join_row(p, src, at, y, acc, continues);
        acc = j == 0 || continues ? row : combine(p, acc, row);
        if (p->kept > 0 && j >= p->y.stride)
            kept->rows[j - p->y.stride] = row;
    }
    return acc;
}
#endif

// Whether row t of every tile is clear of padding. In an unrolled walk, a mean's divisor is then a constant.
FUNCTION bool never_padded(const Params *p, index_t t)
{
    const index_t last = (p->grid.tiles - 1) * p->grid.tile + t;
    return t * p->y.stride >= p->y.begin && taps_on_data(&p->y, last).count == p->y.window;
}

// Always inlined: PoCL 3.0 gives all its threads one copy of a local array that a call is given whole.
static __attribute__((always_inline)) void visit_tile(const Params *p, global const SRC *src, const Output *out,
                                                global long *indices, const Place *first, CARRIED Kept *kept)
{
    const Grid *grid = &p->grid;
    const index_t taps = p->z.window * p->y.window * p->x.window;
    Place at = *first;
    FOR_COLUMNS(grid, first) FOR_VECTORS(grid, first, &at)
        keep_first_rows(p, src, &at, kept + SLOT);

    UNROLL_TILE for (index_t t = 0; t < grid->tile; ++t, ++at.y) {
        if (past_last_row(grid, &at, t))
            return;
        Params row = *p;
        row.y.padded &= SWEEPS || SELECTS || !never_padded(p, t);
        FOR_COLUMNS(grid, first) FOR_VECTORS(grid, first, &at) {
            const acc_t acc = join_window(&row, src, &at, kept + SLOT, t);
            finish_window(&row, out, &at, outcome(p, acc, taps), counted_columns(p, &at));
#if SELECTS
            if (p->indexed)
                store_indices(p, indices, &at, first_maximum(p, src, &at, outcome(p, acc, taps)));
#endif
        }
    }
}

kernel void pool_tiles(POOLING_ARGUMENTS)
{
    CARRIED Kept kept[CARRIERS];
    const Params p = PARAMS(given);
    Output out = {dst, chain, &p.result, &p.grid};
    Place first;
#if STAGE
    local uint4 stage[STAGE / STAGE_CHUNK];
    const int id = get_local_id(0);
    const Share share = share_of_band(&out, get_group_id(0));
    READ_AHEAD(src, p.src, p.grid, share.first + id);
    // PoCL 3.0 crashes on a call that is given this array itself.
    out.stage = (local uchar *)stage;
    out.origin = share.start & -STAGE_CHUNK;
    if (id < share.count && place_item(&first, &p.grid, share.first + id))
        visit_tile(&p, src, &out, indices, &first, kept);
    barrier(CLK_LOCAL_MEM_FENCE);
    write_stage(&out, share, id, get_local_size(0));
#else
    if (place_item(&first, &p.grid, work_item()))
        visit_tile(&p, src, &out, indices, &first, kept);
#endif
}
