// Tensor cores for few rows, or for integer weights, where reading `b` is the work. It goes straight from global
// memory into the 16 x 16 operand of mma.sync, and 8 rows of `a` are the other. The warps of a group share k.
// No warp reads ahead: the compiler would wait for all its loads at once. Many warps hide each other's waits instead.
//
// Codes less their zero point are exact in 16-bit floats. A step lies within one block, whose scale multiplies the
// step's sum. The order of k within a step is free, so it is whichever unpacks most cheaply.
//
// Build options: those of ../../cl/vectors.h, with one lane, and
//   TYPE     that of `a`, as PTX names it
//   BITS     of an element of `b`: 4, 8 or 16
//   ACROSS   1 if the lines of `b` do not run along k
//   PACKING  of 4-bit elements
//   RUN      terms of a step that a work item holds: a quarter of them. It is a multiple of 8
//   COLUMNS  that it holds. 8 work items side by side have those of the group
//   WARPS    of a group. A generic build may leave it out
#include "../../cl/ptx.h"
#include "../../cl/warp.h"
#include "../product.h"

#define ROWS 8
#ifndef WARPS
#define WARPS ((int)get_local_size(0) / WARP)
#endif
#define WIDTH (8 * COLUMNS)
#define STEP (4 * RUN)
#define PER_WORD (32 / BITS)
// A work item reads LINE_WORDS from each of so many LINES of `b`.
#define LINES (ACROSS ? RUN : COLUMNS)
#define LINE_WORDS ((ACROSS ? COLUMNS : RUN) / PER_WORD)

#define A_TYPE TYPE_NAMED(TYPE)
// A float whose last bit is worth 1, and the bits of a pair of them.
#define BASE (A_TYPE == FLOAT16 ? 1024.0f : 128.0f)
#define BASES (A_TYPE == FLOAT16 ? 0x64006400u : 0x43004300u)

// Four work items hold the same columns. Each reads the scales and zero points of so many.
#define OWN ((COLUMNS + 3) / 4)

typedef struct {
    uint b[LINES][LINE_WORDS], a[RUN / 2];
    float scale[OWN], zero[OWN];
} Step;

// A column's weights are code * unit + offset, where those two are pairs. Their sum is worth `scale` times itself.
typedef struct {
    uint unit, offset;
    float scale;
} Column;

#define LOAD_WORDS(hint, word, count, from)                                                                     \
    if (count == 1)                                                                                             \
        asm volatile("ld.global.nc" hint ".u32 %0, [%1];" : "=r"((word)[0]) : "l"(from));                       \
    else if (count == 2)                                                                                        \
        asm volatile("ld.global.nc" hint ".v2.u32 {%0, %1}, [%2];" : "=r"((word)[0]), "=r"((word)[1]) : "l"(from)); \
    else                                                                                                        \
        UNROLL_ALWAYS for (int w = 0; w < count; w += 4)                                                        \
            asm volatile("ld.global.nc" hint ".v4.u32 {%0, %1, %2, %3}, [%4];"                                  \
                         : "=r"((word)[w]), "=r"((word)[w + 1]), "=r"((word)[w + 2]), "=r"((word)[w + 3])       \
                         : "l"((global const uint *)(from) + w))

// Half `i % 2` of the first word and half `j % 2` of the second.
INLINE uint pair_of(uint first, int i, uint second, int j)
{
    return permute(first, second, 0x5410 + i % 2 * 0x22 + j % 2 * 0x2200);
}

INLINE uint multiply_add(uint x, uint y, uint z)
{
    asm("fma.rn." TEXT(TYPE) "x2 %0, %0, %1, %2;" : "+r"(x) : "r"(y), "r"(z));
    return x;
}

// (word & mask) ^ bits. The compiler would spend two instructions on two constants.
INLINE uint masked(uint word, uint mask, uint bits)
{
    asm("lop3.b32 %0, %0, %1, %2, 0x6A;" : "+r"(word) : "r"(mask), "r"(bits));
    return word;
}

INLINE uint twice(float x)
{
    return pack_pair(A_TYPE, x, x);
}

// The whole warp must make the call.
INLINE Column column_of(const Step *step, constant Factor *f, int c)
{
    const float scale = step->scale[c / 4], zero = step->zero[c / 4];
    // A step's sum of bfloat16 products could overflow before a small scale shrinks it. 2^-16 leaves it room, and
    // loses nothing: each product is still a multiple of the least float.
    const float unit = A_TYPE == BFLOAT16 && scale > -1.0f && scale < 1.0f ? 0x1p-16f : 1.0f;
    // What `unpack` has added to the code.
    const float added = BITS == 4 ? BASE + (f->values.type == INT4 ? 8 : 0) : f->values.type == UINT8 ? -128 : 0;
    const int owner = lane_id() / 4 * 4 + c % 4;
    return (Column){A_TYPE == FLOAT16 ? twice(1.0f) : word_of(owner, twice(unit)),
                    word_of(owner, twice(-(added + zero) * unit)),
                    as_float(word_of(owner, as_uint(unit < 1.0f ? scale * 0x1p16f : scale)))};
}

// The weights of element i of each half of a word.
INLINE uint unpack(uint word, int i, int type, Column column)
{
    if (BITS == 4) {
        // float16 has room for a byte, so its upper element needs no shift.
        const int up = A_TYPE == FLOAT16 ? i % 2 * 4 : 0, sign = type == INT4 ? 8 : 0;
        const uint x = masked(word >> (4 * i - up), 0x000F000F << up, BASES | sign * 0x00010001 << up);
        if (up)
            return multiply_add(x, twice(1.0f / 16), multiply_add(column.offset, column.unit, twice(BASE - BASE / 16)));
        return multiply_add(x, column.unit, column.offset);
    }
    word >>= i * BITS;
    if (BITS == 8) {
        // bfloat16 has room for seven bits, so the top one goes apart.
        const uint top = masked(word, 0x00800080, BASES | (type == UINT8 ? 0x00800080 : 0));
        const uint x = multiply_add(top, twice(-1.0f), masked(word, 0x007F007F, BASES));
        return multiply_add(x, column.unit, column.offset);
    }
    return word;
}

// The terms of a run go in pairs. These are the weights of one, for column c.
INLINE uint weights(const Step *step, int c, int pair, int type, Column column)
{
    const int each = PER_WORD / 2;
#if ACROSS
    const int word = c / PER_WORD, side = c / each;
    return unpack(pair_of(step->b[2 * pair][word], side, step->b[2 * pair + 1][word], side), c % each, type, column);
#else
    return unpack(step->b[c][pair / each], pair % each, type, column);
#endif
}

// Which term of `a` meets the element that is stored at that place in a run.
INLINE int term_at(int place)
{
    return PACKING == 2 ? place : place / 2 + place % 2 * RUN / 2;
}

INLINE uint activations(const Step *step, int pair)
{
    if (ACROSS || BITS == 16)
        return step->a[pair];
    const int each = PER_WORD / 2, place = pair / each * PER_WORD + pair % each;
    const int i = term_at(place), j = term_at(place + each);
    return pair_of(step->a[i / 2], i, step->a[j / 2], j);
}

INLINE void add_step(float *sums, const Step *step, constant Factor *f)
{
    const int type = f->values.type;
    UNROLL_ALWAYS for (int c = 0; c < COLUMNS; c += 2) {
        Column two[2] = {{0}};
        UNROLL_ALWAYS for (int i = 0; i < 2 && BITS < 16; ++i)
            two[i] = column_of(step, f, c + i);
        float d[4];
        UNROLL_ALWAYS for (int i = 0; i < 4; ++i)
            d[i] = BITS == 16 ? sums[2 * c + i] : 0.0f;
        UNROLL_ALWAYS for (int pair = 0; pair < RUN / 2; pair += 2)
            asm volatile("mma.sync.aligned.m16n8k16.row.col.f32." TEXT(TYPE) "." TEXT(TYPE) ".f32 "
                "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
                : "r"(weights(step, c, pair, type, two[0])), "r"(weights(step, c + 1, pair, type, two[1])),
                  "r"(weights(step, c, pair + 1, type, two[0])), "r"(weights(step, c + 1, pair + 1, type, two[1])),
                  "r"(activations(step, pair)), "r"(activations(step, pair + 1)));
        UNROLL_ALWAYS for (int i = 0; i < 4; ++i)
            sums[2 * c + i] = BITS == 16 ? d[i] : fma(d[i], two[i / 2].scale, sums[2 * c + i]);
    }
}

// Column c of those from n on. Beyond the edge, one that exists.
INLINE index_t column_at(constant Params *p, index_t n, int c)
{
    if (p->b.extent % WIDTH == 0)
        return n + c;
    return ACROSS ? lesser(n, p->b.extent - COLUMNS) + c : lesser(n + c, p->b.extent - 1);
}

// What a work item reads: a row of `a`, and of one matrix of `b` the columns from n on.
typedef struct {
    global const ushort *row;
    const FactorData *b;
    Origin origin;
    index_t n;
} Share;

// The work item's run of the step that starts at `k`.
INLINE void load_step(Step *step, constant Params *p, const Share *share, index_t k)
{
    constant Factor *f = &p->b;
    constant Axis *axis = f->values.axis;
    const index_t scales = share->origin.scale + along(&f->scale, DEPTH, k);
    const index_t zeros = share->origin.zero + along(&f->zero, DEPTH, k);
    k += lane_id() % 4 * RUN;
    const index_t first = column_at(p, share->n, 0);
    const uindex_t at = share->origin.values + first * axis[OUTER].stride + k * axis[DEPTH].stride;
    global const uchar *from = share->b->values + (BITS == 4 ? at / 2 : (size_t)at * (BITS / 8));
    UNROLL_ALWAYS for (int line = 0; line < LINES; ++line) {
        const index_t on = (ACROSS ? line : column_at(p, share->n, line) - first) * axis[ACROSS ? DEPTH : OUTER].stride;
        LOAD_WORDS(".L2::128B", step->b[line], LINE_WORDS, from + (long)on * BITS / 8);
    }
    if (PACKING == 2) {
        LOAD_WORDS("", step->a, RUN / 2, share->row + k);
    } else {
        global const ushort *low = share->row + (k & -PACKING) + (k & PACKING - 1) / 2;
        LOAD_WORDS("", step->a, RUN / 4, low);
        LOAD_WORDS("", step->a + RUN / 4, RUN / 4, low + PACKING / 2);
    }
    UNROLL_ALWAYS for (int i = 0; i < OWN && BITS < 16; ++i) {
        const index_t n = column_at(p, share->n, (4 * i + lane_id() % 4) % COLUMNS);
        step->scale[i] = float_from(f->values.scale);
        step->zero[i] = f->values.zero;
        if (is_present(&f->scale))
            step->scale[i] = load(share->b->scale, &f->scale, scales + n * f->scale.axis[OUTER].stride);
        if (is_present(&f->zero))
            step->zero[i] = load(share->b->zero, &f->zero, zeros + n * f->zero.axis[OUTER].stride);
    }
}

// `parts` has a float for each warp, row and column.
kernel void matmul_hopper_rows(local float *parts, MATMUL_ARGUMENTS)
{
    READ_PARAMS(p);
    const Data data = MATMUL_DATA;
    const index_t across = ceil_div(p->b.extent, WIDTH), down = ceil_div(p->a.extent, ROWS);
    const index_t tile = get_group_id(0), batch = tile / down / across;
    const index_t first_m = tile % down * ROWS, first_n = tile / down % across * WIDTH;
    const int warp = warp_id(), side = lane_id() / 4, quarter = lane_id() % 4;
    const index_t row = at2(&p->a.values, batch, lesser(first_m + side, p->a.extent - 1));
    const Share share = {(global const ushort *)a + row, &data.b, ORIGIN(p->b, batch), first_n + side * COLUMNS};

    float sums[2 * COLUMNS] = {0.0f};
    const int steps = p->k / STEP, count = steps / WARPS + (steps % WARPS && warp < steps % WARPS);
    NO_UNROLL for (int i = 0; i < count; ++i) {
        Step step;
        load_step(&step, p, &share, (i * WARPS + warp) * STEP);
        add_step(sums, &step, &p->b);
    }
    UNROLL_ALWAYS for (int i = 0; i < 2 * COLUMNS; ++i)
        parts[(warp * ROWS + 2 * quarter + i % 2) * WIDTH + side * COLUMNS + i / 2] = sums[i];
    barrier(CLK_LOCAL_MEM_FENCE);

    NO_UNROLL for (int output = get_local_id(0); output < ROWS * WIDTH; output += WARPS * WARP) {
        const int r = output / WIDTH, c = output % WIDTH;
        if (first_m + r >= p->a.extent || first_n + c >= p->b.extent)
            continue;
        float sum = 0.0f;
        for (int i = 0; i < WARPS; ++i)
            sum += parts[i * ROWS * WIDTH + output];
        finish_sum(&data, p, batch, first_m + r, first_n + c, sum);
    }
}
