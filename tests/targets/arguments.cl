// Each kernel is to give |x| of a vector of floats. `fault` plants a mistake.
typedef float real;
typedef struct { char tag; float scale; long count; } Settings;

kernel void values(global const float *x, global float *y, int2 pair, float3 triple, real one, Settings given)
{
    const int i = get_global_id(0);
    const bool right = pair.x == 2 && pair.y == -3 && triple.z == 0.5f && given.tag == 7 && given.count == 9;
    y[i] = right ? fabs(x[i]) * one * given.scale : 0;
}

kernel void line(read_only image1d_buffer_t x, write_only image1d_buffer_t y)
{
    const int i = get_global_id(0);
    write_imagef(y, i, fabs(read_imagef(x, i)));
}

kernel void plane(read_only image2d_t x, write_only image2d_t y, write_only image2d_t unused, sampler_t edge,
                  int fault)
{
    const int2 at = (int2)(get_global_id(0), get_global_id(1));
    // The last row is read from beyond the edge, which only this sampler clamps.
    const int beyond = at.y == get_image_height(x) - 1 ? 5 : 0;
    const float4 result = fabs(read_imagef(x, edge, at + (int2)(0, beyond)));
    if (fault != 1 || at.y != 1)
        write_imagef(y, at, result);
    if (fault == 2 && beyond)
        write_imagef(y, at + (int2)(0, 1), result);
}

#pragma OPENCL EXTENSION cl_khr_3d_image_writes : enable
kernel void volume(read_only image3d_t x, write_only image3d_t y)
{
    const int4 at = (int4)(get_global_id(0), get_global_id(1), get_global_id(2), 0);
    write_imagef(y, at, fabs(read_imagef(x, at)));
}

kernel void first(global const float *x, global float *between, local int *unused, int fault)
{
    const int i = get_global_id(0);
    if (fault != 1 || i != 3)
        between[i] = -fabs(x[i]);
    if (fault == 2 && i == 0)
        between[get_global_size(0)] = 0;
}

// Like a maximum, it would pass over a poison of NaN.
kernel void second(global const float *between, global float *y)
{
    const int i = get_global_id(0);
    y[i] = fmax(fabs(between[i]), 0.0f);
}

// Its parameters say nothing of its buffers, which hold halves.
kernel void casts(global const float *x, global const float *y)
{
    const int i = get_global_id(0);
    vstore_half(fabs(vload_half(i, (global const half *)x)), i, (global half *)y);
}

kernel void either(global const float *floats, global const half *halves, global half *y, int is_half)
{
    const int i = get_global_id(0);
    vstore_half(is_half ? fabs(vload_half(i, halves)) : fabs(floats[i]), i, y);
}
