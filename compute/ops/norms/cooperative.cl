// A work item finds the mean of the block that it holds, and then the squared distances from that.
// Blocks, work items and pieces are joined by their counts, means and squares.
//
// Build options: those of ../cl/blocks.h
#include "params.h"

INLINE void load_values(V(float) *held, local V(float) *stash, Source x, constant Params *p, const Share *own,
                        index_t block, bool again)
{
    const index_t origin = at1(&p->t.x, own->row / p->groups), first = own->row % p->groups * p->rows.length;
    load_block(held, stash, x, &p->t.x, origin, first, &p->rows, own, block, again, 0.0f);
}

FUNCTION Moments gather(V(float) *held, local V(float) *stash, Source x, constant Params *p, const Share *own)
{
    Moments part = NO_MOMENTS;
    EACH_BLOCK for (index_t block = 0; block < p->rows.blocks; ++block) {
        load_values(held, stash, x, p, own, block, false);
        V(float) sum = 0.0f, squares = 0.0f;
        int count = 0;
        UNROLL for (int n = 0; n < HELD; ++n) {
            sum += held[n];
            count += lesser(lanes_at(&p->rows, place(&p->rows, own, block, n)), LANES);
        }
        const float mean = p->centred && count ? sum_of_lanes(sum) / count : 0.0f;
        UNROLL for (int n = 0; n < HELD; ++n) {
            const index_t inside = lanes_at(&p->rows, place(&p->rows, own, block, n));
            const V(float) distance = first_lanes(inside, held[n] - mean, 0.0f);
            squares += distance * distance;
        }
        part = join_moments(part, (Moments)((float)count, mean, sum_of_lanes(squares), 0.0f));
    }
    return part;
}

FUNCTION void write(V(float) *held, local V(float) *stash, Source x, Source weight, Source bias, Target dst,
                    constant Params *p, const Share *own, float mean, float scale)
{
    const index_t outer = own->row / p->groups, first = own->row % p->groups * p->rows.length;
    EACH_BLOCK for (index_t turn = 0; turn < p->rows.blocks; ++turn) {
        const index_t block = block_at(&p->rows, turn);
        if (!is_held(&p->rows, turn))
            load_values(held, stash, x, p, own, block, true);
        UNROLL for (int n = 0; n < HELD; ++n) {
            const index_t i = place(&p->rows, own, block, n), count = lanes_from(p->rows.length, i);
            if (lanes_at(&p->rows, i))
                finish(weight, bias, dst, &p->t, outer, first + i, count, (held[n] - mean) * scale);
        }
    }
}

kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) void norm_cooperative(
    Source x, Source weight, Source bias, Target dst, global Moments *parts, constant Params *given)
{
    READ_PARAMS(p);
    local float shared[GROUP];
    DECLARE_STASH(stash);
    constant Rows *rows = &p->rows;
    const Share own = own_share(rows);
    V(float) held[HELD];
    Moments part = NO_MOMENTS;
    if (own.is_live && rows->launch != WRITE)
        part = gather(held, stash, x, p, &own);
    else if (own.is_live && own.member < rows->pieces)
        part = parts[own.member * rows->count + own.row];

    const index_t span = rows->blocks * HELD * rows->split * LANES;
    const float count = rows->launch == GATHER ? lesser(rows->length - own.piece * span, span) : rows->length;
    const float sum = group_sum(shared, part.x * part.y, p->centred ? rows->split : 1, rows->step);
    const float mean = p->centred ? sum / count : 0.0f, distance = p->centred ? part.y - mean : 0.0f;
    const float squares = group_sum(shared, part.z + part.x * distance * distance, rows->split, rows->step);

    if (own.is_live && rows->launch != GATHER)
        write(held, stash, x, weight, bias, dst, p, &own, mean, rsqrt(squares / count + float_from(p->eps)));
    else if (own.is_live && own.member == 0)
        parts[own.slot] = (Moments)(count, mean, squares, 0.0f);
}
