// The `cpu` tuning of `rows`, for a `b` that runs along k. A work-group is one work item. It goes along k in steps,
// keeps a step of the rows as floats in local memory, and reads `b` straight from memory, a few columns at a time.
//
// Build options: those of ../cl/vectors.h, with 16 lanes, and
//   ROWS, WIDTH  rows and columns that a work-group makes. WIDTH is a multiple of 4
//   STEP         terms of a row that it keeps: a multiple of RUN
//   RUN          terms that are unrolled: a power of two from LANES on, so few that they share a scale
#include "product.h"

// As many as leave the sums in registers.
#ifdef __AVX512F__
#define COLUMNS (ROWS <= 4 ? 4 : 2)
#else
#define COLUMNS (ROWS <= 2 ? 2 : 1)
#endif

#define FOR_BLOCK(r, c) \
    UNROLL_ALWAYS for (int r = 0; r < ROWS; ++r) UNROLL_ALWAYS for (int c = 0; c < COLUMNS; ++c)

// What a run of a column's terms shares: its scale or its zero point, or `other` if the factor has no such operand.
INLINE float shared_by(Source data, constant Tensor *t, index_t batch, index_t n, index_t k, float other)
{
    return is_present(t) ? load(data, t, at3(t, batch, n, k)) : other;
}

// Adds to `totals` the products of the rows with the columns from n on, over the step from `first_k` on.
// The same terms from (next_n, next_k) on are read next.
INLINE void multiply_block(local V(float) *totals, local const V(float) *rows, const Data *data, constant Params *p,
                           index_t batch, index_t n, index_t first_k, index_t next_n, index_t next_k)
{
    constant Factor *f = &p->b;
    const int count = lesser(p->k - first_k, STEP);
    V(float) sums[ROWS][COLUMNS], y[COLUMNS];
    FOR_BLOCK(r, c) sums[r][c] = totals[c * ROWS + r];
    // Beyond the edge any terms will do, since they reach no result.
#define COLUMN(c) lesser(n + c, f->extent - 1)
    int k = 0;
    NO_UNROLL for (; k + RUN <= count; k += RUN) {
        const index_t run = (first_k + k) & -RUN, stride = f->values.axis[DEPTH].stride;
        float zero[COLUMNS], scale[COLUMNS];
        UNROLL for (int c = 0; c < COLUMNS; ++c) {
            zero[c] = shared_by(data->b.zero, &f->zero, batch, COLUMN(c), run, 0.0f);
            scale[c] = shared_by(data->b.scale, &f->scale, batch, COLUMN(c), run, float_from(f->values.scale));
        }
        UNROLL for (int i = 0; i < RUN; i += LANES) {
            UNROLL for (int c = 0; c < COLUMNS; ++c) {
                if (i * bits_of_term(f) % 512 == 0)
                    prefetch_term(&data->b, f, batch, next_n + c, next_k + k + i);
                const index_t at = at3(&f->values, batch, COLUMN(c), run + i);
                y[c] = (load_lanes(data->b.values, &f->values, at, stride, LANES) - zero[c]) * scale[c];
            }
            FOR_BLOCK(r, c) sums[r][c] += rows[(k / LANES + i / LANES) * ROWS + r] * y[c];
        }
    }
    const Origin origin = ORIGIN(*f, batch);
    NO_UNROLL for (; k < count; k += LANES) {
        UNROLL for (int c = 0; c < COLUMNS; ++c)
            y[c] = load_terms(&data->b, f, &origin, n + c, first_k + k, p->k);
        FOR_BLOCK(r, c) sums[r][c] += rows[k / LANES * ROWS + r] * y[c];
    }
    FOR_BLOCK(r, c) totals[c * ROWS + r] = sums[r][c];
}

kernel void matmul_dots(MATMUL_ARGUMENTS)
{
    READ_PARAMS(p);
    // These are [k][m] and [n][m]. The lanes of a total are joined at the end.
    local V(float) rows[STEP / LANES * ROWS], totals[WIDTH * ROWS];
    const Data data = MATMUL_DATA;
    const index_t across = ceil_div(p->b.extent, WIDTH), down = ceil_div(p->a.extent, ROWS);
    const index_t tile = get_group_id(0), batch = tile / across / down;
    const index_t first_m = tile / across % down * ROWS, first_n = tile % across * WIDTH;
    const int height = lesser(p->a.extent - first_m, ROWS), width = lesser(p->b.extent - first_n, WIDTH);
    constant Tensor *left = &p->a.values;

    NO_UNROLL for (int i = 0; i < WIDTH * ROWS; ++i)
        totals[i] = 0.0f;
    NO_UNROLL for (index_t first_k = 0; first_k < p->k; first_k += STEP) {
        NO_UNROLL for (int r = 0; r < ROWS; ++r) {
            NO_UNROLL for (index_t k = first_k; k < lesser(first_k + STEP, p->k); k += LANES) {
                const index_t at = at3(left, batch, first_m + r, k), count = r < height ? p->k - k : 0;
                rows[(k - first_k) / LANES * ROWS + r] = load_lanes(a, left, at, left->axis[DEPTH].stride, count);
            }
        }
        NO_UNROLL for (int n = 0; n < width; n += COLUMNS) {
            const bool is_last = n + COLUMNS >= width;
            const index_t next_n = is_last ? first_n : first_n + n + COLUMNS, next_k = first_k + is_last * STEP;
            multiply_block(totals + n * ROWS, rows, &data, p, batch, first_n + n, first_k, next_n, next_k);
        }
    }
    NO_UNROLL for (int r = 0; r < height; ++r) {
        NO_UNROLL for (int n = 0; n < width; ++n) {
            float sum = 0.0f;
            for (int lane = 0; lane < LANES; ++lane)
                sum += ((local const float *)(totals + n * ROWS + r))[lane];
            finish_sum(&data, p, batch, first_m + r, first_n + n, sum);
        }
    }
}
