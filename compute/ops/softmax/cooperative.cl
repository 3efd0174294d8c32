// Online softmax. A row's work items each keep a maximum and a sum over their blocks, and then join those.
//
// Build options: those of ../cl/blocks.h
#include "params.h"

// It passes over a NaN in `a`. See ON_POCL.
#ifdef ON_POCL
#define LARGER(a, b) ((a) > (b) ? (a) : (b))
#else
#define LARGER fmax
#endif

// Returns their sum. Softmax keeps the exponentials, and its logarithm the logits.
FUNCTION float exponentiate(V(float) *held, constant Params *p, float most)
{
    V(float) sum = 0.0f;
    UNROLL for (int n = 0; n < HELD; ++n) {
        const V(float) terms = exp(held[n] - shift_for(most));
        sum += terms;
        if (!p->logarithm)
            held[n] = terms;
    }
    return sum_of_lanes(sum);
}

FUNCTION Exponentials gather(V(float) *held, local V(float) *stash, Source x, constant Params *p, const Share *own)
{
    float most = -INFINITY, sum = 0.0f;
    EACH_BLOCK for (index_t block = 0; block < p->rows.blocks; ++block) {
        load_block(held, stash, x, &p->x, at1(&p->x, own->row), 0, &p->rows, own, block, false, -INFINITY);
        // A NaN that the maximum passes over still reaches the sum.
        LANES_OF(float) tops = {(V(float))most};
        UNROLL for (int n = 0; n < HELD; ++n)
            tops.all = LARGER(held[n], tops.all);
        const float before = most;
        UNROLL_ALWAYS for (int lane = 0; lane < LANES; ++lane)
            most = LARGER(tops.lane[lane], most);
        sum = (block ? sum * exp(before - shift_for(most)) : 0.0f) + exponentiate(held, p, most);
    }
    return (Exponentials)(most, sum);
}

// `base` is the maximum that the held exponentials are relative to.
FUNCTION void write(V(float) *held, local V(float) *stash, Source x, Target dst, constant Params *p, const Share *own,
                    float base, Exponentials all)
{
    const float scale = exp(base - all.x) / all.y, log_sum = log(all.y);
    EACH_BLOCK for (index_t turn = 0; turn < p->rows.blocks; ++turn) {
        const index_t block = block_at(&p->rows, turn);
        if (!is_held(&p->rows, turn)) {
            load_block(held, stash, x, &p->x, at1(&p->x, own->row), 0, &p->rows, own, block, true, -INFINITY);
            if (!p->logarithm)
                exponentiate(held, p, base);
        }
        UNROLL for (int n = 0; n < HELD; ++n) {
            const index_t i = place(&p->rows, own, block, n), count = lanes_from(p->rows.length, i);
            if (lanes_at(&p->rows, i))
                store_along(dst, &p->dst, at1(&p->dst, own->row), i, count,
                            p->logarithm ? held[n] - all.x - log_sum : held[n] * scale);
        }
    }
}

kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) void softmax_cooperative(
    Source x, Target dst, global Exponentials *parts, constant Params *given)
{
    READ_PARAMS(p);
    local float shared[GROUP];
    DECLARE_STASH(stash);
    const Share own = own_share(&p->rows);
    V(float) held[HELD];
    Exponentials part = NO_EXPONENTIALS;
    if (own.is_live && p->rows.launch != WRITE)
        part = gather(held, stash, x, p, &own);
    else if (own.is_live && own.member < p->rows.pieces)
        part = parts[own.member * p->rows.count + own.row];

    const float most = group_maximum(shared, part.x, p->rows.split, p->rows.step);
    const float sum = group_sum(shared, part.y * exp(part.x - shift_for(most)), p->rows.split, p->rows.step);

    if (own.is_live && p->rows.launch != GATHER)
        write(held, stash, x, dst, p, &own, p->rows.launch == WHOLE ? part.x : most, (Exponentials)(most, sum));
    else if (own.is_live && own.member == 0)
        parts[own.slot] = (Exponentials)(most, sum);
}
