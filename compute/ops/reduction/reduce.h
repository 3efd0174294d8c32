// A reduction in three steps: a work item folds vectors lane by lane, lanes and items are joined, and one stores.
//
// Build options: those of ../cl/vectors.h, and
//   DEPTH  turns of the fold to unroll
#pragma once
#include "lines.h"

// Some elements of one line. `held` is Moments or Exponentials for the kinds that need them, and else has x alone.
typedef struct {
    float4 held;
    // Of the first extreme; the line's length if there is no element.
    index_t index;
    int kind;
} Partial;

// A lane for each of several Partials. `turn` counts to the first extreme.
typedef struct {
    LANES_OF(float) first, second;
    LANES_OF(int) turn;
    index_t turns;
} Fold;

// Keeps several loads under way.
#if DEPTH > 1
#define PRAGMA(text) _Pragma(#text)
#define UNROLL_BY(count) PRAGMA(unroll count)
#define UNROLL_TURNS UNROLL_BY(DEPTH)
#else
#define UNROLL_TURNS
#endif

// Takes the places `begin`, `begin + step` and so on before `end`, of the line that starts at `origin`.
// Each vector has `count` elements, which lie `stride` apart.
FUNCTION void fold(Fold *result, Source x, constant Params *p, index_t origin, index_t begin, index_t step, index_t end,
                   index_t stride, index_t count)
{
    V(float) first = identity(p->kind), second = 0.0f;
    V(int) turn = 0;
    index_t turns = 0;
    UNROLL_TURNS for (index_t k = begin; k < end; k += step, ++turns) {
        const V(float) terms = load_terms(x, p, origin + along(&p->x, ALONG, k), stride, count);
        if (is_extreme(p->kind)) {
            const V(int) wins = (terms > first) | ((terms != terms) & (first == first));
            first = wins ? terms : first;
            turn = wins ? (V(int))(int)turns : turn;
        } else if (p->kind == VARIANCE) {
            const V(float) distance = terms - first;
            first += distance / (float)(turns + 1);
            second += distance * (terms - first);
        } else if (p->kind == LOGSUMEXP) {
            LANES_OF(float) most = {first}, sum = {second}, term = {terms};
            UNROLL for (int lane = 0; lane < LANES; ++lane) {
                const Exponentials joined = join_exponentials((Exponentials)(most.lane[lane], sum.lane[lane]),
                                                              (Exponentials)(term.lane[lane], 1.0f));
                most.lane[lane] = joined.x;
                sum.lane[lane] = joined.y;
            }
            first = most.all;
            second = sum.all;
        } else if (p->kind == PROD) {
            first *= terms;
        } else {
            first += p->kind == L2 ? terms * terms : terms;
        }
    }
    result->first.all = first;
    result->second.all = second;
    result->turn.all = turn;
    result->turns = turns;
}

// `begin` is the place in the line of this lane's first element.
INLINE Partial lane_of(const Fold *folded, constant Params *p, int lane, index_t begin, index_t step)
{
    const float first = folded->first.lane[lane], second = folded->second.lane[lane];
    const Partial partial = {
        p->kind == VARIANCE ? (Moments)((float)folded->turns, first, second, 0.0f) : (float4)(first, second, 0.0f, 0.0f),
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
        if (x == y || (x != x && y != y) ? b.index < a.index : y > x || y != y)
            joined = b;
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
