// What reductions and scans share. A line is the elements that are reduced or scanned together.
//
// Build options: those of ../cl/vectors.h, and
//   SWEEPS  1 in the programs for a CPU
#pragma once
#include "../cl/group.h"
#include "../cl/rowwise.h"
#if SWEEPS
#include "../cl/sweep.h"
#endif

// In the order of ReduceKind.
enum { SUM, MEAN, PROD, MAX, MIN, ARGMAX, ARGMIN, L2, LOGSUMEXP, VARIANCE };

// The axes of both tensors. INNER is the kept axis along which a vector lies, if any.
enum { OUTER, ALONG, INNER };

typedef struct {
    Tensor x, dst;
    index_t outer, length, inner;
    // The work items of a group that share a line, and the groups that do. Both are powers of two, except in a sweep.
    index_t split, pieces;
    index_t kind, ignores_nan, exclusive, reverse;
#if SWEEPS
    Sweep sweep;
#endif
} Params;

INLINE bool is_extreme(int kind)
{
    return kind >= MAX && kind <= ARGMIN;
}

// A minimum is worked out as the maximum of the negated elements.
INLINE float identity(int kind)
{
    return kind == PROD ? 1.0f : is_extreme(kind) || kind == LOGSUMEXP ? -INFINITY : 0.0f;
}

INLINE V(float) as_terms(constant Params *p, V(float) loaded)
{
    const V(float) terms = p->kind == MIN || p->kind == ARGMIN ? -loaded : loaded;
    if (p->ignores_nan)
        return terms == terms ? terms : (V(float))(-INFINITY);
    return terms;
}

INLINE V(float) load_terms(Source x, constant Params *p, index_t at, index_t stride, index_t count)
{
    return as_terms(p, load_lanes(x, &p->x, at, stride, count));
}
