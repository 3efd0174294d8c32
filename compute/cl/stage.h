// Writes a work-group's outputs from local memory, as aligned chunks. Where rows or pixels are not aligned,
// each work item has single elements, and a GPU is slow to write parts of a 32-byte sector.
//
// The items of a dense destination form bands: several narrow tiles, which are one run of memory, or one wide
// tile. That is shared among groups, and each has a run in every row.
//
// Build options:
//   STAGE  bytes of local memory, in which destination.h puts the outputs
#pragma once
#include "destination.h"

#define STAGE_CHUNK 16

typedef struct {
    index_t first, count;
} Share;

FUNCTION index_t chunk_above(index_t byte)
{
    return (byte + STAGE_CHUNK - 1) & -STAGE_CHUNK;
}

// Single elements keep too few bytes in flight. Work items start in about the order of the source,
// so each has its part of that fetched into the cache, some way ahead of the items that will read it.
#if PTX && UNROLLS
#define READ_AHEAD(src, view, grid, item) \
    fetch_part(src, (ulong)(view).storage * SRC_SIZE, (grid).items, item)
#else
#define READ_AHEAD(src, view, grid, item)
#endif

// The work items of a group.
FUNCTION Share share_of_band(const Staging *staging, const Grid *grid, index_t group)
{
    uindex_t band = group;
    const index_t before = take_digit(&band, staging->groups) * staging->share;
    const index_t first = band * staging->band + before;
    const Share share = {first, lesser(lesser(staging->share, staging->band - before), grid->items - first)};
    return share;
}

FUNCTION index_t byte_of_item(Place *at, const Output *out, index_t item)
{
    place_item(at, out->grid, item);
    return lane_offset(&out->result->dst, at, 0) * size_of(out->result->type);
}

// The byte of the destination that the stage starts with.
FUNCTION index_t stage_origin(const Output *out, Share share)
{
    Place at;
    return byte_of_item(&at, out, share.first) & -STAGE_CHUNK;
}

FUNCTION void write_stage(const Output *out, Share share, int id, int group)
{
    const Staging *staging = &out->result->staging;
    const int size = size_of(out->result->type);
    const bool narrow = staging->groups == 1;
    Place at, next;
    const index_t start = byte_of_item(&at, out, share.first);
    const index_t length = narrow ? byte_of_item(&next, out, share.first + share.count) - start : share.count * size;
    const index_t runs = narrow ? 1 : lesser(out->grid->tile, out->grid->height - at.y);
    const index_t row = out->result->dst.y * size;

    NO_UNROLL for (index_t i = id; i < runs * staging->chunks; i += group) {
        uindex_t run = i;
        const index_t chunk = take_digit(&run, staging->chunks), from = start + run * row;
        const index_t byte = chunk_above(from) + chunk * STAGE_CHUNK;
        if (byte + STAGE_CHUNK <= from + length)
            *(global uint4 *)(out->dst + byte) = *(local const uint4 *)staged(out, byte, run);
    }
    // The bytes before each run's first whole chunk, and after its last.
    NO_UNROLL for (index_t i = id; i < runs * 2 * STAGE_CHUNK; i += group) {
        uindex_t run = i;
        const index_t edge = take_digit(&run, 2 * STAGE_CHUNK), from = start + run * row;
        const index_t head = chunk_above(from), tail = greater(head, (from + length) & -STAGE_CHUNK);
        const index_t byte = edge < STAGE_CHUNK ? head - 1 - edge : tail + edge - STAGE_CHUNK;
        if (within(byte - from, length))
            out->dst[byte] = *staged(out, byte, run);
    }
}
