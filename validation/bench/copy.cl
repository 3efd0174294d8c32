// Ways to copy a buffer. The fastest sets the floor. No build options.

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
