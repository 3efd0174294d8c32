// Loads, stores and byte moves in NVIDIA's PTX, for vectors of one, two or four words.
// Left to itself, its compiler splits an access of 8- or 16-bit lanes into several of four lanes,
// turns a guarded load into a branch, and takes the words apart on both sides of that.
#pragma once
#include "vectors.h"

// Replaces `count` words with those at `from`, if `wanted`.
FUNCTION void load_if(uint *word, int count, global const void *from, int wanted)
{
    if (count == 1)
        asm("{ .reg .pred p; setp.ne.s32 p, %2, 0; @p ld.global.nc.u32 %0, [%1]; }"
            : "+r"(word[0])
            : "l"(from), "r"(wanted));
    else if (count == 2)
        asm("{ .reg .pred p; setp.ne.s32 p, %3, 0; @p ld.global.nc.v2.u32 {%0, %1}, [%2]; }"
            : "+r"(word[0]), "+r"(word[1])
            : "l"(from), "r"(wanted));
    else
        asm("{ .reg .pred p; setp.ne.s32 p, %5, 0; @p ld.global.nc.v4.u32 {%0, %1, %2, %3}, [%4]; }"
            : "+r"(word[0]), "+r"(word[1]), "+r"(word[2]), "+r"(word[3])
            : "l"(from), "r"(wanted));
}

FUNCTION void store_words(global void *to, const uint *word, int count)
{
    if (count == 2)
        asm volatile("st.global.v2.u32 [%0], {%1, %2};" : : "l"(to), "r"(word[0]), "r"(word[1]));
    else
        UNROLL_ALWAYS for (int i = 0; i < count; i += 4)
            asm volatile("st.global.v4.u32 [%0], {%1, %2, %3, %4};"
                         :
                         : "l"((global uint *)to + i), "r"(word[i]), "r"(word[i + 1]), "r"(word[i + 2]),
                           "r"(word[i + 3]));
}

// Four words that are not needed again, so that the caches give them up first.
FUNCTION void load_streaming(uint *word, global const void *from)
{
    asm("ld.global.cs.v4.u32 {%0, %1, %2, %3}, [%4];"
        : "=r"(word[0]), "=r"(word[1]), "=r"(word[2]), "=r"(word[3])
        : "l"(from));
}

FUNCTION void store_streaming(global void *to, const uint *word)
{
    asm volatile("st.global.cs.v4.u32 [%0], {%1, %2, %3, %4};"
                 :
                 : "l"(to), "r"(word[0]), "r"(word[1]), "r"(word[2]), "r"(word[3]));
}

// Has the L2 cache fetch one of the equal `parts` of so many `bytes`, a megabyte further on.
FUNCTION void fetch_part(global const void *from, ulong bytes, uint parts, uint part)
{
    const ulong first = (part * ((bytes << 16) / parts) >> 16) + (1 << 20);
    UNROLL_ALWAYS for (uint i = 0; i <= min(bytes / parts, 256ul); i += 64)
        if (first + i < bytes)
            asm volatile("prefetch.global.L2 [%0];" : : "l"((global const uchar *)from + first + i));
}

// Each hex digit of `order` picks one of the eight bytes of a and b.
FUNCTION uint permute(uint a, uint b, uint order)
{
    uint result;
    asm("prmt.b32 %0, %1, %2, %3;" : "=r"(result) : "r"(a), "r"(b), "r"(order));
    return result;
}

// The word made of the bytes at four rising positions.
FUNCTION uint pick_bytes(const uint *word, int a, int b, int c, int d)
{
    const int base = a & ~3;
    if (d - base < 8)
        return permute(word[a / 4], word[d / 4], (a - base) | (b - base) << 4 | (c - base) << 8 | (d - base) << 12);
    const uint low = permute(word[a / 4], word[b / 4], a % 4 | (4 + b % 4) << 4);
    const uint high = permute(word[c / 4], word[d / 4], c % 4 | (4 + d % 4) << 4);
    return permute(low, high, 0x5410);
}

// The mask of a word's bytes from `byte` on. A shift by 32 or more leaves nothing.
FUNCTION uint bytes_from(int byte)
{
    uint mask;
    asm("shl.b32 %0, 0xFFFFFFFF, %1;" : "=r"(mask) : "r"(max(8 * byte, 0)));
    return mask;
}
