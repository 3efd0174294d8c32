// The work items of a line take it a block at a time, a vector each. They scan the vectors' totals,
// and carry the block's total into the next.
//
// Build options: those of ../cl/vectors.h, and
//   GROUP  work items in a group
//   DEPTH  blocks that are loaded before any is scanned
#include "scan.h"

// The join of the x of the line's earlier work items (x), and of all its items (y).
INLINE float2 scan_items(local float *totals, int kind, float x, int split)
{
    const int item = get_local_id(0);
#if PTX
    const int width = min(split, WARP), lane = item & (width - 1);
    UNROLL_ALWAYS for (int apart = 1; apart < WARP; apart *= 2)
        if (apart < width) {
            const float earlier = as_float(word_of(item - apart, as_uint(x)));
            x = lane >= apart ? join(kind, earlier, x) : x;
        }
    const float earlier = as_float(word_of(item - 1, as_uint(x))), before = lane ? earlier : identity(kind);
    if (split <= WARP)
        return (float2)(before, as_float(word_of(item | (width - 1), as_uint(x))));
    if (lane == WARP - 1)
        totals[item / WARP] = x;
    barrier(CLK_LOCAL_MEM_FENCE);
    const int first = (item & -split) / WARP;
    float2 scanned = identity(kind);
    UNROLL for (int warp = 0; warp < split / WARP; ++warp) {
        if (first + warp == item / WARP)
            scanned.x = join(kind, scanned.y, before);
        scanned.y = join(kind, scanned.y, totals[first + warp]);
    }
#else
    const int member = item & (split - 1);
    totals[item] = x;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int apart = 1; apart < split; apart *= 2) {
        if (member >= apart)
            x = join(kind, totals[item - apart], x);
        barrier(CLK_LOCAL_MEM_FENCE);
        totals[item] = x;
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    const float2 scanned = (float2)(member ? totals[item - 1] : identity(kind), totals[item - member + split - 1]);
#endif
    barrier(CLK_LOCAL_MEM_FENCE);
    return scanned;
}

kernel void scan_rows(Source x, Target dst, constant Params *given)
{
    READ_PARAMS(p);
    local float totals[GROUP];
    const int member = get_local_id(0) & (p->split - 1), kind = p->kind;
    const index_t line = get_global_id(0) / p->split, reach = p->split * LANES;
    // Items beyond the last line must still reach the barriers.
    const index_t from = scan_origin(p, &p->x, lesser(line, p->outer - 1)), to = scan_origin(p, &p->dst, line);
    const index_t x_stride = scan_stride(p, &p->x), dst_stride = scan_stride(p, &p->dst);
    const bool full = p->length % (DEPTH * reach) == 0, is_live = line < p->outer;
    float carry = identity(kind);
    NO_UNROLL for (index_t block = 0; block * reach < p->length; block += DEPTH) {
        // What lies past the end reaches only the lanes after it, which are not stored. So any vector does there.
        V(float) terms[DEPTH];
        UNROLL_ALWAYS for (int n = 0; n < DEPTH; ++n) {
            const index_t k = ((block + n) * p->split + member) * LANES, read = full || k < p->length ? k : 0;
            terms[n] = load_terms(x, p, from + read * x_stride, x_stride, lanes_from(p->length, read));
        }
        UNROLL_ALWAYS for (int n = 0; n < DEPTH; ++n) {
            const index_t k = ((block + n) * p->split + member) * LANES;
            LANES_OF(float) running = {terms[n]};
            float total = identity(kind);
            UNROLL_ALWAYS for (int lane = 0; lane < LANES; ++lane) {
                const float after = join(kind, total, running.lane[lane]);
                running.lane[lane] = p->exclusive ? total : after;
                total = after;
            }
            const float2 scanned = scan_items(totals, kind, total, p->split);
            const float before = join(kind, carry, scanned.x);
            carry = join(kind, carry, scanned.y);
            UNROLL_ALWAYS for (int lane = 0; lane < LANES; ++lane)
                running.lane[lane] = join(kind, before, running.lane[lane]);
            if (is_live && (full || k < p->length))
                store_lanes(dst, &p->dst, to + k * dst_stride, dst_stride, lanes_from(p->length, k), running.all);
        }
    }
}
