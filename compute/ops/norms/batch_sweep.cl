// For a CPU. A row is one run, along which the moments run too, or are constant.
//
// Build options: those of ../cl/vectors.h, and
//   KEPT  vectors of local memory, for the reciprocal roots of variances that every row shares
#include "sweep.h"

typedef struct {
    Tensors t;
    Tensor mean, variance;
    index_t eps;
    Sweep sweep;
} Params;

INLINE V(float) reciprocal_root(Source variance, constant Params *p, index_t row, index_t i)
{
    const V(float) square = load_vector(variance, &p->variance, &p->sweep, at1(&p->variance, row), i);
    return wide_rsqrt(square + float_from(p->eps));
}

kernel void batch_norm_sweep(
    Source x, Source weight, Source bias, Target dst, Source mean, Source variance, constant Params *given)
{
    READ_PARAMS(p);
    local V(float) kept[KEPT];
    constant Sweep *s = &p->sweep;
    const bool keeps = has_one_stride(&p->variance, 0) && p->variance.axis[0].stride == 0 && s->width <= KEPT * LANES;
    Job job = own_job(s);
    if (keeps)
        EACH_VECTOR(i, job)
            kept[slot_of(&job, i)] = reciprocal_root(variance, p, 0, i);
    EACH_ROW(job) {
        const Origins at = origins_of(&p->t, job.row, 0);
        const index_t means = at1(&p->mean, job.row);
        EACH_VECTOR(i, job) {
            fetch_ahead(x, &p->t.x, s, &job, at.x, i, BOTH_HALVES);
            const V(float) distance = load_vector(x, &p->t.x, s, at.x, i) - load_vector(mean, &p->mean, s, means, i);
            const V(float) scale = keeps ? kept[slot_of(&job, i)] : reciprocal_root(variance, p, job.row, i);
            finish_vector(weight, bias, dst, &p->t, s, &at, i, distance * scale);
        }
    }
    END_STREAMS(s->streams);
}
