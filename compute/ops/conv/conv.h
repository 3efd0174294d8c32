// What the kernels of convolution and its transpose share: arguments, taps, and what follows the sum.
// Every problem has three spatial axes here. Those that it lacks come first, with one element.
#pragma once
#include "../cl/result.h"
#if PTX
#include "../cl/ptx.h"
#include "../cl/warp.h"
#endif

// The axes of src and dst. Those of w are its own first two, and then its taps as one.
enum { IMAGE, CHANNEL, SPATIAL };

typedef struct {
    index_t size, outputs, window, stride, begin, dilation;
} Geometry;

// `lanes` is the destination with the unused lanes of its last block, which make `all_filters`.
// The sum is one of `integers`, or of floats. An `exact` result never passes through a float.
// An `aligned` destination has 16-bit floats, and its channels make whole, aligned vectors.
typedef struct {
    Tensor src, w, w_scale, w_zero, bias, lanes;
    Result result;
    Geometry axis[3];
    index_t batch, groups, group_channels, group_filters, all_filters, taps;
    index_t transposed, channels_last, integers, exact, aligned;
} Params;

typedef struct {
    global const uchar *src, *w, *w_scale, *w_zero, *bias;
    global uchar *dst;
    global const int *chain;
} Data;

#define CONV_ARGUMENTS                                                           \
    Source src, Source w, Source w_scale, Source w_zero, Source bias, Target dst, \
        global const int *chain, constant Params *given
#define CONV_DATA {src, w, w_scale, w_zero, bias, dst, chain}

// A place among the outputs of an image, or among the taps of a window.
typedef struct {
    index_t z, y, x;
} Place;

#define PLACE(i, height, width) {(i) / (width) / (height), (i) / (width) % (height), (i) % (width)}
#define OUTPUT_PLACE(p, pixel) PLACE(pixel, (p)->axis[1].outputs, (p)->axis[2].outputs)
#define TAP_PLACE(p, tap) PLACE(tap, (p)->axis[1].window, (p)->axis[2].window)

// The input that tap `j` of output `o` reads along an axis, or -1.
INLINE index_t input_of(constant Params *p, int axis, index_t o, index_t j)
{
    constant Geometry *g = &p->axis[axis];
    index_t i = p->transposed ? o + g->begin - j * g->dilation : o * g->stride - g->begin + j * g->dilation;
    if (p->transposed && g->stride > 1)
        i = i % g->stride ? -1 : i / g->stride;
    return within(i, g->size) ? i : -1;
}

// No layout has blocks along a spatial axis.
INLINE index_t in_image(constant Tensor *t, index_t z, index_t y, index_t x)
{
    return z * t->axis[SPATIAL].stride + y * t->axis[SPATIAL + 1].stride + x * t->axis[SPATIAL + 2].stride;
}

// Where the first weight lies between a group's filter and its channel, or their scale or zero point.
FUNCTION index_t weight_at(constant Params *p, constant Tensor *t, index_t group, index_t filter, index_t channel)
{
    return p->transposed ? at2(t, group * p->group_channels + channel, filter)
                         : at2(t, group * p->group_filters + filter, channel);
}

// The part of a filter's zero point that `load` does not take off.
FUNCTION float filter_zero(const Data *data, constant Params *p, index_t group, index_t filter)
{
    if (!is_present(&p->w_zero))
        return 0.0f;
    return load(data->w_zero, &p->w_zero, weight_at(p, &p->w_zero, group, filter, 0));
}

FUNCTION index_t output_at(constant Params *p, constant Tensor *t, index_t image, index_t filter, index_t pixel)
{
    const Place o = OUTPUT_PLACE(p, pixel);
    return at2(t, image, filter) + in_image(t, o.z, o.y, o.x);
}

// `filter` counts within the group.
FUNCTION void finish_sum(
    const Data *data, constant Params *p, index_t image, index_t group, index_t filter, index_t pixel, float sum)
{
    const index_t k = group * p->group_filters + filter;
    float x = sum * float_from(p->src.scale);
    if (is_present(&p->w_scale))
        x *= load(data->w_scale, &p->w_scale, weight_at(p, &p->w_scale, group, filter, 0));
    else
        x *= float_from(p->w.scale);
    if (is_present(&p->bias))
        x += load(data->bias, &p->bias, at1(&p->bias, k));
    const index_t element = (image * p->result.channels + k) * p->result.plane + pixel;
    finish(data->dst, data->chain, &p->result, output_at(p, &p->result.dst, image, k, pixel), element, x);
}

FUNCTION void finish_integer_sum(
    const Data *data, constant Params *p, index_t image, index_t group, index_t filter, index_t pixel, long sum)
{
    constant Tensor *dst = &p->result.dst;
    if (p->exact)
        store_integer(data->dst, dst, output_at(p, dst, image, group * p->group_filters + filter, pixel), sum);
    else
        finish_sum(data, p, image, group, filter, pixel, sum);
}

#if LANES > 1
// For floats: the sums of LANES neighbouring filters, from `k` on.
FUNCTION void finish_lanes(const Data *data, constant Params *p, index_t image, index_t k, Place o, V(float) sums)
{
    constant Tensor *dst = &p->result.dst;
    const index_t at = at2(dst, image, k) + in_image(dst, o.z, o.y, o.x), stride = dst->axis[CHANNEL].stride;
    const index_t pixel = (o.z * p->axis[1].outputs + o.y) * p->axis[2].outputs + o.x;
    const index_t count = p->result.channels % LANES ? p->result.channels - k : LANES;
    LANES_OF(float) x = {sums};
    if (is_present(&p->bias))
        x.all += load_lanes(data->bias, &p->bias, at1(&p->bias, k), p->bias.axis[0].stride, count);
    UNROLL for (int lane = 0; lane < LANES; ++lane) {
        const index_t element = (image * p->result.channels + k + lane) * p->result.plane + pixel;
        if (lane < count)
            x.lane[lane] = after_steps(data->dst, data->chain, &p->result, at + lane * stride, element, x.lane[lane]);
    }
#if PTX
    if (p->aligned) {
        uint pairs[LANES / 2];
        UNROLL_ALWAYS for (int i = 0; i < LANES / 2; ++i)
            pairs[i] = pack_pair(dst->type, x.lane[2 * i], x.lane[2 * i + 1]);
        if (LANES == 2)
            ELEMENT(uint, data->dst, at / 2) = pairs[0];
        else
            store_words(&ELEMENT(ushort, data->dst, at), pairs, LANES / 2);
        return;
    }
#endif
    store_lanes(data->dst, dst, at, stride, count, x.all);
}
#endif
