// x86's conversions of eight halves at once, for any number of lanes.
// LLVM takes a vector of halves apart wherever two branches meet, so it must not learn that these are halves.
#pragma once
#include "vectors.h"

typedef union {
    ushort8 eight[2];
    V(ushort) in_V;
    S(ushort) in_S;
} Halves;

typedef union {
    float8 eight[2];
    V(float) in_V;
    S(float) in_S;
} Floats;

#define CONVERT_EIGHTS(instruction, From, To, W, from)                              \
    ({                                                                              \
        const From given = {.in_##W = from};                                        \
        To made;                                                                    \
        __asm__(instruction " %1, %0" : "=x"(made.eight[0]) : "x"(given.eight[0])); \
        __asm__(instruction " %1, %0" : "=x"(made.eight[1]) : "x"(given.eight[1])); \
        made.in_##W;                                                                \
    })

#if defined(__AVX512F__) && LANES == 16 && SRC_LANES == 16
#define CONVERT_HALVES(instruction, From, To, W, from)                        \
    ({                                                                        \
        To made;                                                              \
        __asm__(instruction " %1, %0" : "=v"(made.in_##W) : "v"(from));       \
        made.in_##W;                                                          \
    })
#else
#define CONVERT_HALVES CONVERT_EIGHTS
#endif

#define FROM_HALF(W, bits) CONVERT_HALVES("vcvtph2ps", Halves, Floats, W, bits)
// Mode 0 rounds to nearest, ties to even.
#define TO_HALF(bits, x) bits = CONVERT_HALVES("vcvtps2ph $0,", Floats, Halves, V, x)
