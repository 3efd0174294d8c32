// A partition of work items shares one large window, and joins its parts in local memory.
// With `across_outputs`, neighbouring items take neighbouring outputs; otherwise neighbouring taps.
// An item that has a window to itself may take a bunch of vectors from each tap, to read in the order of memory.
//
// Windows that are too few to fill the device are cut into `pieces`, each with work-groups of its own.
// A second launch then has the results of so many pieces `to_join`, in place of the taps.
//
// Build options: those of accumulate.h, sum.h and the headers in ../cl, and
//   GROUP  work items in a group, a multiple of the partition
//   BUNCH  room for this many vectors
#include "scan.h"

#define FOR_BUNCH(grid, first, at)                     \
    UNROLL for (index_t v = 0; v < (grid).bunch; ++v) \
        if (place_vector(&at, &(grid), (first).column, (first).vector + v))

// Counts through the taps on data in window order. Those of a `flat` window lie as if in one long row.
FUNCTION Scan scan_nth(const Params *p, global const SRC *src, const Place *at, Taps z, Taps y, Taps x, uindex_t i)
{
    if (p->flat)
        return scan_tap(p, src, at, 0, 0, i, p->indexed);
    const index_t k = take_digit(&i, x.count);
    const index_t j = take_digit(&i, y.count);
    return scan_tap(p, src, at, z.position + i * p->z.dilation, y.position + j * p->y.dilation,
                    x.position + k * p->x.dilation, p->indexed);
}

kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) void pool_reduce(global uchar *workspace, POOLING_ARGUMENTS)
{
    local acc_t parts[GROUP];
    local long part_indices[GROUP];
    const Params p = PARAMS(given);
    const Output out = {dst, chain, &p.result, &p.grid};
    const int id = get_local_id(0), partitions = GROUP / p.partition;
    const int member = p.across_outputs ? id / partitions : id % p.partition;
    const int partition = p.across_outputs ? id % partitions : id / p.partition;
    uindex_t piece = get_group_id(0);
    const index_t item = take_digit(&piece, ceil_div(p.grid.items, partitions)) * partitions + partition;
    Place first;
    const bool active = place_item(&first, &p.grid, item);
    Place at = first;
    global Scan *results = (global Scan *)workspace;
    const index_t slot = item * p.grid.bunch, slots = p.grid.items * p.grid.bunch;

    const Taps z = taps_on_data(&p.z, at.z), y = taps_on_data(&p.y, at.y), x = taps_on_data(&p.x, at.x);
    const index_t taps = z.count * y.count * x.count;
    const index_t count = p.to_join ? p.to_join : taps, length = ceil_div(count, p.pieces);
    const index_t start = p.pieces > 1 ? piece * length : 0, stop = active ? lesser(start + length, count) : 0;
    Scan scans[BUNCH];
    UNROLL for (index_t v = 0; v < BUNCH; ++v)
        scans[v] = start_scan(&p);
    for (index_t i = start + member; i < stop; i += p.partition)
        FOR_BUNCH(p.grid, first, at) {
            const Scan next = p.to_join ? results[i * slots + slot + v] : scan_nth(&p, src, &at, z, y, x, i);
            scans[v] = join_scans(&p, scans[v], next, p.indexed);
        }

    for (int reach = p.partition / 2; reach > 0; reach /= 2) {
        if (member < 2 * reach) {
            parts[id] = scans[0].acc;
            part_indices[id] = scans[0].index;
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        if (member < reach) {
            const int partner = id + reach * (p.across_outputs ? partitions : 1);
            const Scan part = {part_indices[partner], parts[partner]};
            scans[0] = join_scans(&p, scans[0], part, p.indexed);
        }
    }

    if (active && member == 0)
        FOR_BUNCH(p.grid, first, at) {
            if (p.pieces > 1) {
                results[piece * slots + slot + v] = scans[v];
                continue;
            }
            finish_window(&p, &out, &at, outcome(&p, scans[v].acc, taps), counted_columns(&p, &at));
            if (p.indexed)
                store_indices(&p, indices, &at, scans[v].index);
        }
}
