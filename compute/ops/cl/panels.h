// A matrix product on a CPU, where a work-group is one work item and makes a tile. It goes along k in steps. In each
// it packs the tile's rows of the left factor into local memory as floats, and then the right factor, a panel of
// columns at a time. A panel stays in the first cache while all rows pass it. planning/panels.py is the host's side.
//
// The kernel declares `Data` and `Params` before this header, and defines the five functions below after it.
//
// Build options: those of vectors.h, with 16 lanes, and
//   TILE_M, TILE_N  the most rows and columns of a tile: multiples of 48 and of 32
//   STEP            terms packed at once: a multiple of LANES, and at most 256
//   INTEGERS        1 for 8-bit factors. A step's sum is exact in a float, and the steps' sums are added as longs
#pragma once
#include "elements.h"

#if INTEGERS
#define TOTAL long
#define AS_TOTAL(sums) TO_V(long, TO_V(int, sums))
#else
#define TOTAL float
#define AS_TOTAL(sums) (sums)
#endif

enum { LEFT, RIGHT };
// The launch may hold several products, which `matrix` counts. `outer` is a row on the left, a column on the right.
#define PRODUCT const Data *data, constant Params *p, index_t matrix

// Whether a factor is read in vectors along k, or else along its outer axis.
INLINE bool runs_along_k(constant Params *p, int side);
// Such a vector. Lanes outside the factor must not be read, and reach no result.
INLINE V(float) terms_at(PRODUCT, int side, index_t outer, index_t k);
// A hint that such a vector is read soon. It may lie outside.
INLINE void prefetch_terms(PRODUCT, int side, index_t outer, index_t k);
// These store the results for LANES float sums of a row, and for one sum of either kind.
INLINE void finish_vector(PRODUCT, index_t m, index_t n, V(float) sums);
INLINE void finish_total(PRODUCT, index_t m, index_t n, TOTAL sum);

// The block of sums that stays in registers: 16 of AVX-512's 32, or 12 of AVX2's 16. The compiler's target decides,
// since PoCL may take a CPU for an older one than the device's properties describe.
#ifdef __AVX512F__
#define ROWS 8
#define VECTORS 2
#else
#define ROWS 6
#define VECTORS 1
#endif
#define PANEL (VECTORS * LANES)
// In vectors. The padding spreads the rows of a block over the sets of a cache.
#define ROW_PITCH (STEP / LANES + 1)

// `rows` is [m][k], `panel` is [k][n], and `totals` is [panel][m][n].
#define DECLARE_PACKED(rows, panel, totals)                         \
    local V(float) rows[TILE_M * ROW_PITCH], panel[STEP * VECTORS]; \
    local V(TOTAL) totals[TILE_M * TILE_N / LANES]

INLINE int total_at(int m, int n)
{
    return (n / PANEL * TILE_M + m) * VECTORS + n % PANEL / LANES;
}

#ifdef ON_POCL
#define SHUFFLE(x, y, lanes) __builtin_shufflevector(x, y, lanes)
#else
#define SHUFFLE(x, y, lanes) shuffle2(x, y, (uint16)(lanes))
#endif
#define FOUR(f, bit, j) f(bit, j), f(bit, j + 1), f(bit, j + 2), f(bit, j + 3)
#define SIXTEEN(f, bit) FOUR(f, bit, 0), FOUR(f, bit, 4), FOUR(f, bit, 8), FOUR(f, bit, 12)
#define LOWER(bit, j) ((j) & bit ? LANES + (j) - bit : (j))
#define UPPER(bit, j) ((j) & bit ? LANES + (j) : (j) + bit)
// Exchanges one bit of each element's lane with that of its vector.
#define EXCHANGE(x, bit)                                                  \
    UNROLL_ALWAYS for (int i = 0; i < LANES; ++i) {                       \
        if (!(i & bit)) {                                                 \
            const V(float) lower = x[i], upper = x[i | bit];              \
            x[i] = SHUFFLE(lower, upper, SIXTEEN(LOWER, bit));            \
            x[i | bit] = SHUFFLE(lower, upper, SIXTEEN(UPPER, bit));      \
        }                                                                 \
    }

INLINE void put_transposed(local V(float) *to, int pitch, const V(float) *square)
{
    V(float) x[LANES];
    UNROLL_ALWAYS for (int i = 0; i < LANES; ++i)
        x[i] = square[i];
    EXCHANGE(x, 1) EXCHANGE(x, 2) EXCHANGE(x, 4) EXCHANGE(x, 8)
    UNROLL_ALWAYS for (int i = 0; i < LANES; ++i)
        to[i * pitch] = x[i];
}

// Packs `count` terms of so many rows or columns. It reads whole vectors, and whole squares where it transposes.
INLINE void pack(local V(float) *to, PRODUCT, int side, index_t outer, int extent, index_t k, int count)
{
    const bool along_k = runs_along_k(p, side), transposes = along_k == (side == RIGHT);
    const int lines = along_k ? extent : count, length = along_k ? count : extent;
    const int pitch = side == LEFT ? ROW_PITCH : VECTORS, together = transposes ? LANES : 1;
    NO_UNROLL for (int first = 0; first < lines; first += together) {
        NO_UNROLL for (int place = 0; place < length; place += LANES) {
            V(float) square[LANES];
            NO_UNROLL for (int i = 0; i < together; ++i) {
                const int x = along_k ? first + i : place, y = along_k ? place : first + i;
                square[i] = terms_at(data, p, matrix, side, outer + x, k + y);
            }
            if (transposes)
                put_transposed(to + place * pitch + first / LANES, pitch, square);
            else
                to[first * pitch + place / LANES] = square[0];
        }
    }
}

// Part i of what `pack` will read for a whole step. Its lines are too short for a CPU to fetch them by itself.
INLINE void prefetch_part(PRODUCT, int side, index_t outer, int extent, index_t k, int i, int parts)
{
    const bool along_k = runs_along_k(p, side);
    const int lines = along_k ? extent : STEP, length = along_k ? STEP : extent, share = ceil_div(lines, parts);
    NO_UNROLL for (int line = i * share; line < lesser((i + 1) * share, lines); ++line)
        for (int place = 0; place < length; place += LANES)
            prefetch_terms(data, p, matrix, side, outer + (along_k ? line : place), k + (along_k ? place : line));
}

#define FOR_BLOCK(r, v) \
    UNROLL_ALWAYS for (int r = 0; r < ROWS; ++r) UNROLL_ALWAYS for (int v = 0; v < VECTORS; ++v)

INLINE void multiply_block(
    local V(TOTAL) *totals, local const V(float) *rows, local const V(float) *panel, int count, bool is_first)
{
    V(float) sums[ROWS][VECTORS];
    FOR_BLOCK(r, v) sums[r][v] = 0.0f;
    NO_UNROLL for (int k = 0; k < count; ++k)
        FOR_BLOCK(r, v) sums[r][v] += ((local const float *)(rows + r * ROW_PITCH))[k] * panel[k * VECTORS + v];
    if (is_first)
        FOR_BLOCK(r, v) totals[r * VECTORS + v] = AS_TOTAL(sums[r][v]);
    else
        FOR_BLOCK(r, v) totals[r * VECTORS + v] += AS_TOTAL(sums[r][v]);
}

// Where part i starts, of so many `parts` that differ by at most a `unit`.
INLINE index_t part_start(index_t extent, int unit, int parts, long i)
{
    return lesser(i * ceil_div(extent, unit) / parts * unit, extent);
}

// Each product is `all_m` by `depth` by `all_n`, and has `down` by `across` tiles.
INLINE void make_tile(local V(float) *rows, local V(float) *panel, local V(TOTAL) *totals, const Data *data,
                      constant Params *p, index_t all_m, index_t depth, index_t all_n, int down, int across)
{
    const index_t tile = get_group_id(0), y = tile % down, x = tile / down % across, matrix = tile / down / across;
    const index_t first_m = part_start(all_m, 8, down, y), first_n = part_start(all_n, 32, across, x);
    const int height = part_start(all_m, 8, down, y + 1) - first_m;
    const int width = part_start(all_n, 32, across, x + 1) - first_n;
    const int blocks = ceil_div(height, ROWS), all_blocks = blocks * ceil_div(width, PANEL);

    // An empty sum takes one step too, which clears the totals.
    NO_UNROLL for (index_t k = 0; k == 0 || k < depth; k += STEP) {
        const int count = lesser(depth - k, STEP);
        pack(rows, data, p, matrix, LEFT, first_m, blocks * ROWS, k, count);
        NO_UNROLL for (int n = 0; n < width; n += PANEL) {
            pack(panel, data, p, matrix, RIGHT, first_n + n, PANEL, k, count);
            const bool is_last = n + PANEL >= width;
            const index_t next_n = is_last ? first_n : first_n + n + PANEL, next_k = is_last ? k + STEP : k;
            NO_UNROLL for (int i = 0; i < blocks; ++i) {
                prefetch_part(data, p, matrix, RIGHT, next_n, PANEL, next_k, i, blocks);
                prefetch_part(data, p, matrix, LEFT, first_m, height, k + STEP, n / PANEL * blocks + i, all_blocks);
                multiply_block(totals + total_at(i * ROWS, n), rows + i * ROWS * ROW_PITCH, panel, count, k == 0);
            }
        }
    }

    NO_UNROLL for (int m = 0; m < height; ++m) {
        int n = 0;
#if !INTEGERS
        NO_UNROLL for (; n + LANES <= width; n += LANES)
            finish_vector(data, p, matrix, first_m + m, first_n + n, totals[total_at(m, n)]);
#endif
        NO_UNROLL for (; n < width; ++n) {
            local const TOTAL *lanes = (local const TOTAL *)(totals + total_at(m, n));
            finish_total(data, p, matrix, first_m + m, first_n + n, lanes[n % LANES]);
        }
    }
}
