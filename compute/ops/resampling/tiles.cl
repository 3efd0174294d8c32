// Nearest, and linear between two neighbours an axis. A work item takes a tile of output rows, in vectors
// of channels or of columns, and keeps the input rows that the next output needs too.
//
// Build options: those of the headers in ../cl, and
//   SELECTS        1 for nearest, 0 for linear
//   MOST_SHUFFLED  the bytes that `parts` vectors hold at most
#include "../cl/tile_order.h"
#include "position.h"

#if ALONG_ROW
#define COLUMNS LANES
#else
#define COLUMNS 1
#endif

// For each lane, the offsets in a row of the two neighbours, and their weights.
typedef struct {
    index_t left[COLUMNS], right[COLUMNS];
    V(float) left_weight, right_weight;
} Columns;

FUNCTION float weight_before(const Axis *axis, Position position)
{
    return (float)(axis->unit - position.rest) / axis->unit;
}

FUNCTION float weight_after(const Axis *axis, Position position)
{
    return (float)position.rest / axis->unit;
}

FUNCTION void locate_columns(Columns *columns, const Params *p, index_t column)
{
    float left_weights[COLUMNS], right_weights[COLUMNS];
    UNROLL for (int lane = 0; lane < COLUMNS; ++lane) {
        uindex_t pixel = column * COLUMNS + lane;
        const index_t channel = take_digit(&pixel, p->grid.pixel);
        const Position x = p->grid.pixel > 1 ? locate(&p->x, pixel) : locate_in_run(&p->x, column, COLUMNS, lane);
        columns->left[lane] = input_at(&p->x, x, 0) * p->src.x + channel;
        columns->right[lane] = input_at(&p->x, x, 1) * p->src.x + channel;
        left_weights[lane] = weight_before(&p->x, x);
        right_weights[lane] = weight_after(&p->x, x);
    }
    columns->left_weight = LOAD(private, COLUMNS, float, left_weights);
    columns->right_weight = LOAD(private, COLUMNS, float, right_weights);
}

// Without AVX-512, x86 shuffles wide lanes more slowly than it loads them one by one.
#if ALONG_ROW && SWEEPS && (SRC_SIZE < 4 || defined(__AVX512F__))
#ifdef ON_POCL
#define SHUFFLE __builtin_shufflevector
#else
#define SHUFFLE shuffle
#endif

// Picks the lanes out of `parts` whole vectors of the row, from the first lane's pixel on.
FUNCTION lanes_t fetch_near(const Params *p, global const SRC *row, const index_t *offsets)
{
    const index_t length = (p->x.size - 1) * p->src.x + p->grid.pixel;
    const index_t start = lesser(offsets[0] - (uindex_t)offsets[0] % p->src.x, length - p->parts * LANES);
    const S(UNSIGNED) picks = TO_S(UNSIGNED, LOAD(private, LANES, INDEX, offsets) - start);
    lanes_t lanes = SHUFFLE(load_lanes(row + start, false), picks);
    UNROLL_ALWAYS for (int skip = LANES; skip < MOST_SHUFFLED / SRC_SIZE; skip += LANES)
        if (skip < p->parts * LANES)
            lanes = picks >= (UNSIGNED)skip ? SHUFFLE(load_lanes(row + start + skip, false), picks) : lanes;
    return lanes;
}
#endif

FUNCTION lanes_t fetch(const Params *p, global const SRC *row, const index_t *offsets)
{
#if ALONG_ROW
#ifdef SHUFFLE
    if (p->parts)
        return fetch_near(p, row, offsets);
#endif
    SRC lanes[LANES];
    UNROLL for (int lane = 0; lane < LANES; ++lane)
        lanes[lane] = row[offsets[lane]];
    return LOAD(private, LANES, SRC, lanes);
#else
    return load_lanes(row + offsets[0], p->aligned);
#endif
}

#if SELECTS
typedef lanes_t row_t;

FUNCTION row_t input_row(const Params *p, global const SRC *src, const Place *at, const Columns *columns, index_t y)
{
    const index_t z = input_at(&p->z, locate(&p->z, at->z), 0);
    return fetch(p, src + offset_of(&p->src, at->n, at->c, z, y, 0), columns->left);
}
#else
typedef V(float) row_t;

// 8-bit codes cannot overflow a difference, which several outputs then share.
FUNCTION row_t blend(row_t before, row_t after, row_t weight_before, row_t weight_after)
{
#if SRC_SIZE == 1
    return before + weight_after * (after - before);
#else
    return weight_before * before + weight_after * after;
#endif
}

// An axis whose unit is 1 has only whole positions, and nothing to blend.
FUNCTION row_t blend_across(const Params *p, global const SRC *row, const Columns *columns)
{
    const row_t left = value_of(fetch(p, row, columns->left), p->result.src_zero);
    if (p->x.unit == 1)
        return left;
    const row_t right = value_of(fetch(p, row, columns->right), p->result.src_zero);
    return blend(left, right, columns->left_weight, columns->right_weight);
}

FUNCTION row_t input_row(const Params *p, global const SRC *src, const Place *at, const Columns *columns, index_t y)
{
    const Position z = locate(&p->z, at->z);
    global const SRC *rows = src + offset_of(&p->src, at->n, at->c, 0, y, 0);
    const row_t front = blend_across(p, rows + input_at(&p->z, z, 0) * p->src.z, columns);
    if (p->z.unit == 1)
        return front;
    const row_t back = blend_across(p, rows + input_at(&p->z, z, 1) * p->src.z, columns);
    return blend(front, back, weight_before(&p->z, z), weight_after(&p->z, z));
}
#endif

typedef struct {
    row_t upper, lower;
} Rows;

kernel void resample_tiles(RESAMPLING_ARGUMENTS)
{
    CARRIED Rows kept[CARRIERS];
    const Params p = PARAMS(given);
    const Output out = {dst, chain, &p.result, &p.grid};
    Place first;
    if (!place_item(&first, &p.grid, work_item()))
        return;

    // Columns are dear to locate, but a sweep of channels has too many to hold.
    Columns located[ALONG_ROW ? CARRIERS : 1];
    if (ALONG_ROW || !SWEEPS)
        FOR_COLUMNS(&p.grid, &first) locate_columns(located + nth, &p, first.column + nth);

    Place at = first;
    const bool blends_rows = !SELECTS && p.y.unit != 1, carries = SLOTS || !SWEEPS;
    index_t held = -2;
    UNROLL_TILE for (index_t t = 0; t < p.grid.tile; ++t, ++at.y) {
        if (past_last_row(&p.grid, &at, t))
            break;
        const Position y = locate_in_run(&p.y, at.tile, p.grid.tile, t);
        FOR_COLUMNS(&p.grid, &first) {
            Columns *columns = located + (ALONG_ROW ? nth : 0);
            if (!ALONG_ROW && SWEEPS)
                locate_columns(columns, &p, first.column + nth);
            FOR_VECTORS(&p.grid, &first, &at) {
                CARRIED Rows *rows = kept + SLOT;
                if (y.ahead != held || !carries) {
                    if (blends_rows && y.ahead == held + 1 && carries)
                        rows->upper = rows->lower;
                    else
                        rows->upper = input_row(&p, src, &at, columns, input_at(&p.y, y, 0));
                    if (blends_rows)
                        rows->lower = input_row(&p, src, &at, columns, input_at(&p.y, y, 1));
                }
#if SELECTS
                finish_selected(&out, &at, rows->upper, 0, 0);
#else
                const row_t before = weight_before(&p.y, y), after = weight_after(&p.y, y);
                finish_value(&out, &at, blends_rows ? blend(rows->upper, rows->lower, before, after) : rows->upper);
#endif
            }
        }
        held = y.ahead;
    }
    END_STREAMS(STREAMS(&out));
}
