// For kernels that go along a row twice: to gather its sums, and to write. planning/rowwise.py is the host's side.
//
// A row's work items take it a block at a time, and each holds HELD vectors of a block in registers.
// The last block is still there when writing starts, so a row of one block is read once.
// The first vectors of a longer row may wait in local memory. The rest are read again, from the last to the first,
// since a cache is likeliest to have the latest.
//
// Build options: those of vectors.h, and
//   GROUP    work items in a group
//   HELD     a work item's vectors in a block
//   STASHED  its vectors in local memory
//   STREAMS  1 to have NVIDIA's caches keep what is to be read again, rather than the rest
#pragma once
#include "group.h"
#include "rowwise.h"

// A piece has so many `blocks`, and `split` work items whose local ids lie `step` apart, as group.h takes them.
// The pieces are `full` if they end with the row.
typedef struct {
    index_t count, length, split, step, blocks, pieces, full, launch;
} Rows;

// A work item's part. `slot` counts the rows, and then the pieces. Items beyond the last must still reach the barriers.
typedef struct {
    index_t slot, row, piece, member, is_live;
} Share;

INLINE Share own_share(constant Rows *rows)
{
    const uint item = get_local_id(0), split = rows->split, step = rows->step;
    const index_t slot = get_group_id(0) * (GROUP / split) + item / (split * step) * step + item % step;
    const index_t piece = rows->pieces == 1 ? 0 : slot / rows->count;
    const index_t row = slot - piece * rows->count;
    const Share share = {slot, row, piece, item / step % split, slot < rows->count * rows->pieces};
    return share;
}

// Where the work item's vector n of a block starts in the row.
INLINE index_t place(constant Rows *rows, const Share *own, index_t block, int n)
{
    return (((own->piece * rows->blocks + block) * HELD + n) * rows->split + own->member) * LANES;
}

// The elements of the row from that place on, as far as a vector is concerned.
INLINE index_t lanes_at(constant Rows *rows, index_t i)
{
    return rows->full || i < rows->length ? lanes_from(rows->length, i) : 0;
}

// Only a fixed build has a stash, so no local array is passed to a call. Unrolled, each vector's source is known.
#if STASHED
#define DECLARE_STASH(name) local V(float) name[STASHED * GROUP]
#define EACH_BLOCK UNROLL_ALWAYS
#else
#define DECLARE_STASH(name) local V(float) *const name = 0
#define EACH_BLOCK NO_UNROLL
#endif

// As `load_along`, and a hint to the caches if this is the vector's `last` read.
INLINE V(float) load_vector(Source data, constant Tensor *t, index_t origin, index_t i, index_t count, bool last)
{
#if HAS_WORDS && STREAMS
    if (last && count >= LANES && has_one_stride(t, 1) && t->axis[1].stride == 1 && is_four_words(t, origin + i))
        return load_four_words(data, t, origin + i, true);
#endif
    return load_along(data, t, origin, i, count);
}

// The row starts at index `first` from `origin`. Lanes beyond its end get `other`.
FUNCTION void load_block(V(float) *held, local V(float) *stash, Source data, constant Tensor *t, index_t origin,
                         index_t first, constant Rows *rows, const Share *own, index_t block, bool again, float other)
{
    UNROLL for (int n = 0; n < HELD; ++n) {
        const bool is_stashed = STASHED && block * HELD + n < STASHED;
        const int slot = (block * HELD + n) * GROUP + get_local_id(0);
        if (is_stashed && again) {
            held[n] = stash[slot];
            continue;
        }
        // A branch would make each load wait for the one before, so the row's start is read in place of nothing.
        const index_t i = place(rows, own, block, n), count = lanes_at(rows, i), read = count ? i & -LANES : 0;
        const bool last = again || is_stashed || block == rows->blocks - 1;
        const V(float) x = load_vector(data, t, origin, first + read, lanes_from(rows->length, read), last);
        held[n] = first_lanes(count, x, other);
    }
    UNROLL for (int n = 0; STASHED && n < HELD; ++n)
        if (!again && block * HELD + n < STASHED)
            stash[(block * HELD + n) * GROUP + get_local_id(0)] = held[n];
}

// The block to write at this turn. A lone work item goes forwards after the last, as a CPU's prefetcher likes.
INLINE index_t block_at(constant Rows *rows, index_t turn)
{
    return turn && rows->split == 1 ? turn - 1 : rows->blocks - 1 - turn;
}

INLINE bool is_held(constant Rows *rows, index_t turn)
{
    return rows->launch == WHOLE && turn == 0;
}

INLINE float sum_of_lanes(V(float) x)
{
    const LANES_OF(float) terms = {x};
    float sum = terms.lane[0];
    UNROLL_ALWAYS for (int lane = 1; lane < LANES; ++lane)
        sum += terms.lane[lane];
    return sum;
}
