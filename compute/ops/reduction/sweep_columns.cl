// For a CPU, where memory runs across the lines. A lane has one line, whose elements lie in the runs of the sweep.
// A row of the sweep is one of the `p->pieces` of those lines.
//
// Build options: those of pieces.h, and
//   KEPT  folds in local memory, for the vectors of a piece of a run
#include "pieces.h"

kernel void reduce_sweep_columns(Source x, Target dst, WORKSPACES, constant Params *given)
{
    READ_PARAMS(p);
    local Fold folds[KEPT];
    constant Sweep *s = &p->sweep;
    Job job = own_job(s);
    EACH_ROW(job) {
        const index_t outer = job.row / p->pieces, piece = job.row % p->pieces;
        const index_t begin = piece * s->runs, turns = lesser(s->runs, p->length - begin);
        const Fold empty = {{ALL(identity(p->kind))}};
        EACH_VECTOR(i, job)
            folds[slot_of(&job, i)] = empty;
        NO_UNROLL for (index_t turn = 0; turn < turns; ++turn) {
            const index_t origin = at2(&p->x, outer, begin + turn);
            EACH_VECTOR(i, job) {
                fetch_ahead(x, &p->x, s, &job, origin, i, BOTH_HALVES);
                local Fold *kept = &folds[slot_of(&job, i)];
                Fold folded = {{kept->first.all}, {kept->second.all}, {kept->turn.all}, turn};
                take(&folded, p, as_terms(p, load_vector(x, &p->x, s, origin, i)));
                kept->first.all = folded.first.all;
                kept->second.all = folded.second.all;
                kept->turn.all = folded.turn.all;
            }
        }
        EACH_VECTOR(i, job) {
            Fold folded = folds[slot_of(&job, i)];
            folded.turns = turns;
            for (int lane = 0; lane < lanes_of(s); ++lane) {
                const Partial whole = lane_of(&folded, p, lane, begin, 1);
                deliver(dst, parts, indices, p, outer, start_of(s, i) + lane, piece, whole.held, whole.index);
            }
        }
    }
}
