// Hopper's warpgroup matrix products. The 128 work items of a warpgroup multiply 64 rows by `columns` (64,
// 128, 192 or 256) over 32 bytes of k, from tiles in local memory into sums in their registers.
//
// A tile is made of lines of 128 bytes, and starts at a multiple of 1,024. Its lines run along k; or, with 16-bit
// elements, across 64 rows or columns. The 16-byte pieces of a line are swizzled, as `swizzled` says.
//
// Build options:
//   WARPGROUPS  that multiply
#pragma once
#include "hopper.h"

#define WARPGROUP 128
#define WGMMA_ROWS 64
#define WGMMA_BYTES 32
#define WARP_ROWS 16
#define WARPS (WARPGROUPS * WARPGROUP / WARP)
#define TILE_M (WARPGROUPS * WGMMA_ROWS)

// For loops over a tile's sums, which would take a generic build long to unroll.
#if UNROLLS
#define UNROLL_IF_FIXED UNROLL_ALWAYS
#else
#define UNROLL_IF_FIXED NO_UNROLL
#endif

// The part of a tile that the `part`th product along k reads. Where lines run across, those of the next 64 rows or
// columns lie `apart` bytes on.
INLINE ulong wgmma_operand(uint tile, int part, bool along_k, uint apart)
{
    const uint start = tile + part * (along_k ? WGMMA_BYTES : 16 * LINE);
    return 1ul << 62 | (ulong)(8 * LINE / 16) << 32 | (along_k ? 1 : apart / 16) << 16 | (start & 0x3FFFF) / 16;
}

// Sum i of a work item lies at this row of its warp's, and at this column.
INLINE int wgmma_row(int i)
{
    return lane_id() / 4 + i / 2 % 2 * 8;
}

INLINE int wgmma_column(int i)
{
    return i / 4 * 8 + lane_id() % 4 * 2 + i % 2;
}

// Products are issued between `wgmma_begin` and `wgmma_commit`, and run on while the work items do.
INLINE void wgmma_begin(void)
{
    asm volatile(SM_90A "wgmma.fence.sync.aligned;" ::: "memory");
}

INLINE void wgmma_commit(void)
{
    asm volatile(SM_90A "wgmma.commit_group.sync.aligned;" ::: "memory");
}

// Until all but so many of the last commits are done.
#define WGMMA_WAIT(pending) asm volatile(SM_90A "wgmma.wait_group.sync.aligned " TEXT(pending) ";" ::: "memory")

// Keeps the compiler from moving accesses to the sums across a wait or a `wgmma_begin`.
INLINE void wgmma_pin(uint *sums, int count)
{
    UNROLL_ALWAYS for (int i = 0; i < count; ++i)
        asm volatile("" : "+r"(sums[i])::"memory");
}

INLINE void wgmma_clear(uint *sums, int count)
{
    UNROLL_ALWAYS for (int i = 0; i < count; ++i)
        sums[i] = 0;
    wgmma_pin(sums, count);
}

// sums += a @ b, where `sums` has the bits of columns / 2 floats or ints, and a and b come from `wgmma_operand`.
// `type` is f16 or bf16. An operand's `across` is the digit 1 if its lines do not run along k, and else 0.
#define WGMMA_FLOATS(columns, type, sums, a, a_across, b, b_across) \
    JOIN(WGMMA_, columns)("k16.f32." TEXT(type) "." TEXT(type),         \
                          ", 1, 1, " TEXT(a_across) ", " TEXT(b_across), sums, a, b)
// The types are s8 or u8. Sums wrap around.
#define WGMMA_INTEGERS(columns, sums, a, a_type, b, b_type) \
    JOIN(WGMMA_, columns)("k32.s32." TEXT(a_type) "." TEXT(b_type), "", sums, a, b)

#define WGMMA(columns, kind, operands, options) \
    SM_90A "wgmma.mma_async.sync.aligned.m64n" #columns kind " {" operands ", 1" options ";"
#define WGMMA_64(kind, options, d, a, b) \
    asm volatile(WGMMA(64, kind, NAMES_32 "}, %32, %33", options) : SUMS_32(d) : "l"(a), "l"(b))
#define WGMMA_128(kind, options, d, a, b) \
    asm volatile(WGMMA(128, kind, NAMES_64 "}, %64, %65", options) : SUMS_64(d) : "l"(a), "l"(b))
#define WGMMA_192(kind, options, d, a, b) \
    asm volatile(WGMMA(192, kind, NAMES_96 "}, %96, %97", options) : SUMS_64(d), SUMS_32(d + 64) : "l"(a), "l"(b))
#define WGMMA_256(kind, options, d, a, b) \
    asm volatile(WGMMA(256, kind, NAMES_128 "}, %128, %129", options) : SUMS_64(d), SUMS_64(d + 64) : "l"(a), "l"(b))

#define SUMS_4(d) "+r"((d)[0]), "+r"((d)[1]), "+r"((d)[2]), "+r"((d)[3])
#define SUMS_16(d) SUMS_4(d), SUMS_4(d + 4), SUMS_4(d + 8), SUMS_4(d + 12)
#define SUMS_32(d) SUMS_16(d), SUMS_16(d + 16)
#define SUMS_64(d) SUMS_32(d), SUMS_32(d + 32)

// The operands from %T0 to %T9.
#define TEN(T) ", %" #T "0, %" #T "1, %" #T "2, %" #T "3, %" #T "4, %" #T "5, %" #T "6, %" #T "7, %" #T "8, %" #T "9"
#define NAMES_32 "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9" TEN(1) TEN(2) ", %30, %31"
#define NAMES_64 NAMES_32 ", %32, %33, %34, %35, %36, %37, %38, %39" TEN(4) TEN(5) ", %60, %61, %62, %63"
#define NAMES_96 NAMES_64 ", %64, %65, %66, %67, %68, %69" TEN(7) TEN(8) ", %90, %91, %92, %93, %94, %95"
#define NAMES_128 NAMES_96 ", %96, %97, %98, %99" TEN(10) TEN(11) ", %120, %121, %122, %123, %124, %125, %126, %127"
