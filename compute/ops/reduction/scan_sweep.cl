// For a CPU. A line is one run, and a vector of it is scanned in its register.
//
// Build options: those of ../cl/vectors.h
#include "scan.h"

// Each lane gets the one that comes so many `places` before it in the scan. The first lanes get the last.
INLINE V(float) rotated(constant Params *p, V(float) x, int places)
{
    const LANES_OF(float) given = {x};
    LANES_OF(float) down, up;
    UNROLL_ALWAYS for (int lane = 0; lane < LANES; ++lane) {
        down.lane[lane] = given.lane[(lane + places) % LANES];
        up.lane[lane] = given.lane[(lane + LANES - places) % LANES];
    }
    return p->reverse ? down.all : up.all;
}

kernel void scan_sweep(Source x, Target dst, constant Params *given)
{
    READ_PARAMS(p);
    constant Sweep *s = &p->sweep;
    const index_t x_stride = p->x.axis[INNER].stride, dst_stride = p->dst.axis[INNER].stride;
    const V(int) turn = p->reverse ? LANES - 1 - LANE_IDS(LANES) : LANE_IDS(LANES);
    Job job = own_job(s);
    EACH_ROW(job) {
        const index_t from = at1(&p->x, job.row), to = at1(&p->dst, job.row);
        V(float) carry = identity(p->kind);
        EACH_VECTOR(done, job) {
            // A reversed scan starts with the last vector, which may be partial.
            const index_t i = p->reverse ? (s->width - 1) / LANES * LANES - done : done;
            const index_t count = lanes_from(s->width, i);
            fetch_ahead(x, &p->x, s, &job, from, i, BOTH_HALVES);
            const V(float) terms = load_terms(x, p, from + i * x_stride, x_stride, count);
            V(float) running = first_lanes(count, terms, identity(p->kind));
            UNROLL_ALWAYS for (int places = 1; places < LANES; places *= 2)
                running = turn >= places ? join_lanes(p->kind, rotated(p, running, places), running) : running;
            V(float) result = join_lanes(p->kind, carry, running);
            if (p->exclusive)
                result = turn >= 1 ? rotated(p, result, 1) : carry;
            if (count >= LANES)
                store_vector(dst, &p->dst, s, to, i, result);
            else
                store_lanes(dst, &p->dst, to + i * dst_stride, dst_stride, count, result);
            const LANES_OF(float) totals = {running};
            carry = join_lanes(p->kind, carry, p->reverse ? totals.lane[0] : totals.lane[LANES - 1]);
        }
    }
    END_STREAMS(s->streams);
}
