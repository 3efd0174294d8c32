// One pass over a work item's piece of a row, which leaves the piece in the cache for the next.
//
// Build options: those of vectors.h
#pragma once
#include "sweep.h"

// Vectors that are joined apart, so that none waits for the one before.
#define WAYS 4

// A pass waits for the result of the one before. So short rows go in batches, and each pass takes a whole batch.
#define MOST_BATCH 16
#define EACH_BATCH(first, s, job) NO_UNROLL for (index_t first = (job).row; first < (job).stop; first += (s)->batch)
#define EACH_OF_BATCH(n, first, s, job) \
    NO_UNROLL for (int n = 0; n < (s)->batch && ((job).row = first + n) < (job).stop; ++n)

// What is joined. A maximum passes over a NaN, unless it is kept. The minimum is negated.
enum { TERMS, FACTORS, SQUARES, EXPONENTIALS, LARGEST, LEAST };

// Squares and exponentials are those of the elements less `centre`. `fetches` is a part of a later piece.
typedef struct {
    int over, fetches;
    float centre;
    bool keeps_nan;
} Pass;

INLINE float nothing(const Pass *pass)
{
    return pass->over == FACTORS ? 1.0f : pass->over >= LARGEST ? -INFINITY : 0.0f;
}

INLINE V(float) term_of(const Pass *pass, V(float) x)
{
    const V(float) distance = x - pass->centre;
    switch (pass->over) {
    case SQUARES:
        return distance * distance;
    case EXPONENTIALS:
        return decay(distance);
    case LEAST:
        return -x;
    default:
        return x;
    }
}

FUNCTION V(float) joined(const Pass *pass, V(float) before, V(float) term)
{
    if (pass->over < LARGEST)
        return pass->over == FACTORS ? before * term : before + term;
    const V(float) larger = term > before ? term : before;
    if (pass->keeps_nan)
        return term != term ? term : larger;
    return larger;
}

// Each step joins the lanes in pairs, twice as far apart as in the step before.
INLINE float joined_lanes(const Pass *pass, V(float) x)
{
    UNROLL_ALWAYS for (int apart = 1; apart < LANES; apart *= 2) {
        const LANES_OF(float) given = {x};
        LANES_OF(float) other;
        UNROLL_ALWAYS for (int lane = 0; lane < LANES; ++lane)
            other.lane[lane] = given.lane[lane ^ apart];
        x = joined(pass, x, other.all);
    }
    const LANES_OF(float) all = {x};
    return all.lane[0];
}

// If `kept` is not null, the term of the vector at i is left in it.
INLINE V(float) term_at(const Pass *pass, Source x, constant Tensor *t, constant Sweep *s, const Job *job,
                        index_t origin, index_t i, local V(float) *kept)
{
    fetch_ahead(x, t, s, job, origin, i, pass->fetches);
    const V(float) term = term_of(pass, load_vector(x, t, s, origin, i));
    if (kept)
        kept[slot_of(job, i)] = term;
    return term;
}

INLINE float pass_over(Pass pass, Source x, constant Tensor *t, constant Sweep *s, const Job *job, local V(float) *kept)
{
    V(float) ways[WAYS];
    UNROLL_ALWAYS for (int way = 0; way < WAYS; ++way)
        ways[way] = nothing(&pass);
    EACH_RUN(run, s) {
        const index_t origin = at2(t, job->row, run);
        index_t i = job->begin;
        NO_UNROLL for (; i + WAYS * LANES <= job->end; i += WAYS * LANES)
            UNROLL for (int way = 0; way < WAYS; ++way)
                ways[way] = joined(&pass, ways[way], term_at(&pass, x, t, s, job, origin, i + way * LANES, kept));
        UNROLL for (int way = 0; way < WAYS; ++way, i += LANES)
            if (i < job->end) {
                const V(float) term = term_at(&pass, x, t, s, job, origin, i, kept);
                ways[way] = joined(&pass, ways[way], new_lanes(s, i, term, nothing(&pass)));
            }
    }
    return joined_lanes(&pass, joined(&pass, joined(&pass, ways[0], ways[1]), joined(&pass, ways[2], ways[3])));
}
