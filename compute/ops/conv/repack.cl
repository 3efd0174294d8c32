// Copies images or filters of 16-bit floats so that the channels come last. Zeros fill up the channels and the places.
// A work item writes 4 channels.
//
// Build options: those of ../cl/vectors.h, with one lane
#include "../cl/elements.h"

// The axes of `from` are the images or filters, their channels, and their pixels or taps as one.
typedef struct {
    Tensor from;
    index_t count, channels, places, pieces, padded_places;
} Params;

kernel void conv_repack(global const ushort *restrict from, global uint2 *restrict to, constant Params *given)
{
    READ_PARAMS(p);
    const uindex_t item = get_global_id(0), outer = item / p->pieces / p->padded_places;
    const index_t place = item / p->pieces % p->padded_places, first = item % p->pieces * 4;
    if (outer >= p->count)
        return;
    uint codes[4];
    UNROLL_ALWAYS for (int i = 0; i < 4; ++i)
        codes[i] = first + i < p->channels && place < p->places ? from[at3(&p->from, outer, first + i, place)] : 0;
    to[item] = (uint2)(codes[0] | codes[1] << 16, codes[2] | codes[3] << 16);
}
