// For a CPU, where memory runs across the lines. A lane has one line, whose elements lie in the runs of the sweep.
//
// Build options: those of ../cl/vectors.h, and
//   KEPT  vectors of local memory, for those of a piece of a run
#include "scan.h"

kernel void scan_columns(Source x, Target dst, constant Params *given)
{
    READ_PARAMS(p);
    local V(float) carries[KEPT];
    constant Sweep *s = &p->sweep;
    Job job = own_job(s);
    EACH_ROW(job) {
        EACH_VECTOR(i, job)
            carries[slot_of(&job, i)] = identity(p->kind);
        EACH_RUN(run, s) {
            const index_t from = scan_origin(p, &p->x, job.row) + run * scan_stride(p, &p->x);
            const index_t to = scan_origin(p, &p->dst, job.row) + run * scan_stride(p, &p->dst);
            EACH_VECTOR(i, job) {
                fetch_ahead(x, &p->x, s, &job, from, i, BOTH_HALVES);
                const V(float) before = carries[slot_of(&job, i)];
                const V(float) after = join_lanes(p->kind, before, as_terms(p, load_vector(x, &p->x, s, from, i)));
                store_vector(dst, &p->dst, s, to, i, p->exclusive ? before : after);
                carries[slot_of(&job, i)] = after;
            }
        }
    }
    END_STREAMS(s->streams);
}
