// Reading and writing the destination, whose type is an argument.
#pragma once
#include "layout.h"
#include "streaming.h"
#include "types.h"

enum {
    COPY,  // the source's bits
    EXACT, // integers, in integer arithmetic
    REAL,  // through float32 and the post-ops
};

// See stage.h. A `band` of items makes so many `groups`, each with a `share` of them. A run has at most `chunks`
// whole ones, and runs lie `gap` bytes closer together in local memory than in the destination.
typedef struct {
    index_t band, groups, share, chunks, gap;
} Staging;

typedef struct {
    View dst, operand;
    Staging staging;
    index_t type, route, aligned, streams, spare_lanes;
    index_t src_scale, src_zero, dst_zero, lowest, highest;
    index_t ties_away, in_range, finite, steps;
} Result;

typedef struct {
    global uchar *dst;
    global const int *chain;
    const Result *result;
    const Grid *grid;
#if STAGE
    local uchar *stage;
    index_t origin;
#endif
} Output;

#if STAGE
// Where a byte of the destination waits, which lies in this row of its tile.
FUNCTION local uchar *staged(const Output *out, index_t byte, index_t row)
{
    return out->stage + (byte - out->origin - row * out->result->staging.gap);
}

#define STORE_UNALIGNED(type, size, value, to, offset) \
    (*(local type *)staged(out, (offset) * size, at->y - at->tile * out->grid->tile) = (value))
#else
#define STORE_UNALIGNED(type, size, value, to, offset) STORE(global, type, value, to + (offset))
#endif

#define FOR_LEFTOVER_LANES(grid) \
    UNROLL for (int lane = (grid)->first_kept; lane < (grid)->first_kept + (grid)->leftover; ++lane)

#if PTX && LANES >= 8
#define STORE_ALIGNED(size, to, words)              \
    const union {                                   \
        WORDS(size, LANES) whole;                   \
        uint word[size * LANES / 4];                \
    } stored = {words};                             \
    store_words(to, stored.word, size * LANES / 4)
#else
#define STORE_ALIGNED(size, to, words) (*(global WORDS(size, LANES) *)(to) = (words))
#endif

// A buffer in host memory may start anywhere in a cache line.
#define STREAMS(out) (SWEEPS && CAN_STREAM && (out)->result->streams && (size_t)(out)->dst % 64 == 0)

// Defines load_TYPE, whose lanes past a leftover are 0, and store_TYPE.
#define DEFINE_ACCESS(type, size)                                                                          \
    FUNCTION V(type) load_##type(global const type *from, const View *view, const Output *out,             \
                                 const Place *at)                                                          \
    {                                                                                                      \
        if (at->whole && out->result->aligned)                                                             \
            return AS(V(type), *(global const WORDS(size, LANES) *)(from + lane_offset(view, at, 0)));     \
        if (at->whole)                                                                                     \
            return LOAD(global, LANES, type, from + lane_offset(view, at, 0));                             \
        type lanes[LANES] = {0};                                                                           \
        FOR_LEFTOVER_LANES(out->grid) lanes[lane] = from[lane_offset(view, at, lane)];                     \
        return LOAD(private, LANES, type, lanes);                                                          \
    }                                                                                                      \
                                                                                                           \
    FUNCTION void store_##type(const Output *out, const Place *at, V(type) value)                          \
    {                                                                                                      \
        global type *to = (global type *)out->dst;                                                         \
        const View *view = &out->result->dst;                                                              \
        if (at->whole && STREAMS(out)) {                                                                   \
            STREAM(type, value, to + lane_offset(view, at, 0));                                            \
        } else if (at->whole && out->result->aligned) {                                                    \
            STORE_ALIGNED(size, to + lane_offset(view, at, 0), AS(WORDS(size, LANES), value));             \
        } else if (at->whole) {                                                                            \
            STORE_UNALIGNED(type, size, value, to, lane_offset(view, at, 0));                              \
        } else {                                                                                           \
            type lanes[LANES];                                                                             \
            STORE(private, type, value, lanes);                                                            \
            FOR_LEFTOVER_LANES(out->grid) to[lane_offset(view, at, lane)] = lanes[lane];                   \
        }                                                                                                  \
        if (!ALONG_ROW && at->c + LANES >= out->grid->channels)                                            \
            for (index_t spare = 0; spare < out->result->spare_lanes; ++spare)                             \
                to[lane_offset(view, at, out->grid->channels - at->c + spare)] = 0;                        \
    }

DEFINE_ACCESS(uchar, 1)
DEFINE_ACCESS(ushort, 2)
DEFINE_ACCESS(uint, 4)

FUNCTION int size_of(int type)
{
    return type == FLOAT32 || type == INT32 ? 4 : type == INT8 || type == UINT8 ? 1 : 2;
}

// Stores the low bits of each lane.
FUNCTION void store_bits(const Output *out, const Place *at, V(uint) bits)
{
    const int size = size_of(out->result->type);
    if (size == 1)
        store_uchar(out, at, TO_V(uchar, bits));
    else if (size == 2)
        store_ushort(out, at, TO_V(ushort, bits));
    else
        store_uint(out, at, bits);
}

// What the destination holds now: its floats, or its codes less the zero point.
FUNCTION V(float) load_old(const Output *out, const Place *at)
{
    const Result *result = out->result;
    const int size = size_of(result->type);
    V(uint) bits;
    if (size == 1)
        bits = TO_V(uint, load_uchar(out->dst, &result->dst, out, at));
    else if (size == 2)
        bits = TO_V(uint, load_ushort((global const ushort *)out->dst, &result->dst, out, at));
    else
        bits = load_uint((global const uint *)out->dst, &result->dst, out, at);
    if (result->type == INT8 || result->type == INT16) {
        const int unused = 32 - 8 * size;
        bits = AS(V(uint), AS(V(int), bits << unused) >> unused);
    }
    return decode(bits, result->type, result->dst_zero);
}
