// For a CPU. A work item passes over a row for its maximum, again for the sum, and then writes.
// A row of several pieces takes two launches, the first of which leaves each piece's maximum and sum in `parts`.
//
// Build options: those of ../cl/vectors.h, and
//   KEPT  vectors of local memory, where the exponentials of a row that fits wait to be written
#include "../cl/group.h"
#include "../cl/passes.h"
#include "params.h"

// `kept` has the row's exponentials, or is null.
INLINE void write(Source x, Target dst, constant Params *p, const Job *job, Exponentials all, local V(float) *kept)
{
    constant Sweep *s = &p->sweep;
    const index_t from = at1(&p->x, job->row), to = at1(&p->dst, job->row);
    const float scale = 1.0f / all.y;
    const V(float) log_sum = wide_log(all.y);
    EACH_VECTOR(i, *job) {
        fetch_ahead(x, &p->x, s, job, from, i, p->launch == WHOLE ? SECOND_HALF : BOTH_HALVES);
        if (kept) {
            store_vector(dst, &p->dst, s, to, i, kept[slot_of(job, i)] * scale);
        } else {
            const V(float) shifted = load_vector(x, &p->x, s, from, i) - all.x;
            store_vector(dst, &p->dst, s, to, i, p->logarithm ? shifted - log_sum : decay(shifted) * scale);
        }
    }
}

kernel void softmax_sweep(Source x, Target dst, global Exponentials *parts, constant Params *given)
{
    READ_PARAMS(p);
    local V(float) kept[KEPT];
    constant Sweep *s = &p->sweep;
    const index_t vectors = ceil_div(s->width, LANES);
    const bool keeps = p->launch == WHOLE && !p->logarithm && s->batch * vectors <= KEPT;
    const int fetches = p->launch == WHOLE ? FIRST_HALF : BOTH_HALVES;
    Job job = own_job(s);
    EACH_BATCH(first, s, job) {
        float most[MOST_BATCH], sum[MOST_BATCH];
        if (p->launch != WRITE) {
            // A NaN that the maximum passes over still reaches the sum.
            const Pass largest = {LARGEST, NO_PART};
            EACH_OF_BATCH(n, first, s, job)
                most[n] = pass_over(largest, x, &p->x, s, &job, 0);
            EACH_OF_BATCH(n, first, s, job) {
                const Pass exponentials = {EXPONENTIALS, fetches, shift_for(most[n])};
                sum[n] = pass_over(exponentials, x, &p->x, s, &job, keeps ? kept + n * vectors : 0);
            }
        }
        EACH_OF_BATCH(n, first, s, job) {
            Exponentials all = p->launch == WRITE ? NO_EXPONENTIALS : (Exponentials)(most[n], sum[n]);
            for (index_t piece = 0; p->launch == WRITE && piece < s->pieces; ++piece)
                all = join_exponentials(all, parts[job.row * s->pieces + piece]);
            if (p->launch == GATHER)
                parts[job.row * s->pieces + job.piece] = all;
            else
                write(x, dst, p, &job, all, keeps ? kept + n * vectors : 0);
        }
    }
    END_STREAMS(s->streams);
}
