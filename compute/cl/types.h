// Element types, and conversion between floats and the bits of the 16-bit ones.
// No device is asked for half arithmetic: halves are only loaded and stored.
//
// Build options:
//   SRC_TYPE  one of the seven names below
#pragma once
#include "vectors.h"

#define FLOAT32 0
#define FLOAT16 1
#define BFLOAT16 2
#define INT8 3
#define UINT8 4
#define INT16 5
#define INT32 6
#define SRC_IS_FLOAT (SRC_TYPE <= BFLOAT16)

#if SRC_TYPE == FLOAT32 || SRC_TYPE == INT32
#define SRC_SIZE 4
#define SIGNED int
#elif SRC_TYPE == INT8 || SRC_TYPE == UINT8
#define SRC_SIZE 1
#define SIGNED char
#else
#define SRC_SIZE 2
#define SIGNED short
#endif
#define UNSIGNED JOIN(u, SIGNED)

// How a source element is held: an integer as itself, a float as its bits.
#if SRC_IS_FLOAT || SRC_TYPE == UINT8
#define SRC UNSIGNED
#else
#define SRC SIGNED
#endif

// Adding this to a float below 2^22 rounds it to an integer, ties to even, which the low bits then hold.
#define MAGIC 12582912.0f
#define MAGIC_BITS 0x4B400000

FUNCTION V(float) from_half(V(ushort) bits)
{
    return V(vload_half)(0, (const half *)&bits);
}

FUNCTION V(ushort) to_half(V(float) x)
{
    V(ushort) bits;
    V(vstore_half)(x, 0, (half *)&bits);
    return bits;
}

FUNCTION V(float) from_bfloat(V(ushort) bits)
{
    return AS(V(float), CONVERT(V(uint), bits) << 16);
}

FUNCTION V(ushort) to_bfloat(V(float) x)
{
    const V(uint) bits = AS(V(uint), x);
    const V(uint) rounded = (bits + 0x7FFFu + ((bits >> 16) & 1u)) >> 16;
    return CONVERT(V(ushort), x == x ? rounded : (V(uint))0x7FC0u);
}

// The float that `bits` hold, or for an integer type the code less `zero`. Signed codes come sign-extended.
FUNCTION V(float) decode(V(uint) bits, int type, index_t zero)
{
    switch (type) {
    case FLOAT32:
        return AS(V(float), bits);
    case FLOAT16:
        return from_half(CONVERT(V(ushort), bits));
    case BFLOAT16:
        return from_bfloat(CONVERT(V(ushort), bits));
    case INT32:
        if (zero != 0)
            return CONVERT(V(float), CONVERT(V(long), AS(V(int), bits)) - (long)zero);
        return CONVERT(V(float), AS(V(int), bits));
    default:
        return CONVERT(V(float), AS(V(int), bits) - (int)zero);
    }
}
