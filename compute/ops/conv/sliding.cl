// Depthwise, for a fixed build on a GPU. A work item keeps the weights of a vector of channels, and makes a block of
// outputs from them. It goes down the rows that their windows span, and reads each input once.
//
// Build options: those of ../cl/vectors.h, and
//   ROWS, RUN       the block: outputs along the last two axes. There is no third
//   SPAN_Y, SPAN_X  the inputs that it spans
//   TAPS, WINDOW_X  the taps of a window, and of one of its rows
//   SIZE            the bytes of an element. Vectors of the source are aligned, and the weights are dense
#include "conv.h"

#define VECTOR_WORDS (SIZE * LANES / 4)

// Zeros unless it is `wanted`.
INLINE V(float) load_vector(global const uchar *from, constant Tensor *t, bool wanted)
{
    uint word[VECTOR_WORDS] = {0};
#if PTX
    load_if(word, VECTOR_WORDS, from, wanted);
#else
    UNROLL_ALWAYS for (int i = 0; i < VECTOR_WORDS; ++i)
        word[i] = wanted ? ELEMENT(const uint, from, i) : 0;
#endif
    LANES_OF(float) x;
    UNROLL_ALWAYS for (int lane = 0; lane < LANES; ++lane) {
        const uint bits = word[lane * SIZE / 4];
        x.lane[lane] = t->type == FLOAT32    ? as_float(bits)
                       : t->type == BFLOAT16 ? as_float(lane % 2 ? bits & 0xFFFF0000 : bits << 16)
                                             : half_value(lane % 2 ? bits >> 16 : bits);
    }
    return x.all;
}

// The tap by which output `o` of a block reads its input `i`, or -1.
INLINE int tap_of(constant Geometry *g, int o, int i)
{
    const int distance = i - o * g->stride;
    return distance % g->dilation == 0 && within(distance / g->dilation, g->window) ? distance / g->dilation : -1;
}

kernel void conv_sliding(CONV_ARGUMENTS)
{
    READ_PARAMS(p);
    const Data data = CONV_DATA;
    constant Geometry *down = &p->axis[1], *across = &p->axis[2];
    const uindex_t vectors = p->groups / LANES, item = get_global_id(0);
    const uindex_t runs = ceil_div(across->outputs, RUN), bands = ceil_div(down->outputs, ROWS);
    const index_t channel = item % vectors * LANES, left = item / vectors % runs * RUN;
    const index_t top = item / vectors / runs % bands * ROWS, image = item / vectors / runs / bands;
    if (image >= p->batch)
        return;

    // The weights lie channel by channel, and are wanted tap by tap.
    global const uchar *filters = w + (long)(p->w.offset + channel * TAPS) * SIZE;
    LANES_OF(float) weights[TAPS];
    UNROLL_ALWAYS for (int i = 0; i < TAPS; ++i) {
        const LANES_OF(float) run = {load_vector(filters + i * LANES * SIZE, &p->w, true)};
        UNROLL_ALWAYS for (int lane = 0; lane < LANES; ++lane)
            weights[(i * LANES + lane) % TAPS].lane[(i * LANES + lane) / TAPS] = run.lane[lane];
    }

    const index_t y = top * down->stride - down->begin, x = left * across->stride - across->begin;
    global const uchar *corner = src + (long)(at2(&p->src, image, channel) + in_image(&p->src, 0, y, x)) * SIZE;
    V(float) sums[ROWS][RUN];
    UNROLL_ALWAYS for (int i = 0; i < ROWS * RUN; ++i)
        sums[i / RUN][i % RUN] = 0.0f;
    UNROLL_ALWAYS for (int i = 0; i < SPAN_Y; ++i) {
        V(float) row[SPAN_X];
        UNROLL_ALWAYS for (int j = 0; j < SPAN_X; ++j) {
            const bool is_inside = within(y + i, down->size) & within(x + j, across->size);
            row[j] = load_vector(corner + (long)in_image(&p->src, 0, i, j) * SIZE, &p->src, is_inside);
        }
        UNROLL_ALWAYS for (int r = 0; r < ROWS; ++r) {
            const int tap = tap_of(down, r, i);
            if (tap < 0)
                continue;
            UNROLL_ALWAYS for (int c = 0; c < RUN; ++c) {
                UNROLL_ALWAYS for (int j = 0; j < WINDOW_X; ++j)
                    sums[r][c] += weights[tap * WINDOW_X + j].all * row[c * across->stride + j * across->dilation];
                const bool is_output = (down->outputs % ROWS == 0 || top + r < down->outputs) &&
                                       (across->outputs % RUN == 0 || left + c < across->outputs);
                if (tap == down->window - 1 && is_output)
                    finish_lanes(&data, p, image, channel, (Place){0, top + r, left + c}, sums[r][c]);
            }
        }
    }
}
