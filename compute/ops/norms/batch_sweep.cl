// For a CPU. A row is one run, along which the moments run too, or are constant.
//
// Build options: those of ../cl/vectors.h
#include "sweep.h"

typedef struct {
    Tensors t;
    Tensor mean, variance;
    index_t eps;
    Sweep sweep;
} Params;

kernel void batch_norm_sweep(
    Source x, Source weight, Source bias, Target dst, Source mean, Source variance, constant Params *given)
{
    READ_PARAMS(p);
    constant Sweep *s = &p->sweep;
    Job job = own_job(s);
    EACH_ROW(job) {
        const Origins at = origins_of(&p->t, job.row, 0);
        const index_t means = at1(&p->mean, job.row), variances = at1(&p->variance, job.row);
        EACH_VECTOR(i, job) {
            fetch_ahead(x, &p->t.x, s, &job, at.x, i, BOTH_HALVES);
            const V(float) distance = load_vector(x, &p->t.x, s, at.x, i) - load_vector(mean, &p->mean, s, means, i);
            const V(float) square = load_vector(variance, &p->variance, s, variances, i) + float_from(p->eps);
            finish_vector(weight, bias, dst, &p->t, s, &at, i, distance * (1.0f / CALL(sqrt, square)));
        }
    }
    END_STREAMS(s->streams);
}
