// Softmax along the last axis of a dense float32 tensor. A work item computes one row.
kernel void softmax(global const float *src, global float *dst, int width, float beta)
{
    src += get_global_id(0) * width;
    dst += get_global_id(0) * width;

    float peak = src[0];
    for (int i = 1; i < width; i++)
        peak = fmax(peak, src[i]);
    float sum = 0;
    for (int i = 0; i < width; i++)
        sum += dst[i] = exp(beta * (src[i] - peak));
    for (int i = 0; i < width; i++)
        dst[i] /= sum;
}
