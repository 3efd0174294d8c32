// A row's taps when the lanes are columns, for a CPU: as many unaligned loads a tap as the stride,
// with the lanes outside the row masked.
#pragma once
#include "row.h"

#ifdef ON_POCL
#define EVEN_LANES(a, b) (lanes_t)((a).even, (b).even)
#else
// Oclgrind cannot follow a vector made of vectors.
#define EVEN_LANES(a, b) shuffle2(a, b, TO_S(UNSIGNED, LANE_IDS(LANES) * 2))
#endif

// Reads whole vectors, to be shuffled. Single elements would make a slow gather instruction.
FUNCTION lanes_t shuffled(global const SRC *from, uint stride, uint together, uint phase)
{
    SRC lanes[LANES], part[LANES];
    UNROLL_ALWAYS for (uint lane = 0; lane < LANES; ++lane) {
        const uint position = LANE_DISTANCE(lane, stride, together, phase);
        STORE(private, SRC, load_lanes(from + position / LANES * LANES, false), part);
        lanes[lane] = part[position % LANES];
    }
    return LOAD(private, LANES, SRC, lanes);
}

// These two are not inlined, since they would swell every tap.
// A pixel has at most three phases. Each gets a branch, since LLVM takes a variable shuffle apart.
static __attribute__((noinline)) lanes_t gather(global const SRC *from, uint stride, uint together, uint phase)
{
    if (phase == 0)
        return shuffled(from, stride, together, 0);
    return phase == 1 ? shuffled(from, stride, together, 1) : shuffled(from, stride, together, 2);
}

static __attribute__((noinline, cold)) lanes_t gather_clipped(global const SRC *src, index_t offset, uint stride,
                                                              uint together, uint phase, index_t storage)
{
    SRC lanes[LANES];
    for (uint lane = 0; lane < LANES; ++lane) {
        const index_t distance = LANE_DISTANCE(lane, stride, together, phase);
        lanes[lane] = src[lesser(greater(offset + distance, 0), storage - 1)];
    }
    return LOAD(private, LANES, SRC, lanes);
}

FUNCTION lanes_t row_tap(const Row *row, const Params *p, global const SRC *src, const Place *at, index_t k)
{
    if (!row->on_data)
        return neutral_lanes(p);
    const index_t together = kept_together(p), phase = phase_of(p, at->x);
    const index_t x = first_lane_position(p, at, k);
    const index_t offset = row->offset + x;
    lanes_t lanes;
    if (!within(offset, greater(p->src.storage - LANES * p->x.stride * together + 1, 0)))
        lanes = gather_clipped(src, offset, p->x.stride, together, phase, p->src.storage);
    else if (p->x.stride > 2 || together > 1)
        lanes = gather(src + offset, p->x.stride, together, phase);
    else if (p->x.stride == 2)
        lanes = EVEN_LANES(load_lanes(src + offset, false), load_lanes(src + offset + LANES, false));
    else
        lanes = load_lanes(src + offset, false);
    if (!p->x.padded)
        return lanes;
    const S(uint) columns =
        LANE_DISTANCE(AS(S(uint), LANE_IDS(LANES)), (uint)p->x.stride, (uint)together, (uint)phase) + (uint)x;
    return TO_S(SIGNED, columns < (uint)p->x.size) ? lanes : neutral_lanes(p);
}
