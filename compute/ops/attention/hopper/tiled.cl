// Attention on Hopper's tensor cores. One work-group stays on each compute unit and does job after job. Its last warp
// has the copy engine fill a ring of stages with keys and values, and each warpgroup makes 64 rows from them.
//
// Build options: those of ../../cl/vectors.h, with one lane, and
//   TYPE        f16 or bf16
//   WARPGROUPS  that multiply
//   KEYS        in a stage: 64 or 128
//   STAGES      in the ring
//   DEPTH       d, rounded up to whole lines
//   WIDTH       the columns of a block of the result: 64 or 128
#include "jobs.h"
#include "parts.h"
#include "products.h"
#include "softmax.h"

#define PER_LINE (LINE / 2)
#define PARTS_OF_LINE (LINE / WGMMA_BYTES)
#define SUMS (WIDTH / 2)

// A stage's two halves are filled and emptied apart. Each has a map.
enum { K, VALUES, HALVES };

// Local memory: the queries, the stages, the drafts of the maps, and the barriers.
#define HALF_AT(stage, which) (2 * (TILE_M * DEPTH + (stage) * KEYS * (DEPTH + WIDTH) + (which) * KEYS * DEPTH))
#define DRAFT(which) (HALF_AT(STAGES, 0) + (which) * MAP_BYTES)
#define FILLED(stage, which) (DRAFT(HALVES) + 16 * (HALVES * (stage) + (which)))
#define EMPTIED(stage, which) (FILLED(stage, which) + 8)

INLINE void fill_half(uint memory, Turn turn, int which, global const uchar *maps, int column, int key, int matrix)
{
    const int length = which == K ? DEPTH : WIDTH;
    const uint to = memory + HALF_AT(turn.stage, which), filled = memory + FILLED(turn.stage, which);
    barrier_wait(memory + EMPTIED(turn.stage, which), turn.parity);
    barrier_announce(filled, 2 * KEYS * length);
    UNROLL_ALWAYS for (int c = 0; c < length; c += PER_LINE)
        load_box(to + 2 * KEYS * c, maps + which * MAP_BYTES, column + c, key, matrix, filled);
}

INLINE void fill_stages(constant Params *p, uint memory, global const uchar *maps)
{
    acquire_map(maps + K * MAP_BYTES);
    acquire_map(maps + VALUES * MAP_BYTES);
    Turn turn = {0, 1};
    for (uint index = first_job(p); index < job_count(p); index = next_job(p, index)) {
        const Job job = job_at(p, index);
        const int k = row_start(&p->k, job.batch, job.key_head, 0) / 8;
        const int v = row_start(&p->v, job.batch, job.key_head, 0) / 8;
        NO_UNROLL for (int key = job.begin; key < job.end; key += KEYS, turn = next_turn(turn, STAGES)) {
            fill_half(memory, turn, K, maps, 0, key, k);
            fill_half(memory, turn, VALUES, maps, job.first_column, key, v);
        }
    }
}

// Starts to copy a warp's rows, with zeros beyond the matrix. They need not be equally far apart, as a box's are.
INLINE void load_queries(Source q, constant Params *p, uint memory, int warp, uint index)
{
    if (index >= job_count(p))
        return;
    const Job job = job_at(p, index);
    UNROLL_ALWAYS for (int i = 0; i < WARP_ROWS; i += 4) {
        const int line = warp * WARP_ROWS + i + lane_id() / 8, first = lane_id() % 8 * 8;
        const Row row = row_at(p, job, line);
        UNROLL_ALWAYS for (int c = 0; c < DEPTH; c += PER_LINE) {
            const bool exists = row.query < p->queries && first + c < p->d;
            const index_t at = exists ? row_start(&p->q, job.batch, row.head, row.query) + first + c : 0;
            const uint to = memory + 2 * TILE_M * c + swizzled(line, 2 * first);
            COPY_ASYNC("cg", 16, to, &ELEMENT(const ushort, q, at), exists);
        }
    }
}

INLINE void await_queries(int warp)
{
    asm volatile("cp.async.wait_all;" ::: "memory");
    fence_async();
    asm volatile("bar.sync %0, %1;" ::"r"(1 + warp / 4), "n"(WARPGROUP) : "memory");
}

// Waits for the products that make `results` from a half of a stage, which may then be filled again.
INLINE void end_products(uint *results, int count, uint emptied)
{
    wgmma_commit();
    WGMMA_WAIT(0);
    wgmma_pin(results, count);
    if (lane_id() == 0)
        barrier_arrive(emptied);
}

INLINE void multiply_keys(uint *x, uint memory, int warp, Turn turn)
{
    // Defines them at no cost. The first product does not read them.
    UNROLL_ALWAYS for (int i = 0; i < SCORES; ++i)
        asm volatile("" : "=r"(x[i]));
    barrier_wait(memory + FILLED(turn.stage, K), turn.parity);
    wgmma_begin();
    UNROLL_ALWAYS for (int i = 0; i < DEPTH / 16; ++i) {
        const int box = i / PARTS_OF_LINE, part = i % PARTS_OF_LINE;
        const ulong a = wgmma_operand(memory + (box * TILE_M + warp / 4 * WGMMA_ROWS) * LINE, part, true, 0);
        const ulong b = wgmma_operand(memory + HALF_AT(turn.stage, K) + box * KEYS * LINE, part, true, 0);
        if (i == 0)
            JOIN(FIRST_PRODUCT_, KEYS)(x, a, b);
        else
            WGMMA_FLOATS(KEYS, TYPE, x, a, 0, b, 0);
    }
    end_products(x, SCORES, memory + EMPTIED(turn.stage, K));
}

INLINE void add_values(uint *sums, const uint *weights, const Running *rows, uint memory, Turn turn)
{
    uint pairs[SCORES / 2];
    UNROLL_ALWAYS for (int i = 0; i < SCORES; i += 2)
        pairs[i / 2] = pack_pair(TYPE_NAMED(TYPE), as_float(weights[i]), as_float(weights[i + 1]));
    UNROLL_ALWAYS for (int i = 0; i < SUMS; ++i)
        sums[i] = as_uint(as_float(sums[i]) * rows[ROW_OF(i)].rescale);
    wgmma_pin(sums, SUMS);
    wgmma_pin(pairs, SCORES / 2);
    barrier_wait(memory + FILLED(turn.stage, VALUES), turn.parity);
    wgmma_begin();
    UNROLL_ALWAYS for (int part = 0; part < KEYS / 16; ++part) {
        const ulong b = wgmma_operand(memory + HALF_AT(turn.stage, VALUES), part, false, KEYS * LINE);
        JOIN(HELD_PRODUCT_, WIDTH)(sums, pairs + 4 * part, b);
    }
    end_products(sums, SUMS, memory + EMPTIED(turn.stage, VALUES));
}

// A work item's sums of one row come in pairs, which are 8 columns and 4 sums apart.
#define FOR_PAIRS(c) UNROLL_ALWAYS for (int c = 0; c < WIDTH; c += 8) if (c < p->dv - job.first_column)

INLINE void store_record(global float *records, constant Params *p, Job job, Row row, const uint *sums, Running r)
{
    const int first = job.first_column + wgmma_column(0);
    global float *record = records + record_at(p, (job.batch * p->heads + row.head) * p->queries + row.query, job.part);
    FOR_PAIRS(c) *(global uint2 *)(record + FIRST_SUM + first + c) = (uint2)(sums[c / 2], sums[c / 2 + 1]);
    if (first == 0)
        record[MOST] = r.most, record[TOTAL] = r.total;
}

INLINE void store_result(Target dst, Target lse, constant Params *p, Job job, Row row, const uint *sums, Running r)
{
    const int first = job.first_column + wgmma_column(0);
    global uint *to = (global uint *)&ELEMENT(ushort, dst, row_start(&p->dst, job.batch, row.head, row.query) + first);
    const float share = normalized(p, 1.0f, r.total);
    FOR_PAIRS(c)
        to[c / 2] = pack_pair(TYPE_NAMED(TYPE), as_float(sums[c / 2]) * share, as_float(sums[c / 2 + 1]) * share);
    if (first == 0 && is_present(&p->lse))
        ELEMENT(float, lse, row_start(&p->lse, job.batch, row.head, row.query)) =
            log_of_weights(r.most * float_from(p->scale), r.total);
}

__attribute__((reqd_work_group_size((WARPS + 1) * WARP, 1, 1)))
kernel void attention_hopper_tiled(global uchar *all_maps, global float *records, ATTENTION_ARGUMENTS)
{
    READ_PARAMS(p);
    local uint4 room[(FILLED(STAGES, 0) + BOX_ALIGNMENT) / 16];
    const uint memory = first_box(room);
    global uchar *maps = all_maps + get_group_id(0) * HALVES * MAP_BYTES;
    const int warp = warp_id();

    if (warp < HALVES) {
        const ulong pitch = greater(2 * (warp == K ? p->k.axis[ROW].stride : p->v.axis[ROW].stride), 16);
        const Matrices matrices = {warp == K ? k : v, 2, warp == K ? p->d : p->dv, p->keys, KEYS, pitch};
        make_map(maps + warp * MAP_BYTES, memory + DRAFT(warp), matrices);
    } else if (warp == WARPS && lane_id() < STAGES * HALVES) {
        barrier_init(memory + FILLED(0, lane_id()), 1);
        barrier_init(memory + EMPTIED(0, lane_id()), WARPS);
        fence_async();
    }
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);

    if (warp == WARPS) {
        if (lane_id() == 0)
            fill_stages(p, memory, maps);
        return;
    }
    Turn turn = {0, 0};
    load_queries(q, p, memory, warp, first_job(p));
    for (uint index = first_job(p); index < job_count(p); index = next_job(p, index)) {
        const Job job = job_at(p, index);
        Running rows[2];
        uint sums[SUMS];
        FOR_BOTH(r) {
            const int i = row_at(p, job, warp * WARP_ROWS + wgmma_row(2 * r)).query;
            rows[r] = (Running){i + (int)p->earliest, min(i + (int)p->latest, (int)p->keys - 1), -INFINITY, 0.0f, 0.0f};
        }
        UNROLL_ALWAYS for (int i = 0; i < SUMS; ++i)
            sums[i] = 0;
        await_queries(warp);
        // One warpgroup's softmax runs beside the other's products.
        NO_UNROLL for (int key = job.begin; key < job.end; key += KEYS, turn = next_turn(turn, STAGES)) {
            uint x[SCORES];
            multiply_keys(x, memory, warp, turn);
            weigh(x, rows, key, float_from(p->scale) * M_LOG2E_F);
            add_values(sums, x, rows, memory, turn);
        }
        load_queries(q, p, memory, warp, next_job(p, index));
        FOR_BOTH(r) {
            const Row row = row_at(p, job, warp * WARP_ROWS + wgmma_row(2 * r));
            rows[r].total = whole_total(rows[r]);
            if (row.query >= p->queries)
                continue;
            if (p->parts > 1)
                store_record(records, p, job, row, sums + 2 * r, rows[r]);
            else
                store_result(dst, lse, p, job, row, sums + 2 * r, rows[r]);
        }
    }
}
