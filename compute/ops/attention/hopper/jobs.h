// How tiled.cl shares out the work. The heads that read one key head make one matrix, in which each query has a row
// for each of them. A job is a tile of its rows, a block of the result's columns, and a part of the keys that they see.
#pragma once
#include "../../cl/wgmma.h"
#include "../scores.h"

typedef struct {
    int batch, key_head, first_row, first_column, part;
    // The steps, of KEYS each, start at `begin` and before `end`.
    int begin, end;
} Job;

typedef struct {
    int head, query;
} Row;

INLINE uint group_size(constant Params *p)
{
    return (uint)p->heads / (uint)p->key_heads;
}

INLINE uint row_count(constant Params *p)
{
    return group_size(p) * p->queries;
}

INLINE uint tile_count(constant Params *p)
{
    return (row_count(p) + TILE_M - 1) / TILE_M;
}

INLINE uint job_count(constant Params *p)
{
    return p->batches * p->key_heads * p->blocks * p->parts * tile_count(p);
}

// Long and short tiles of a causal matrix alternate. So a work-group that takes them in pairs gets an even share.
INLINE bool in_pairs(constant Params *p)
{
    return p->latest < p->keys - 1 && job_count(p) > get_num_groups(0);
}

INLINE uint first_job(constant Params *p)
{
    return get_group_id(0) << in_pairs(p);
}

INLINE uint next_job(constant Params *p, uint index)
{
    return !in_pairs(p) ? index + get_num_groups(0) : index % 2 ? index + 2 * get_num_groups(0) - 1 : index + 1;
}

// The jobs of one key head are neighbours, so those under way share its keys in the L2 cache.
INLINE Job job_at(constant Params *p, uint index)
{
    const uint tiles = tile_count(p), parts = p->parts, blocks = p->blocks, key_heads = p->key_heads;
    const uint part = index / tiles % parts, block = index / tiles / parts;
    // Every other matrix goes backwards, so that middle tiles, which an odd count leaves over, make a pair.
    const uint place = index / tiles % 2 ? tiles - 1 - index % tiles : index % tiles;
    const uint first_row = (place % 2 ? place / 2 : tiles - 1 - place / 2) * TILE_M;
    const int first = first_row / group_size(p), last = (min(first_row + TILE_M, row_count(p)) - 1) / group_size(p);
    const int begin = max(first + (int)p->earliest, 0), end = min(last + (int)p->latest + 1, (int)p->keys);
    const uint steps = (max(end - begin, 0) + KEYS - 1) / KEYS;
    return (Job){block / blocks / key_heads,
                 block / blocks % key_heads,
                 first_row,
                 block % blocks * WIDTH,
                 part,
                 begin + steps * part / parts * KEYS,
                 begin + steps * (part + 1) / parts * KEYS};
}

// Beyond the matrix, a query that does not exist.
INLINE Row row_at(constant Params *p, Job job, int row)
{
    const uint member = (job.first_row + row) % group_size(p);
    const int head = p->interleaved ? member * p->key_heads + job.key_head : job.key_head * group_size(p) + member;
    return (Row){head, (job.first_row + row) / group_size(p)};
}

// Each axis has one stride, since no layout is blocked.
INLINE index_t row_start(constant Tensor *t, int batch, int head, int row)
{
    return t->offset + batch * t->axis[0].stride + head * t->axis[1].stride + row * t->axis[ROW].stride;
}
