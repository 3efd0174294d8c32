// For a CPU. A work item passes over a row for its mean, again for the squares about that, and then writes.
// A row of several pieces takes two launches, the first of which leaves each piece's moments in `parts`.
//
// Build options: those of ../cl/vectors.h
#include "../cl/group.h"
#include "../cl/passes.h"
#include "sweep.h"

typedef struct {
    Tensors t;
    index_t centred, eps, launch;
    Sweep sweep;
} Params;

INLINE void write(Source x, Source weight, Source bias, Target dst, constant Params *p, const Job *job, Moments all)
{
    constant Sweep *s = &p->sweep;
    const float scale = rsqrt(all.z / all.x + float_from(p->eps)), mean = p->centred ? all.y : 0.0f;
    EACH_RUN(run, s) {
        const Origins at = origins_of(&p->t, job->row, run);
        EACH_VECTOR(i, *job) {
            fetch_ahead(x, &p->t.x, s, job, at.x, i, p->launch == WHOLE ? SECOND_HALF : BOTH_HALVES);
            finish_vector(weight, bias, dst, &p->t, s, &at, i, (load_vector(x, &p->t.x, s, at.x, i) - mean) * scale);
        }
    }
}

kernel void norm_sweep(Source x, Source weight, Source bias, Target dst, global Moments *parts, constant Params *given)
{
    READ_PARAMS(p);
    constant Sweep *s = &p->sweep;
    const int fetches = p->launch == WHOLE ? FIRST_HALF : BOTH_HALVES;
    Job job = own_job(s);
    const float count = s->runs * (job.end - job.begin);
    EACH_BATCH(first, s, job) {
        float mean[MOST_BATCH], squares[MOST_BATCH];
        if (p->launch != WRITE) {
            const Pass terms = {TERMS, NO_PART};
            EACH_OF_BATCH(n, first, s, job)
                mean[n] = p->centred ? pass_over(terms, x, &p->t.x, s, &job, 0) / count : 0.0f;
            EACH_OF_BATCH(n, first, s, job) {
                const Pass distances = {SQUARES, fetches, p->centred ? mean[n] : 0.0f};
                squares[n] = pass_over(distances, x, &p->t.x, s, &job, 0);
            }
        }
        EACH_OF_BATCH(n, first, s, job) {
            Moments all = p->launch == WRITE ? NO_MOMENTS : (Moments)(count, mean[n], squares[n], 0.0f);
            for (index_t piece = 0; p->launch == WRITE && piece < s->pieces; ++piece)
                all = join_moments(all, parts[job.row * s->pieces + piece]);
            if (p->launch == GATHER)
                parts[job.row * s->pieces + job.piece] = all;
            else
                write(x, weight, bias, dst, p, &job, all);
        }
    }
    END_STREAMS(s->streams);
}
