// The order in which a work item visits its tile. It walks one vector down the rows, or it sweeps: it takes
// several vectors from each row before the next, so that a CPU reads and writes in the order of memory.
//
// Build options:
//   SWEEPS        1 to sweep; then an item is a whole work-group
//   SLOTS         room for this many vectors of a sweep to carry something from row to row, or 0
//   UNROLLS_TILE  1 to unroll the walk, so that a GPU has the loads of many rows in flight
//   LONG_ROWS     1 if a sweep's run is too long to unroll
#pragma once
#include "layout.h"

#if UNROLLS_TILE
#define UNROLL_TILE UNROLL_ALWAYS
#else
#define UNROLL_TILE NO_UNROLL
#endif

// Unrolled along a row, each vector's masks are constants.
#if ALONG_ROW && !LONG_ROWS
#define UNROLL_RUN UNROLL
#else
#define UNROLL_RUN NO_UNROLL
#endif

#if SLOTS
#define CARRIED local
#define CARRIERS SLOTS
#else
#define CARRIED private
#define CARRIERS 1
#endif

// These move `at` through the item's vectors from `first`: the `nth` column's, each with its `slot`.
#if SWEEPS
#define FOR_COLUMNS(grid, first)                               \
    UNROLL_RUN for (index_t nth = 0; nth < (grid)->run; ++nth) \
        if (((first)->column + nth) * (ALONG_ROW ? LANES : 1) < (grid)->width)
#define FOR_VECTORS(grid, first, at)                                                          \
    NO_UNROLL for (index_t v = 0, slot = nth * (grid)->bunch; v < (grid)->bunch; ++v, ++slot) \
        if (place_vector(at, grid, (first)->column + nth, (first)->vector + v))
#else
#define FOR_COLUMNS(grid, first)
#define FOR_VECTORS(grid, first, at)
enum { nth, slot };
#endif
#define SLOT (SLOTS ? slot : 0)

// Whether row t of the item's tile lies past the output. Only the last tile can be short.
FUNCTION bool past_last_row(const Grid *grid, const Place *at, index_t t)
{
    const index_t last_tile = grid->tiles - 1;
    return t >= grid->height - last_tile * grid->tile && at->tile == last_tile;
}
