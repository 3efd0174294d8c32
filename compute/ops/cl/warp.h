// NVIDIA's warps, and the pairs of 16-bit floats that its tensor cores take. Inline PTX, for sm_80 and later.
#pragma once
#include "tensors.h"

#define TEXT_NOW(x) #x
#define TEXT(x) TEXT_NOW(x)

#define WARP 32

// The type of tensors.h that PTX calls f16 or bf16.
#define TYPE_NAMED(name) JOIN(TYPE_NAMED_, name)
#define TYPE_NAMED_f16 FLOAT16
#define TYPE_NAMED_bf16 BFLOAT16

INLINE int lane_id(void)
{
    return (uint)get_local_id(0) % WARP;
}

// Read from one lane, so that the compiler knows it to be the same in all.
INLINE int warp_id(void)
{
    int warp;
    asm volatile("shfl.sync.idx.b32 %0, %1, 0, 31, -1;" : "=r"(warp) : "r"((uint)get_local_id(0) / WARP));
    return warp;
}

// The `word` of the work item with that local id, in the same warp. The whole warp must make the call.
INLINE uint word_of(int item, uint word)
{
    uint result;
    asm volatile("shfl.sync.idx.b32 %0, %1, %2, 31, -1;" : "=r"(result) : "r"(word), "r"(item));
    return result;
}

INLINE void warp_barrier(void)
{
    asm volatile("bar.warp.sync -1;" ::: "memory");
}

// The two float16 or bfloat16 numbers of a word.
INLINE float2 unpack_pair(int type, uint word)
{
    if (type == BFLOAT16)
        return (float2)(as_float(word << 16), as_float(word & 0xFFFF0000u));
    float low, high;
    asm("{ .reg .b16 l, h; mov.b32 {l, h}, %2; cvt.f32.f16 %0, l; cvt.f32.f16 %1, h; }"
        : "=f"(low), "=f"(high)
        : "r"(word));
    return (float2)(low, high);
}

// Rounds to nearest even.
INLINE uint pack_pair(int type, float low, float high)
{
    uint pair;
    if (type == FLOAT16)
        asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
    else
        asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
    return pair;
}
