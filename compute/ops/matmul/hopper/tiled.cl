// Hopper's tensor cores, for 16-bit floats and 8-bit integers. One work-group stays on each compute unit and makes
// tile after tile. Its last warp has the copy engine fill a ring of stages, which the warpgroups multiply.
//
// Build options: those of ../../cl/vectors.h, with one lane, and
//   WARPGROUPS, TILE_N  a tile has 64 rows for each warpgroup, by so many columns
//   STAGES              in the ring. Each holds 128 bytes of k
//   SLOTS               boxes of results that a warp may have on their way out
//   SIZE                the bytes of a factor's element
//   A_TYPE, B_TYPE      their names in PTX
//   A_ACROSS, B_ACROSS  1 if the factor's lines do not run along k
#include "../../cl/wgmma.h"
#include "../product.h"

#define STEP (LINE / SIZE)
#define SUMS (TILE_N / 2)
// Tiles are taken down bands of so many, so that those under way share their factors in the L2 cache.
#define BAND 16

// Local memory: the stages, the slots, the barriers, and the drafts of the maps.
#define STAGE_BYTES ((TILE_M + TILE_N) * LINE)
#define SLOT_BYTES (WARP_ROWS * LINE)
#define FIRST_SLOT (STAGES * STAGE_BYTES)
#define FIRST_DRAFT (FIRST_SLOT + WARPS * SLOTS * SLOT_BYTES)
#define FILLED(stage) (FIRST_DRAFT + MAPS * MAP_BYTES + 16 * (stage))
#define EMPTIED(stage) (FILLED(stage) + 8)

enum { A_MAP, B_MAP, DST_MAP, MAPS };

typedef struct {
    index_t batch;
    int m, n;
} Tile;

INLINE Tile tile_at(constant Params *p, uint index)
{
    const uint down = ceil_div(p->a.extent, TILE_M), across = ceil_div(p->b.extent, TILE_N);
    const uint place = index % (down * across), top = place / (BAND * across) * BAND;
    const uint height = min(down - top, (uint)BAND), rest = place - top * across;
    return (Tile){index / (down * across), (top + rest % height) * TILE_M, rest / height * TILE_N};
}

// The lines of a factor's box. Those that a short matrix lacks are left as they were, and reach no result.
INLINE int box_lines(constant Factor *f, bool across, int width)
{
    return across ? STEP : lesser(width, f->extent);
}

INLINE Matrices factor_matrices(Source data, constant Factor *f, bool across, int width, index_t k)
{
    const ulong pitch = greater(f->values.axis[across ? DEPTH : OUTER].stride * SIZE, 16);
    return (Matrices){data, SIZE, across ? f->extent : k, across ? k : f->extent, box_lines(f, across, width), pitch};
}

INLINE void load_factor(
    uint to, global const uchar *map, bool across, int width, int outer, int k, int matrix, uint arrived)
{
    if (across) {
        UNROLL_ALWAYS for (int i = 0; i < width; i += STEP)
            load_box(to + i * LINE, map, outer + i, k, matrix, arrived);
    } else {
        load_box(to, map, k, outer, matrix, arrived);
    }
}

INLINE void fill_stages(constant Params *p, uint memory, global const uchar *maps, uint tiles)
{
    const int a_lines = A_ACROSS ? TILE_M : box_lines(&p->a, false, TILE_M);
    const int b_lines = B_ACROSS ? TILE_N : box_lines(&p->b, false, TILE_N);
    acquire_map(maps + A_MAP * MAP_BYTES);
    acquire_map(maps + B_MAP * MAP_BYTES);
    Turn turn = {0, 1};
    for (uint index = get_group_id(0); index < tiles; index += get_num_groups(0)) {
        const Tile tile = tile_at(p, index);
        const int a = at1(&p->a.values, tile.batch) / (16 / SIZE), b = at1(&p->b.values, tile.batch) / (16 / SIZE);
        NO_UNROLL for (int k = 0; k < p->k; k += STEP, turn = next_turn(turn, STAGES)) {
            const uint stage = memory + turn.stage * STAGE_BYTES, filled = memory + FILLED(turn.stage);
            barrier_wait(memory + EMPTIED(turn.stage), turn.parity);
            barrier_announce(filled, (a_lines + b_lines) * LINE);
            load_factor(stage, maps + A_MAP * MAP_BYTES, A_ACROSS, TILE_M, tile.m, k, a, filled);
            load_factor(stage + TILE_M * LINE, maps + B_MAP * MAP_BYTES, B_ACROSS, TILE_N, tile.n, k, b, filled);
        }
    }
}

// One stage's products run while the next is awaited.
INLINE Turn multiply(uint *sums, constant Params *p, uint memory, int warp, Turn turn)
{
    wgmma_clear(sums, SUMS);
    uint last = 0;
    NO_UNROLL for (int k = 0; k < p->k; k += STEP, turn = next_turn(turn, STAGES)) {
        const uint stage = memory + turn.stage * STAGE_BYTES;
        barrier_wait(memory + FILLED(turn.stage), turn.parity);
        wgmma_begin();
        UNROLL_ALWAYS for (int part = 0; part < LINE / WGMMA_BYTES; ++part) {
            const ulong a = wgmma_operand(stage + warp / 4 * WGMMA_ROWS * LINE, part, !A_ACROSS, STEP * LINE);
            const ulong b = wgmma_operand(stage + TILE_M * LINE, part, !B_ACROSS, STEP * LINE);
#if SIZE == 1
            WGMMA_INTEGERS(TILE_N, sums, a, A_TYPE, b, B_TYPE);
#else
            WGMMA_FLOATS(TILE_N, A_TYPE, sums, a, A_ACROSS, b, B_ACROSS);
#endif
        }
        wgmma_commit();
        WGMMA_WAIT(1);
        if (k > 0 && lane_id() == 0)
            barrier_arrive(memory + EMPTIED(last));
        last = turn.stage;
    }
    WGMMA_WAIT(0);
    wgmma_pin(sums, SUMS);
    if (lane_id() == 0)
        barrier_arrive(memory + EMPTIED(last));
    return turn;
}

// Beyond the edge, that of some other sum.
INLINE float result_of(const Data *data, constant Params *p, Tile tile, int i, uint sum)
{
    const index_t m = tile.m + wgmma_row(i), n = tile.n + wgmma_column(i);
    return finished(data, p, tile.batch, p->a.extent % TILE_M ? lesser(m, p->a.extent - 1) : m,
                    p->b.extent % TILE_N ? lesser(n, p->b.extent - 1) : n, SIZE == 1 ? as_int(sum) : as_float(sum));
}

// A warp's rows leave through its slots, so that the engine writes them while the next tile is multiplied.
INLINE uint store_boxes(const Data *data, constant Params *p, Tile tile, const uint *sums, uint slots, uint slot,
                        global const uchar *map)
{
    constant Tensor *dst = &p->result.dst;
    const int size = p->boxed_size, matrix = at1(dst, tile.batch) / (16 / size);
    UNROLL_IF_FIXED for (int i = 0; i < SUMS; i += 2) {
        const int byte = i / 4 * 8 * size % LINE;
        if (byte == 0 && i % 4 == 0) {
            if (lane_id() == 0)
                WAIT_FOR_STORES(SLOTS - 1);
            warp_barrier();
        }
        const uint box = slots + slot * SLOT_BYTES, at = box + swizzled(wgmma_row(i), byte + wgmma_column(0) * size);
        const float x = result_of(data, p, tile, i, sums[i]), y = result_of(data, p, tile, i + 1, sums[i + 1]);
        if (size == 2) {
            store_local(at, pack_pair(dst->type, x, y));
        } else {
            const uint2 words = dst->type == INT32 ? (uint2)(sums[i], sums[i + 1]) : as_uint2((float2)(x, y));
            asm volatile("st.shared.v2.b32 [%0], {%1, %2};" ::"r"(at), "r"(words.x), "r"(words.y));
        }
        if ((byte + 8 * size == LINE && i % 4 == 2) || i + 2 == SUMS) {
            fence_async();
            warp_barrier();
            if (lane_id() == 0)
                store_box(box, map, tile.n + i / 4 * 8 - byte / size, tile.m, matrix);
            slot = (slot + 1) % SLOTS;
        }
    }
    return slot;
}

INLINE void store_each(const Data *data, constant Params *p, Tile tile, const uint *sums)
{
    UNROLL_IF_FIXED for (int i = 0; i < SUMS; ++i) {
        const index_t m = tile.m + wgmma_row(i), n = tile.n + wgmma_column(i);
        if (m >= p->a.extent || n >= p->b.extent)
            continue;
        if (SIZE == 1)
            finish_integer_sum(data, p, tile.batch, m, n, as_int(sums[i]));
        else
            finish_sum(data, p, tile.batch, m, n, as_float(sums[i]));
    }
}

__attribute__((reqd_work_group_size((WARPS + 1) * WARP, 1, 1)))
kernel void matmul_hopper_tiled(global uchar *all_maps, MATMUL_ARGUMENTS)
{
    READ_PARAMS(p);
    local uint4 room[(FILLED(STAGES) + BOX_ALIGNMENT) / 16];
    const Data data = MATMUL_DATA;
    const uint memory = first_box(room);
    // A call of ceil_div would hide that all work items make as many tiles, and then products would not overlap.
    const uint tiles = p->batches * ((p->a.extent + TILE_M - 1) / TILE_M) * ((p->b.extent + TILE_N - 1) / TILE_N);
    global uchar *maps = all_maps + get_group_id(0) * MAPS * MAP_BYTES;
    const int warp = warp_id();

    global uchar *map = maps + warp * MAP_BYTES;
    const uint draft = memory + FIRST_DRAFT + warp * MAP_BYTES;
    if (warp == A_MAP) {
        make_map(map, draft, factor_matrices(a, &p->a, A_ACROSS, TILE_M, p->k));
    } else if (warp == B_MAP) {
        make_map(map, draft, factor_matrices(b, &p->b, B_ACROSS, TILE_N, p->k));
    } else if (warp == DST_MAP && p->boxed_size) {
        const ulong pitch = greater(p->result.dst.axis[1].stride * p->boxed_size, 16);
        make_map(map, draft, (Matrices){dst, p->boxed_size, p->b.extent, p->a.extent, WARP_ROWS, pitch});
    } else if (warp == WARPS && lane_id() < STAGES) {
        barrier_init(memory + FILLED(lane_id()), 1);
        barrier_init(memory + EMPTIED(lane_id()), WARPS);
        fence_async();
    }
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);

    if (warp == WARPS) {
        if (lane_id() == 0)
            fill_stages(p, memory, maps, tiles);
        return;
    }
    if (p->boxed_size && lane_id() == 0)
        acquire_map(maps + DST_MAP * MAP_BYTES);
    Turn turn = {0, 0};
    uint slot = 0;
    for (uint index = get_group_id(0); index < tiles; index += get_num_groups(0)) {
        uint sums[SUMS], copy[SUMS];
        turn = multiply(sums, p, memory, warp, turn);
        // A generic build indexes the copy, so that the sums themselves can stay in registers.
        UNROLL_ALWAYS for (int i = 0; i < SUMS; ++i)
            copy[i] = sums[i];
        Tile tile = tile_at(p, index);
        tile.m += warp * WARP_ROWS;
        if (tile.m >= p->a.extent)
            continue;
        if (p->boxed_size) {
            const uint slots = memory + FIRST_SLOT + warp * SLOTS * SLOT_BYTES;
            slot = store_boxes(&data, p, tile, copy, slots, slot, maps + DST_MAP * MAP_BYTES);
        } else {
            store_each(&data, p, tile, copy);
        }
    }
    WAIT_FOR_STORES(0);
}
