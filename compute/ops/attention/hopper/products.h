// The two warpgroup products of attention, which wgmma.h lacks: one that starts its sums, and one whose left factor
// lies in registers.
//
// Build options:
//   TYPE  f16 or bf16
#pragma once
#include "../../cl/wgmma.h"

#define PRODUCT(columns, operands) \
    SM_90A "wgmma.mma_async.sync.aligned.m64n" #columns "k16.f32." TEXT(TYPE) "." TEXT(TYPE) " {" operands ";"

// sums = a @ b. The lines of both run along k.
#define FIRST_PRODUCT_64(d, a, b) \
    asm volatile(PRODUCT(64, NAMES_32 "}, %32, %33, 0, 1, 1, 0, 0") : SUMS_32(d) : "l"(a), "l"(b))
#define FIRST_PRODUCT_128(d, a, b) \
    asm volatile(PRODUCT(128, NAMES_64 "}, %64, %65, 0, 1, 1, 0, 0") : SUMS_64(d) : "l"(a), "l"(b))

// sums += a @ b, where `a` is four pairs, placed as the first eight sums are. The lines of `b` run across.
#define PAIRS(a) "r"((a)[0]), "r"((a)[1]), "r"((a)[2]), "r"((a)[3])
#define HELD_PRODUCT_64(d, a, b) \
    asm volatile(PRODUCT(64, NAMES_32 "}, {%32, %33, %34, %35}, %36, 1, 1, 1, 1") : SUMS_32(d) : PAIRS(a), "l"(b))
#define HELD_PRODUCT_128(d, a, b) \
    asm volatile(PRODUCT(128, NAMES_64 "}, {%64, %65, %66, %67}, %68, 1, 1, 1, 1") : SUMS_64(d) : PAIRS(a), "l"(b))
