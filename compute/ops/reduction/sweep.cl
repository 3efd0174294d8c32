// For a CPU. A line is a row of the sweep. Some kinds pass over it twice, the second time in the cache.
//
// Build options: those of pieces.h
#include "../cl/passes.h"
#include "pieces.h"

// The first place in the job's piece where the pass meets `extreme`. A piece's places are exact as floats.
FUNCTION index_t place_of(float extreme, Source x, constant Params *p, const Job *job)
{
    constant Sweep *s = &p->sweep;
    const Pass earliest = {LARGEST};
    EACH_RUN(run, s) {
        const index_t origin = at2(&p->x, job->row, run);
        V(float) negated = -INFINITY;
        EACH_VECTOR(i, *job) {
            fetch_ahead(x, &p->x, s, job, origin, i, SECOND_HALF);
            const V(float) terms = as_terms(p, load_vector(x, &p->x, s, origin, i));
            const V(float) places = TO_V(float, (int)(job->begin - i) - lanes_past(s, i));
            const V(int) meets = extreme == extreme ? terms == extreme : terms != terms;
            negated = joined(&earliest, negated, meets ? places : ALL(-INFINITY));
        }
        const float found = -joined_lanes(&earliest, negated);
        if (found < job->end - job->begin)
            return run * s->width + job->begin + (index_t)found;
    }
    return p->length;
}

kernel void reduce_sweep(Source x, Target dst, WORKSPACES, constant Params *given)
{
    READ_PARAMS(p);
    constant Sweep *s = &p->sweep;
    const int kind = p->kind, extreme = kind == MIN || kind == ARGMIN ? LEAST : LARGEST;
    const int over = kind == PROD ? FACTORS : kind == L2 ? SQUARES : kind <= MEAN || kind == VARIANCE ? TERMS : extreme;
    const bool places = kind == ARGMAX || kind == ARGMIN;
    const Pass first = {over, places || kind >= LOGSUMEXP ? FIRST_HALF : BOTH_HALVES, 0.0f, !p->ignores_nan};
    Job job = own_job(s);
    EACH_ROW(job) {
        const float found = pass_over(first, x, &p->x, s, &job, 0), count = s->runs * (job.end - job.begin);
        float4 held = found;
        if (kind == VARIANCE) {
            const Pass squares = {SQUARES, SECOND_HALF, found / count};
            held = (Moments)(count, squares.centre, pass_over(squares, x, &p->x, s, &job, 0), 0.0f);
        } else if (kind == LOGSUMEXP) {
            const Pass exponentials = {EXPONENTIALS, SECOND_HALF, found};
            held.y = isfinite(found) ? pass_over(exponentials, x, &p->x, s, &job, 0) : 1.0f;
        }
        deliver(dst, parts, indices, p, job.row, 0, job.piece, held, places ? place_of(found, x, p, &job) : 0);
    }
}
