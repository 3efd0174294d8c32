// For a CPU. A row is one run.
//
// Build options: those of functions.h
#include "functions.h"

kernel void elementwise_sweep(SOURCES, Target dst, constant Params *given)
{
    READ_PARAMS(p);
    constant Sweep *s = &p->sweep;
    Job job = own_job(s);
    EACH_ROW(job) {
        const index_t a_row = at1(&p->a, job.row), dst_row = at1(&p->dst, job.row);
#if BINARY
        const index_t b_row = at1(&p->b, job.row);
#endif
        EACH_VECTOR(i, job) {
            fetch_ahead(a, &p->a, s, &job, a_row, i, BOTH_HALVES);
            const V(float) x = load_vector(a, &p->a, s, a_row, i);
#if BINARY
            fetch_ahead(b, &p->b, s, &job, b_row, i, BOTH_HALVES);
            const V(float) result = binary(p, x, load_vector(b, &p->b, s, b_row, i));
#else
            const V(float) result = unary(p, x);
#endif
            store_vector(dst, &p->dst, s, dst_row, i, result);
        }
    }
    END_STREAMS(s->streams);
}
