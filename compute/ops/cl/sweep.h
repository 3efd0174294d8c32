// For the `cpu` tuning, where a work-group is one work item that goes through memory in order.
// planning/sweep.py is the host's side.
//
// A tensor's axis 0 counts rows, and axis 1 the runs of a row. Axis 2 goes along a run, with one stride.
// A run's last vector ends with it, and so may overlap the one before. Only a narrow run has a partial vector.
//
// Build options: those of vectors.h
#pragma once
#include "elementary.h"
#include "elements.h"
#include "streaming.h"

// A work item takes a `bunch` of rows, and one of the `pieces` of each run. A piece has `span` elements, in whole
// vectors, but the last has the rest, which is a vector at least. Elements that lie so far `ahead` are prefetched.
// passes.h takes rows a `batch` at a time. If it `streams`, aligned vectors are stored past the caches.
typedef struct {
    index_t rows, runs, width, bunch, batch, pieces, span, ahead, streams;
} Sweep;

// The rows from `row` to before `stop`, and the elements of each run from `begin` to before `end`.
typedef struct {
    index_t row, stop, piece, begin, end;
} Job;

INLINE Job own_job(constant Sweep *s)
{
    const index_t item = get_global_id(0), piece = item % s->pieces, row = item / s->pieces * s->bunch;
    const index_t begin = piece * s->span, end = piece == s->pieces - 1 ? s->width : begin + s->span;
    const Job job = {row, lesser(row + s->bunch, s->rows), piece, begin, end};
    return job;
}

#define EACH_ROW(job) NO_UNROLL for (; (job).row < (job).stop; ++(job).row)
#define EACH_RUN(run, s) NO_UNROLL for (index_t run = 0; run < (s)->runs; ++run)
// The vector has the elements from i on, which no earlier one had.
#define EACH_VECTOR(i, job) NO_UNROLL for (index_t i = (job).begin; i < (job).end; i += LANES)

// Counts the vectors of a piece.
INLINE index_t slot_of(const Job *job, index_t i)
{
    return (uindex_t)(i - job->begin) / LANES;
}

// Where the vector at i starts.
INLINE index_t start_of(constant Sweep *s, index_t i)
{
    return s->width % LANES ? lesser(i, greater(s->width - LANES, 0)) : i;
}

// The lanes of every vector.
INLINE index_t lanes_of(constant Sweep *s)
{
    return lesser(s->width, LANES);
}

// The place in its run of each lane of that vector, less i.
INLINE V(int) lanes_past(constant Sweep *s, index_t i)
{
    return LANE_IDS(LANES) + (int)(start_of(s, i) - i);
}

// x in the lanes that are new and inside the run, and `other` in the rest.
INLINE V(float) new_lanes(constant Sweep *s, index_t i, V(float) x, float other)
{
    const V(int) past = lanes_past(s, i);
    return past >= 0 && past < (int)lanes_of(s) ? x : ALL(other);
}

// `origin` is the start of the run.
INLINE V(float) load_vector(Source data, constant Tensor *t, constant Sweep *s, index_t origin, index_t i)
{
    return load_lanes(data, t, origin + start_of(s, i) * t->axis[2].stride, t->axis[2].stride, lanes_of(s));
}

INLINE int size_of_float(constant Tensor *t)
{
    return t->type == FLOAT32 ? 4 : 2;
}

INLINE size_t address_of(Source data, constant Tensor *t, index_t at)
{
    return (size_t)data + (long)at * size_of_float(t);
}

// Which part of a later piece a pass asks for. Two passes share one, so that memory is busy during both.
enum { NO_PART, FIRST_HALF, SECOND_HALF, BOTH_HALVES };

// Prefetches that `part`, as i goes through the piece. The address may lie outside the buffer.
INLINE void fetch_ahead(Source data, constant Tensor *t, constant Sweep *s, const Job *job, index_t origin, index_t i,
                        int part)
{
#ifdef ON_POCL
    const long half_step = (long)t->axis[2].stride * size_of_float(t) / 2;
    const long from = part == FIRST_HALF ? job->begin : job->end;
    const size_t later = address_of(data, t, origin) + (long)s->ahead * size_of_float(t);
    if (part != NO_PART)
        __builtin_prefetch((const void *)(later + (part == BOTH_HALVES ? 2L * i : from + i) * half_step));
#endif
}

INLINE void store_vector(Target data, constant Tensor *t, constant Sweep *s, index_t origin, index_t i, V(float) x)
{
    const index_t at = origin + start_of(s, i) * t->axis[2].stride;
#if CAN_STREAM
    if (s->streams && address_of(data, t, at) % (LANES * size_of_float(t)) == 0) {
        if (t->type == FLOAT32) {
            STREAM(float, x, &ELEMENT(float, data, at));
        } else {
            STREAM(ushort, t->type == FLOAT16 ? to_half(x) : to_bfloat(x), &ELEMENT(ushort, data, at));
        }
        return;
    }
#endif
    store_lanes(data, t, at, t->axis[2].stride, lanes_of(s), x);
}
