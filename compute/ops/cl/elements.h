// Loads and stores of every format but float64. The format is an argument, which a fixed build folds away.
// `at` counts elements from the start of the buffer. 4-bit elements can be loaded, but not stored.
#pragma once
#include "tensors.h"

typedef global const uchar *restrict Source;
typedef global uchar *restrict Target;

#define LANES_OF(type) union { V(type) all; type lane[LANES]; }
#define ELEMENT(type, data, at) ((global type *)(data))[at]

// The conversions of types.h take vectors.
INLINE float half_value(ushort bits)
{
    const LANES_OF(float) x = {from_half((V(ushort))bits)};
    return x.lane[0];
}

INLINE float nearest_whole(float x, bool ties_away)
{
    const LANES_OF(float) rounded = {round_ties((V(float))x, ties_away)};
    return rounded.lane[0];
}

// The byte that holds a 4-bit element. `packing` is a power of two.
INLINE index_t nibble_byte(index_t at, index_t packing)
{
    return ((at & -packing) >> 1) + (at & (packing / 2 - 1));
}

// The code of an integer or a bool.
FUNCTION long load_integer(Source data, constant Tensor *t, index_t at)
{
    switch (t->type) {
    case INT8:
        return ELEMENT(const char, data, at);
    case INT16:
        return ELEMENT(const short, data, at);
    case INT32:
        return ELEMENT(const int, data, at);
    case INT64:
        return ELEMENT(const long, data, at);
    case INT4:
    case UINT4: {
        const int nibble = data[nibble_byte(at, t->packing)] >> (at & t->packing / 2 ? 4 : 0) & 15;
        return t->type == INT4 ? (nibble ^ 8) - 8 : nibble;
    }
    default:
        return data[at];
    }
}

// A float, or a code less the tensor's zero point. The tensor's scale is not applied.
FUNCTION float load(Source data, constant Tensor *t, index_t at)
{
    switch (t->type) {
    case FLOAT32:
        return ELEMENT(const float, data, at);
    case FLOAT16:
        return half_value(ELEMENT(const ushort, data, at));
    case BFLOAT16:
        return as_float((uint)ELEMENT(const ushort, data, at) << 16);
    case FLOAT8_E5M2:
        return half_value(data[at] << 8);
    case FLOAT8_E4M3FN: {
        // Moved into a half, whose exponent has a bias that is larger by 8.
        const int size = data[at] & 0x7F;
        return size == 0x7F ? NAN : half_value((data[at] & 0x80) << 8 | size << 7) * 256.0f;
    }
    case INT32:
    case INT64:
        return load_integer(data, t, at) - t->zero;
    default:
        return (int)(load_integer(data, t, at) - t->zero);
    }
}

INLINE float load_real(Source data, constant Tensor *t, index_t at)
{
    return load(data, t, at) * float_from(t->scale);
}

// Adds the zero point, and saturates.
FUNCTION void store_integer(Target data, constant Tensor *t, index_t at, long value)
{
    const long code = add_sat(value, (long)t->zero);
    switch (t->type) {
    case INT8:
        ELEMENT(char, data, at) = clamp(code, -128L, 127L);
        break;
    case UINT8:
        data[at] = clamp(code, 0L, 255L);
        break;
    case INT16:
        ELEMENT(short, data, at) = clamp(code, -32768L, 32767L);
        break;
    case INT32:
        ELEMENT(int, data, at) = clamp(code, (long)INT_MIN, (long)INT_MAX);
        break;
    case INT64:
        ELEMENT(long, data, at) = code;
        break;
    case BOOL:
        data[at] = code != 0;
        break;
    }
}

// Rounds to nearest even, with so many fraction `bits`. What overflows becomes the code `beyond`.
FUNCTION uchar to_float8(float x, int bits, int bias, uint beyond)
{
    const uint size = as_uint(x) & 0x7FFFFFFFu, cut = 23 - bits;
    uint code = ((size + (1u << (cut - 1)) - 1 + (size >> cut & 1)) >> cut) - ((127 - bias) << bits);
    if (size < (uint)(128 - bias) << 23)
        code = nearest_whole(as_float(size) * (1 << (bias - 1 + bits)), false);
    return (as_uint(x) >> 24 & 0x80) | (x != x ? 0x7F : min(code, beyond));
}

// Rounds once. An integer gains its zero point and saturates, and NaN counts as 0 there.
// The tensor's scale is not applied.
FUNCTION void store(Target data, constant Tensor *t, index_t at, float x)
{
    switch (t->type) {
    case FLOAT32:
        ELEMENT(float, data, at) = x;
        break;
    case FLOAT16:
    case BFLOAT16: {
        const LANES_OF(ushort) bits = {t->type == FLOAT16 ? to_half((V(float))x) : to_bfloat((V(float))x)};
        ELEMENT(ushort, data, at) = bits.lane[0];
        break;
    }
    case FLOAT8_E4M3FN:
        data[at] = to_float8(x, 3, 7, 0x7F);
        break;
    case FLOAT8_E5M2:
        data[at] = to_float8(x, 2, 15, 0x7C);
        break;
    case BOOL:
        data[at] = x != 0.0f;
        break;
    default: {
        const float whole = x == x ? nearest_whole(x, t->ties_away) : 0.0f;
        store_integer(data, t, at, whole >= 0x1p63f ? LONG_MAX : whole < -0x1p63f ? LONG_MIN : (long)whole);
    }
    }
}

// LANES neighbours. Outside PoCL, an aligned vector moves in the widest accesses.
#ifdef ON_POCL
#define LOAD_RUN(type, size, data, at) LOAD(global, LANES, type, (global const type *)(data) + (at))
#define STORE_RUN(type, size, data, at, x) STORE(global, type, x, (global type *)(data) + (at))
#else
#define LOAD_RUN(type, size, data, at)                                                    \
    ((at) % LANES ? LOAD(global, LANES, type, (global const type *)(data) + (at))         \
                  : AS(V(type), ELEMENT(const WORDS(size, LANES), data, (at) / LANES)))
#define STORE_RUN(type, size, data, at, x)                          \
    if ((at) % LANES)                                               \
        STORE(global, type, x, (global type *)(data) + (at));       \
    else                                                            \
        ELEMENT(WORDS(size, LANES), data, (at) / LANES) = AS(WORDS(size, LANES), x)
#endif

#if LANES > 1
// `at` is a multiple of LANES, and `packing` is 2 or more than LANES.
FUNCTION V(int) load_nibbles(Source data, constant Tensor *t, index_t at)
{
    V(int) nibbles;
    if (t->packing == 2) {
        LANES_OF(int) bytes;
        UNROLL_ALWAYS for (int lane = 0; lane < LANES; ++lane)
            bytes.lane[lane] = data[at / 2 + lane / 2];
        nibbles = bytes.all >> (LANE_IDS(LANES) & 1) * 4;
    } else {
        const index_t byte = nibble_byte(at, t->packing);
        nibbles = TO_V(int, LOAD_RUN(uchar, 1, data, byte)) >> (at & t->packing / 2 ? 4 : 0);
    }
    return t->type == INT4 ? ((nibbles & 15) ^ 8) - 8 : nibbles & 15;
}
#endif

// Whether a vector is 16 aligned bytes of floats, which PTX moves and converts in whole words.
#define HAS_WORDS (PTX && (LANES == 4 || LANES == 8))
#if HAS_WORDS
#include "warp.h"

INLINE bool is_four_words(constant Tensor *t, index_t at)
{
    return (LANES == 4 ? t->type == FLOAT32 : t->type == FLOAT16 || t->type == BFLOAT16) && !(at & (LANES - 1));
}

INLINE V(float) load_four_words(Source data, constant Tensor *t, index_t at, bool streams)
{
    uint word[4] = {0};
    if (streams)
        load_streaming(word, data + (size_t)at * (16 / LANES));
    else
        load_if(word, 4, data + (size_t)at * (16 / LANES), true);
#if LANES == 4
    return as_float4((uint4)(word[0], word[1], word[2], word[3]));
#else
    return (float8)(unpack_pair(t->type, word[0]), unpack_pair(t->type, word[1]), unpack_pair(t->type, word[2]),
                    unpack_pair(t->type, word[3]));
#endif
}

INLINE void store_four_words(Target data, constant Tensor *t, index_t at, V(float) x)
{
#if LANES == 4
    const uint word[4] = {as_uint(x.s0), as_uint(x.s1), as_uint(x.s2), as_uint(x.s3)};
#else
    const uint word[4] = {pack_pair(t->type, x.s0, x.s1), pack_pair(t->type, x.s2, x.s3),
                          pack_pair(t->type, x.s4, x.s5), pack_pair(t->type, x.s6, x.s7)};
#endif
#if STREAMS
    store_streaming(data + (size_t)at * (16 / LANES), word);
#else
    store_words(data + (size_t)at * (16 / LANES), word, 4);
#endif
}
#endif

// As `load`, for elements that lie `stride` apart. Lanes from `count` on are 0, and are not read.
FUNCTION V(float) load_lanes(Source data, constant Tensor *t, index_t at, index_t stride, index_t count)
{
#if LANES > 1
    if (count >= LANES && stride == 0)
        return (V(float))load(data, t, at);
    if (count >= LANES && stride == 1) {
#if HAS_WORDS
        if (is_four_words(t, at))
            return load_four_words(data, t, at, false);
#endif
        switch (t->type) {
        case FLOAT32:
            return LOAD_RUN(float, 4, data, at);
        case FLOAT16:
            return from_half(LOAD_RUN(ushort, 2, data, at));
        case BFLOAT16:
            return from_bfloat(LOAD_RUN(ushort, 2, data, at));
        case INT8:
            return TO_V(float, TO_V(int, LOAD_RUN(char, 1, data, at)) - (int)t->zero);
        case UINT8:
            return TO_V(float, TO_V(int, LOAD_RUN(uchar, 1, data, at)) - (int)t->zero);
        case INT4:
        case UINT4:
            if (at % LANES == 0 && (t->packing == 2 || t->packing > LANES))
                return TO_V(float, load_nibbles(data, t, at) - (int)t->zero);
        }
    }
#endif
    LANES_OF(float) x;
    UNROLL for (int lane = 0; lane < LANES; ++lane)
        x.lane[lane] = lane < count ? load(data, t, at + lane * stride) : 0.0f;
    return x.all;
}

// As `store`, for the first `count` lanes.
FUNCTION void store_lanes(Target data, constant Tensor *t, index_t at, index_t stride, index_t count, V(float) x)
{
    if (count < LANES || stride != 1 || t->type > BFLOAT16) {
        const LANES_OF(float) given = {x};
        UNROLL for (int lane = 0; lane < LANES; ++lane)
            if (lane < count)
                store(data, t, at + lane * stride, given.lane[lane]);
#if HAS_WORDS
    } else if (is_four_words(t, at)) {
        store_four_words(data, t, at, x);
#endif
    } else if (t->type == FLOAT32) {
        STORE_RUN(float, 4, data, at, x);
    } else {
        const V(ushort) bits = t->type == FLOAT16 ? to_half(x) : to_bfloat(x);
        STORE_RUN(ushort, 2, data, at, bits);
    }
}
