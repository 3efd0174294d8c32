// Average pooling of float32 NHWC tensors. A work item computes four channels of one output.
//
// This file has a bug: when the channels are no multiple of four, the last work item of each pixel reads and
// writes past that pixel. avg_pool_fixed.cl mends it.
kernel void avg_pool(global const float *src, global float *dst, int channels, int ih, int iw, int oh, int ow,
                     int kh, int kw, int sh, int sw, int top, int left)
{
    const int c = 4 * get_global_id(0), ox = get_global_id(1);
    const int oy = get_global_id(2) % oh, n = get_global_id(2) / oh;
    const int y0 = max(oy * sh - top, 0), y1 = min(oy * sh - top + kh, ih);
    const int x0 = max(ox * sw - left, 0), x1 = min(ox * sw - left + kw, iw);
    const float count = (y1 - y0) * (x1 - x0);
    src += n * ih * iw * channels + c;
    dst += ((n * oh + oy) * ow + ox) * channels + c;

    float4 sum = 0;
    for (int y = y0; y < y1; y++)
        for (int x = x0; x < x1; x++)
            sum += vload4(0, src + (y * iw + x) * channels);
    vstore4(sum / count, 0, dst);
}
