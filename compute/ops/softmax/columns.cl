// For a CPU, where memory runs across the rows. A lane has one row, whose elements lie in the runs of the sweep.
// A work item passes three times over a piece of each run.
//
// Build options: those of ../cl/vectors.h, and
//   KEPT  vectors of local memory, for those of a piece
#include "../cl/sweep.h"
#include "params.h"

kernel void softmax_columns(Source x, Target dst, constant Params *given)
{
    READ_PARAMS(p);
    local V(float) most[KEPT], sum[KEPT];
    constant Sweep *s = &p->sweep;
    Job job = own_job(s);
    EACH_ROW(job) {
        EACH_VECTOR(i, job) {
            most[slot_of(&job, i)] = -INFINITY;
            sum[slot_of(&job, i)] = 0.0f;
        }
        // A NaN that the maximum passes over still reaches the sum.
        EACH_RUN(run, s) {
            const index_t from = at2(&p->x, job.row, run);
            EACH_VECTOR(i, job) {
                fetch_ahead(x, &p->x, s, &job, from, i, BOTH_HALVES);
                const V(float) logits = load_vector(x, &p->x, s, from, i), before = most[slot_of(&job, i)];
                most[slot_of(&job, i)] = logits > before ? logits : before;
            }
        }
        EACH_RUN(run, s) {
            const index_t from = at2(&p->x, job.row, run);
            EACH_VECTOR(i, job) {
                fetch_ahead(x, &p->x, s, &job, from, i, BOTH_HALVES);
                sum[slot_of(&job, i)] += decay(load_vector(x, &p->x, s, from, i) - most[slot_of(&job, i)]);
            }
        }
        // From here on, `sum` holds its logarithm or its reciprocal.
        EACH_VECTOR(i, job)
            sum[slot_of(&job, i)] = p->logarithm ? wide_log(sum[slot_of(&job, i)]) : 1.0f / sum[slot_of(&job, i)];
        EACH_RUN(run, s) {
            const index_t from = at2(&p->x, job.row, run), to = at2(&p->dst, job.row, run);
            EACH_VECTOR(i, job) {
                fetch_ahead(x, &p->x, s, &job, from, i, BOTH_HALVES);
                const V(float) shifted = load_vector(x, &p->x, s, from, i) - most[slot_of(&job, i)];
                const V(float) total = sum[slot_of(&job, i)];
                store_vector(dst, &p->dst, s, to, i, p->logarithm ? shifted - total : decay(shifted) * total);
            }
        }
    }
    END_STREAMS(s->streams);
}
