// Ways to copy a buffer, and to multiply and add. The fastest set the floor. No build options.

kernel void nothing(global const uint *src, global uint *dst) {}

kernel void copy_16(global const uint4 *restrict src, global uint4 *restrict dst)
{
    dst[get_global_id(0)] = src[get_global_id(0)];
}

// Four loads in flight per work item, each coalesced across the group.
kernel void copy_4x16(global const uint4 *restrict src, global uint4 *restrict dst)
{
    const size_t step = get_local_size(0), at = get_group_id(0) * 4 * step + get_local_id(0);
    const uint4 a = src[at], b = src[at + step], c = src[at + 2 * step], d = src[at + 3 * step];
    dst[at] = a;
    dst[at + step] = b;
    dst[at + 2 * step] = c;
    dst[at + 3 * step] = d;
}

// An ordinary store makes a CPU read the line first, which this one spares it.
kernel void copy_64_streaming(global const uint4 *restrict src, global uint4 *restrict dst)
{
    const size_t first = get_global_id(0) * 4;
    for (size_t at = first; at < first + 4; ++at) {
#if defined(__clang__) && !defined(__NV_CL_C_VERSION) && (defined(__x86_64__) || defined(__aarch64__))
        __builtin_nontemporal_store(src[at], dst + at);
#else
        dst[at] = src[at];
#endif
    }
}

// Six chains that do not wait for each other, of 128 steps.
#define MULTIPLY_ADD(lanes)                                                                          \
    kernel void multiply_add_##lanes(global const uchar *restrict src, global float##lanes *restrict dst) \
    {                                                                                                \
        const float x = src[get_global_id(0)] / 512.0f;                                              \
        float##lanes a = convert_float##lanes(vload##lanes(0, src)), b = a + 1, c = a + 2, d = a + 3, e = a + 4, f = a + 5;       \
        _Pragma("unroll 16") for (int i = 0; i < 128; ++i) {                                         \
            a = a * x + x, b = b * x + x, c = c * x + x;                                             \
            d = d * x + x, e = e * x + x, f = f * x + x;                                             \
        }                                                                                            \
        dst[get_global_id(0)] = a + b + c + d + e + f;                                               \
    }
MULTIPLY_ADD(4)
MULTIPLY_ADD(16)
