// The implicit matrix product on Hopper's tensor cores, for 16-bit floats in one group. A work-group makes a tile of
// the pixels of all images by filters. Its items copy windows and weights into a ring of stages, some steps ahead of
// the products. The terms run tap by tap, and within a tap along the channels, in both operands.
//
// Build options: those of ../cl/vectors.h, with 8 lanes, and
//   TYPE                that of the operands, as PTX names it
//   WARPGROUPS, TILE_N  a tile has 64 pixels for each warpgroup, by so many filters
//   STAGES, AHEAD       the ring has so many steps of 64 terms, and the copies lead by so many
//   PENDING             1 if a step's products run on into the next step, and else 0
//   PIECE               the channels that one copy takes from the source: 4 or 8
#include "../cl/wgmma.h"
#include "conv.h"

#define GROUP (WARPGROUPS * WARPGROUP)
#define STEP (LINE / 2)
#define SUMS (TILE_N / 2)
#define STAGE_BYTES ((TILE_M + TILE_N) * LINE)

// A work item copies the same piece of lines that lie so far apart.
#define PIXELS_APART (GROUP * PIECE / STEP)
#define FILTERS_APART (GROUP * LANES / STEP)
#define PIXELS (TILE_M / PIXELS_APART)

// The first tap of a window, which may lie in the padding.
typedef struct {
    index_t at;
    int z, y, x;
} Corner;

// The compiler cannot tell that `o` is 0 on an axis with one output.
INLINE int first_input(constant Params *p, int axis, index_t o)
{
    constant Geometry *g = &p->axis[axis];
    return (g->outputs == 1 ? 0 : o) * g->stride - g->begin;
}

// Beyond the last pixel, that of the last.
FUNCTION Corner corner_of(constant Params *p, uint column)
{
    column = min(column, (uint)(p->batch * p->result.plane - 1));
    const uint pixel = column % (uint)p->result.plane;
    const Place o = OUTPUT_PLACE(p, pixel);
    const int z = first_input(p, 0, o.z), y = first_input(p, 1, o.y), x = first_input(p, 2, o.x);
    return (Corner){at1(&p->src, column / (uint)p->result.plane) + in_image(&p->src, z, y, x), z, y, x};
}

// Without padding, a fixed build tests nothing.
INLINE bool is_inside(constant Params *p, int axis, int i)
{
    constant Geometry *g = &p->axis[axis];
    const bool is_padded = g->begin || (g->outputs - 1) * g->stride + (g->window - 1) * g->dilation >= g->size;
    return !is_padded || (uint)i < (uint)g->size;
}

INLINE void copy_windows(uint stage, Source src, constant Params *p, const Corner *corners, uint step)
{
    const uint id = get_local_id(0), place = id % (STEP / PIECE) * PIECE, k = step * STEP + place;
    const uint tap = k / (uint)p->group_channels;
    const int channel = k % (uint)p->group_channels;
    const Place j = TAP_PLACE(p, tap);
    const int z = j.z * p->axis[0].dilation, y = j.y * p->axis[1].dilation, x = j.x * p->axis[2].dilation;
    global const ushort *from = &ELEMENT(const ushort, src, in_image(&p->src, z, y, x) + channel);
    const uint to = stage + swizzled(id / (STEP / PIECE), 2 * place);
    UNROLL_ALWAYS for (int i = 0; i < PIXELS; ++i) {
        const Corner c = corners[i];
        const bool wanted =
            (tap < p->taps) & is_inside(p, 0, c.z + z) & is_inside(p, 1, c.y + y) & is_inside(p, 2, c.x + x);
        if (PIECE == 4)
            COPY_ASYNC("ca", 8, to + i * PIXELS_APART * LINE, from + c.at, wanted);
        else
            COPY_ASYNC("cg", 16, to + i * PIXELS_APART * LINE, from + c.at, wanted);
    }
}

// Each 32 filters are shuffled, so that a work item's sums are those of 8 neighbours.
INLINE uint filter_of(uint line)
{
    return (line & ~30u) | (line & 6) << 2 | (line & 24) >> 2;
}

INLINE bool is_filter(constant Params *p, uint filter)
{
    return p->group_filters % TILE_N == 0 || filter < p->group_filters;
}

INLINE void copy_weights(uint tile, Source w, constant Params *p, uint first, uint step)
{
    const uint id = get_local_id(0), place = id % (STEP / LANES) * LANES, k = step * STEP + place;
    const uint to = tile + swizzled(id / (STEP / LANES), 2 * place), depth = p->taps * p->group_channels;
    UNROLL_ALWAYS for (int i = 0; i < TILE_N; i += FILTERS_APART) {
        const uint line = i + id / (STEP / LANES), filter = first + filter_of(line);
        const bool wanted = (depth % STEP == 0 || k < depth) && is_filter(p, filter);
        if (i + FILTERS_APART <= TILE_N || line < TILE_N)
            COPY_ASYNC("cg", 16, to + i * LINE, &ELEMENT(const ushort, w, at1(&p->w, filter)) + k, wanted);
    }
}

INLINE void finish_tile(const Data *data, constant Params *p, uint first_m, uint first_n, const uint *sums)
{
    // A generic build indexes the copy, so that the sums themselves can stay in registers.
    uint copy[SUMS];
    UNROLL_ALWAYS for (int i = 0; i < SUMS; ++i)
        copy[i] = sums[i];
    UNROLL_IF_FIXED for (int row = 0; row < 4; row += 2) {
        const uint column = first_m + wgmma_row(row), plane = p->result.plane;
        if (column >= p->batch * plane)
            return;
        const uint pixel = column % plane;
        const Place o = OUTPUT_PLACE(p, pixel);
        UNROLL_IF_FIXED for (int i = 0; i < SUMS; i += 2 * LANES) {
            const uint filter = first_n + filter_of(wgmma_column(i));
            LANES_OF(float) x;
            UNROLL_ALWAYS for (int lane = 0; lane < LANES; ++lane)
                x.lane[lane] = as_float(copy[i + row + lane / 2 * 4 + lane % 2]);
            if (is_filter(p, filter))
                finish_lanes(data, p, column / plane, filter, o, x.all);
        }
    }
}

__attribute__((reqd_work_group_size(GROUP, 1, 1)))
kernel void conv_hopper(CONV_ARGUMENTS)
{
    READ_PARAMS(p);
    local uint4 room[(STAGES * STAGE_BYTES + BOX_ALIGNMENT) / 16];
    const Data data = CONV_DATA;
    const uint memory = first_box(room), warp = warp_id();
    const uint across = (p->group_filters + TILE_N - 1) / TILE_N;
    const uint steps = (p->taps * p->group_channels + STEP - 1) / STEP;
    // Neighbouring tiles read the same windows.
    const uint first_m = (uint)get_group_id(0) / across * TILE_M, first_n = (uint)get_group_id(0) % across * TILE_N;
    Corner corners[PIXELS];
    UNROLL_ALWAYS for (int i = 0; i < PIXELS; ++i)
        corners[i] = corner_of(p, first_m + (uint)get_local_id(0) / (STEP / PIECE) + i * PIXELS_APART);

#define COPY_STEP(step)                                                       \
    if ((step) < steps) {                                                     \
        const uint to = memory + (step) % STAGES * STAGE_BYTES;               \
        copy_windows(to, src, p, corners, step);                              \
        copy_weights(to + TILE_M * LINE, w, p, first_n, step);                \
    }                                                                         \
    commit_copies()

    UNROLL_IF_FIXED for (uint step = 0; step < AHEAD; ++step) {
        COPY_STEP(step);
    }
    uint sums[SUMS];
    wgmma_clear(sums, SUMS);
    NO_UNROLL for (uint step = 0; step < steps; ++step) {
        const uint stage = memory + step % STAGES * STAGE_BYTES;
        WAIT_FOR_COPIES(AHEAD - 1);
        fence_async();
        barrier(CLK_LOCAL_MEM_FENCE);
        wgmma_begin();
        UNROLL_ALWAYS for (int part = 0; part < LINE / WGMMA_BYTES; ++part) {
            const ulong a = wgmma_operand(stage + warp / 4 * WGMMA_ROWS * LINE, part, true, 0);
            const ulong b = wgmma_operand(stage + TILE_M * LINE, part, true, 0);
            WGMMA_FLOATS(TILE_N, TYPE, sums, a, 0, b, 0);
        }
        wgmma_commit();
        COPY_STEP(step + AHEAD);
        WGMMA_WAIT(PENDING);
    }
    WGMMA_WAIT(0);
    wgmma_pin(sums, SUMS);
    finish_tile(&data, p, first_m + warp * WARP_ROWS, first_n, sums);
}
