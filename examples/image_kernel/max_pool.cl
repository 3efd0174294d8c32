// A pixel holds four channels. An image is W wide, and has a row for each of N x C/4 x H.
kernel void max_pool(read_only image2d_t src, write_only image2d_t dst, sampler_t sampler,
                     int2 size, int2 window, int2 stride, int dst_height)
{
    const int x = get_global_id(0), row = get_global_id(1);
    const int2 first = (int2)(x, row % dst_height) * stride;
    const int2 plane = (int2)(0, row / dst_height * size.y);
    float4 best = NAN;  // fmax passes over it, unless the window holds nothing else
    for (int j = 0; j < window.y; j++)
        for (int i = 0; i < window.x; i++)
            best = fmax(best, read_imagef(src, sampler, plane + first + (int2)(i, j)));
    write_imagef(dst, (int2)(x, row), best);
}
