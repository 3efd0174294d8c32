// A reduction in three steps: a work item folds vectors lane by lane, lanes and items are joined, and one stores.
//
// Build options: those of ../cl/vectors.h, and
//   DEPTH  vectors that a work item loads before it takes any
#pragma once
#include "lines.h"

// Some elements of one line. `held` is Moments or Exponentials for the kinds that need them, and else has x alone.
typedef struct {
    float4 held;
    // Of the first extreme; the line's length if there is no element.
    long index;
    // As wide, so that a copy moves no undefined padding.
    long kind;
} Partial;

// A lane for each of several Partials. `turn` counts to the first extreme.
typedef struct {
    LANES_OF(float) first, second;
    LANES_OF(int) turn;
    index_t turns;
} Fold;

INLINE void take(Fold *folded, constant Params *p, V(float) terms)
{
    const V(float) first = folded->first.all;
    if (is_extreme(p->kind)) {
        const V(int) wins = !(terms <= first) & (first == first);
        folded->first.all = wins ? terms : first;
        folded->turn.all = wins ? (V(int))(int)folded->turns : folded->turn.all;
    } else if (p->kind == VARIANCE) {
        const V(float) distance = terms - first;
        folded->first.all += distance / (float)(folded->turns + 1);
        folded->second.all += distance * (terms - folded->first.all);
    } else if (p->kind == LOGSUMEXP) {
#if SWEEPS
        // As `join_exponentials`, in every lane.
        const V(int) wins = !(terms <= first) & (first == first);
        const V(float) ratio = terms == first ? ALL(1.0f) : decay(-magnitude(terms - first));
        folded->first.all = wins ? terms : first;
        folded->second.all = wins ? folded->second.all * ratio + 1.0f : folded->second.all + ratio;
#else
        const LANES_OF(float) term = {terms};
        UNROLL for (int lane = 0; lane < LANES; ++lane) {
            const Exponentials before = (Exponentials)(folded->first.lane[lane], folded->second.lane[lane]);
            const Exponentials joined = join_exponentials(before, (Exponentials)(term.lane[lane], 1.0f));
            folded->first.lane[lane] = joined.x;
            folded->second.lane[lane] = joined.y;
        }
#endif
    } else if (p->kind == PROD) {
        folded->first.all *= terms;
    } else {
        folded->first.all += p->kind == L2 ? terms * terms : terms;
    }
    ++folded->turns;
}

// Takes the places `begin`, `begin + step` and so on before `end`, of the line that starts at `origin`.
// Each vector has `count` elements, which lie `stride` apart.
FUNCTION void fold(Fold *result, Source x, constant Params *p, index_t origin, index_t begin, index_t step, index_t end,
                   index_t stride, index_t count)
{
    Fold folded = {{(V(float))identity(p->kind)}};
    index_t k = begin;
#if DEPTH > 1
    NO_UNROLL for (; k + (DEPTH - 1) * step < end; k += DEPTH * step) {
        V(float) terms[DEPTH];
        UNROLL_ALWAYS for (int n = 0; n < DEPTH; ++n)
            terms[n] = load_terms(x, p, origin + along(&p->x, ALONG, k + n * step), stride, count);
        UNROLL_ALWAYS for (int n = 0; n < DEPTH; ++n)
            take(&folded, p, terms[n]);
    }
#endif
    for (; k < end; k += step)
        take(&folded, p, load_terms(x, p, origin + along(&p->x, ALONG, k), stride, count));
    *result = folded;
}

// `begin` is the place in the line of this lane's first element.
INLINE Partial lane_of(const Fold *folded, constant Params *p, int lane, index_t begin, index_t step)
{
    const float first = folded->first.lane[lane], second = folded->second.lane[lane];
    const Moments moments = (Moments)((float)folded->turns, first, second, 0.0f);
    const Partial partial = {
        p->kind == VARIANCE ? moments : (float4)(first, second, 0.0f, 0.0f),
        folded->turns ? begin + folded->turn.lane[lane] * step : p->length,
        p->kind,
    };
    return partial;
}

INLINE Partial join_partials(Partial a, Partial b)
{
    Partial joined = a;
    if (is_extreme(a.kind)) {
        const float x = a.held.x, y = b.held.x;
        if (x == y || (x != x && y != y) ? b.index < a.index : y > x || y != y) {
            joined.held.x = y;
            joined.index = b.index;
        }
    } else if (a.kind == VARIANCE) {
        joined.held = join_moments(a.held, b.held);
    } else if (a.kind == LOGSUMEXP) {
        joined.held.xy = join_exponentials(a.held.xy, b.held.xy);
    } else {
        joined.held.x = a.kind == PROD ? a.held.x * b.held.x : a.held.x + b.held.x;
    }
    return joined;
}

GROUP_REDUCTION(group_partials, Partial, join_partials)

FUNCTION void finish(Target dst, constant Params *p, index_t at, float4 held, index_t index)
{
    switch (p->kind) {
    case ARGMAX:
    case ARGMIN:
        store_integer(dst, &p->dst, at, index);
        return;
    case MEAN:
        held.x /= (float)p->length;
        break;
    case MIN:
        held.x = -held.x;
        break;
    case L2:
        held.x = sqrt(held.x);
        break;
    case LOGSUMEXP:
        held.x += log(held.y);
        break;
    case VARIANCE:
        held.x = held.z / (float)p->length;
        break;
    }
    store(dst, &p->dst, at, held.x);
}
