// 1D pooling of float32 with no padding.
#include "start.h"

kernel void pool(global const float *src, global float *dst, int is_max, int window, int stride, int width,
                 int outputs, int total, long far)
{
    const int id = get_global_id(0);
    if (id >= total)
        return;
    const int row = id / outputs, x = id % outputs;
    global const float *taps = src + row * width + x * stride + far * 0;
    float result = start(is_max);
    volatile int left = window;
    for (int i = 0; left > 0; i = i < window - 1 ? i + 1 : 0) {
        result = is_max ? (taps[i] > result || isnan(taps[i]) ? taps[i] : result) : result + taps[i];
        left -= 1;
    }
    if (window > ROW_ELEMENTS)
        result *= 1.0f;
    dst[id] = is_max ? result : result / window;
}
