// A global average in which each value of `fault` misuses memory, and leaves the result right on most devices.
#include "unclean.h"

kernel void pool(global const float *src, global float *dst, int size, int fault)
{
    local float parts[4], spare[4];
    const int plane = get_group_id(0), member = get_local_id(0);
    float sum = 0;
    for (int i = member; i < size; i += 4)
        sum += src[plane * size + i];
    if (fault == 1)
        look_ahead(src + (plane + 1) * size);
    if (fault == 3)
        sum += 0 * spare[member];
    parts[member] = sum; // the race's write
    if (fault != 2)
        barrier(CLK_LOCAL_MEM_FENCE);
    if (member == 3)
        dst[plane] = (parts[0] + parts[1] + parts[2] + parts[3]) / size; // the race's read
    if (fault == 4 && member == 3 && plane == get_num_groups(0) - 1)
        dst[plane + 1] = 0; // the stray write
}
