// 2D pooling and resampling of dense nchw. Each value of `fault` plants one mistake; NONE is right.
// Types are arguments too, so that one program serves every test.
#define NONE 0
#define COUNTS_PADDING 1
#define TIES_AWAY 2
#define HALF_SUM 3
#define TRUNCATES 4
#define MAX_FROM_ZERO 5
#define MAX_PADS_ZERO 6
#define DROPS_NAN 7
#define COUNTS_OVERHANG 8
#define PADS_CODE_ZERO 9
#define ALIGNS_CORNERS 10
#define FLOAT_POSITIONS 11
#define ASYMMETRIC_FLOOR 12
#define LEFTOVER_CHANNELS 13
#define LATER_BATCHES 14
#define LAST_TILE 15
#define SKIPS_LAST_ROW 16
#define HALF_TRUNCATES 17
#define WRITES_AFTER 18
#define SEGFAULTS 19

#define FLOAT32 0
#define FLOAT16 1
#define INT8 2

static float through_half(float x)
{
    ushort bits;
    vstore_half_rte(x, 0, (half *)&bits);
    return vload_half(0, (half *)&bits);
}

static float load(global const char *src, int type, int zero, int at)
{
    if (type == FLOAT32)
        return ((global const float *)src)[at];
    return type == FLOAT16 ? vload_half(at, (global const half *)src) : src[at] - zero;
}

static void store(global char *dst, int type, int zero, int at, float x, int fault)
{
    if (type == FLOAT32)
        ((global float *)dst)[at] = x;
    else if (type == FLOAT16 && fault == HALF_TRUNCATES)
        vstore_half_rtz(x, at, (global half *)dst);
    else if (type == FLOAT16)
        vstore_half_rte(x, at, (global half *)dst);
    else
        dst[at] = convert_char_sat((fault == TRUNCATES ? trunc(x) : fault == TIES_AWAY ? round(x) : rint(x)) + zero);
}

// A row of `axes`: input extent, output extent, window, stride, padding before, padding after.
kernel void pool(global const char *src, global char *dst, global const int *axes, int fault, int type, int zero,
                 int channels, int is_max, int excludes)
{
    global const int *h = axes, *w = axes + 6;
    const int id = get_global_id(0), x = id % w[1], y = id / w[1] % h[1];
    int plane = id / (w[1] * h[1]);
    if (fault == LEFTOVER_CHANNELS && channels > 4 && plane % channels >= channels / 4 * 4)
        plane -= 4;
    if (fault == LATER_BATCHES)
        plane %= channels;
    const int shift = fault == LAST_TILE && w[1] > 8 && x >= w[1] / 8 * 8;

    float result = is_max && fault != MAX_FROM_ZERO ? -INFINITY : 0.0f;
    int divisor = 0, numbers = 0;
    for (int j = 0; j < h[2]; ++j) {
        for (int k = 0; k < w[2]; ++k) {
            const int row = y * h[3] - h[4] + j, column = (x - shift) * w[3] - w[4] + k;
            const bool on_data = row >= 0 && row < h[0] && column >= 0 && column < w[0];
            const bool overhangs = row >= h[0] + h[5] || column >= w[0] + w[5];
            const bool counts_padding = !excludes || fault == COUNTS_PADDING;
            divisor += on_data || (counts_padding && (!overhangs || fault == COUNTS_OVERHANG));
            float tap = fault == PADS_CODE_ZERO ? -zero : 0.0f;
            if (on_data && !(fault == SKIPS_LAST_ROW && row == h[0] - 1))
                tap = load(src, type, zero, (plane * h[0] + row) * w[0] + column);
            else if (!on_data && is_max && fault != MAX_PADS_ZERO)
                continue;
            numbers += !isnan(tap);
            if (!is_max)
                result = fault == HALF_SUM ? through_half(result + tap) : result + tap;
            else if (fault == DROPS_NAN || !(isnan(tap) || isnan(result)))
                result = fmax(result, tap);
            else
                result = NAN;
        }
    }
    store(dst, type, zero, id, !numbers ? NAN : is_max ? result : result / divisor, fault);
    if (fault == WRITES_AFTER && id == get_global_size(0) - 1 && w[1] > 2)
        store(dst, type, zero, id + 1, result, fault);
    if (fault == SEGFAULTS && channels > 2)
        dst[(long)channels << 50] = 0;
}

static int source_of(int output, int inputs, int outputs, int fault)
{
    if (fault == ALIGNS_CORNERS)
        return outputs > 1 ? (2 * output * (inputs - 1) + outputs - 1) / (2 * (outputs - 1)) : 0;
    if (fault == ASYMMETRIC_FLOOR)
        return output * inputs / outputs;
    if (fault == FLOAT_POSITIONS) {
        // Kept from fusing, so that every device rounds it the same way.
        volatile float scaled = (output + 0.5f) * ((float)inputs / outputs);
        return min((int)scaled, inputs - 1);
    }
    return (2 * output + 1) * inputs / (2 * outputs);
}

kernel void nearest(global const float *src, global float *dst, int fault, int h, int w, int out_h, int out_w)
{
    const int id = get_global_id(0), plane = id / (out_w * out_h);
    const int y = source_of(id / out_w % out_h, h, out_h, fault), x = source_of(id % out_w, w, out_w, fault);
    dst[id] = src[(plane * h + y) * w + x];
}
