// A row's taps when the lanes are columns, for a GPU: the span that all lanes need is loaded once,
// in aligned chunks if rows allow it, and taps are picked from those registers.
//
// Build options:
//   CHUNK        elements in an aligned load; then the rows' length and strides are multiples of it
//   SPAN_CHUNKS  room for this many chunks
#pragma once
#include "accumulate.h"

typedef WORDS(SRC_SIZE, CHUNK) chunk_t;

typedef union {
    chunk_t chunks[SPAN_CHUNKS];
    SRC elements[SPAN_CHUNKS * CHUNK];
} Row;

// Elements loaded before the first tap.
FUNCTION index_t span_lead(const Params *p)
{
    return p->aligned ? -p->x.begin & (CHUNK - 1) : 0;
}

FUNCTION void open_row(Row *row, const Params *p, global const SRC *src, const Place *at, index_t offset,
                       bool on_data)
{
    const index_t first = first_lane_position(p, at, 0) - span_lead(p);
    const index_t length = span_lead(p) + lane_distance(p, at, LANES - 1) + (p->x.window - 1) * p->x.dilation + 1;
    if (p->aligned) {
        UNROLL for (index_t i = 0; i * CHUNK < length; ++i) {
            chunk_t chunk = AS(WORDS(SRC_SIZE, CHUNK), (PASTE(VECTOR_, CHUNK)(SRC))(SRC)p->neutral);
            if (on_data && within(first + i * CHUNK, p->x.size))
                chunk = *(global const chunk_t *)(src + offset + first + i * CHUNK);
            row->chunks[i] = chunk;
        }
    } else {
        UNROLL for (index_t i = 0; i < length; ++i)
            row->elements[i] = on_data && within(first + i, p->x.size) ? src[offset + first + i] : (SRC)p->neutral;
    }
}

FUNCTION lanes_t row_tap(const Row *row, const Params *p, global const SRC *src, const Place *at, index_t k)
{
    SRC lanes[LANES];
    UNROLL for (int lane = 0; lane < LANES; ++lane)
        lanes[lane] = row->elements[span_lead(p) + lane_distance(p, at, lane) + k * p->x.dilation];
    return LOAD(private, LANES, SRC, lanes);
}
