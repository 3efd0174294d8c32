// A few long lines are shared between groups. Each leaves its Partial in two workspaces, for a second launch to join.
//
// Build options: those of reduce.h, and
//   GROUP  work items in a group
#pragma once
#include "reduce.h"

#define WORKSPACES global float4 *parts, global long *indices

// The group's place among those of its piece. Pieces are counted last.
INLINE index_t own_group(constant Params *p, index_t groups, index_t *piece)
{
    *piece = p->pieces == 1 ? 0 : (index_t)get_group_id(0) / groups;
    return get_group_id(0) - *piece * groups;
}

INLINE void deliver(Target dst, WORKSPACES, constant Params *p, index_t outer, index_t inner, index_t piece,
                    float4 held, index_t index)
{
    if (p->pieces == 1) {
        finish(dst, p, at3(&p->dst, outer, 0, inner), held, index);
        return;
    }
    const index_t slot = (piece * p->outer + outer) * p->inner + inner;
    parts[slot] = held;
    if (is_extreme(p->kind))
        indices[slot] = index;
}

INLINE Partial part_at(WORKSPACES, constant Params *p, index_t slot)
{
    const Partial part = {parts[slot], is_extreme(p->kind) ? indices[slot] : 0, p->kind};
    return part;
}

// Here `split` work items share the pieces of a line.
kernel void reduce_pieces(Target dst, WORKSPACES, constant Params *given)
{
    READ_PARAMS(p);
    local Partial shared[GROUP];
    const int split = lesser(p->pieces, GROUP), member = get_local_id(0) & (split - 1);
    const index_t lines = p->outer * p->inner, line = (index_t)get_global_id(0) / split, read = lesser(line, lines - 1);
    Partial own = part_at(parts, indices, p, member * lines + read);
    for (index_t piece = member + split; piece < p->pieces; piece += split)
        own = join_partials(own, part_at(parts, indices, p, piece * lines + read));
    const Partial whole = group_partials(shared, own, split, 1);
    if (member == 0 && line < lines)
        finish(dst, p, at3(&p->dst, line / p->inner, 0, line % p->inner), whole.held, whole.index);
}
