// Copies a factor whose lines the copy engine cannot take. A work item writes 16 bytes of a line,
// with zeros beyond its end.
//
// Build options: those of ../../cl/vectors.h, with one lane, and
//   CODE  uchar or ushort: an element's bits
#include "../../cl/elements.h"

#define PER_WORD (4 / (int)sizeof(CODE))
#define PIECE (4 * PER_WORD)

// The axes of `from` are the batch, the lines, and the place in a line. A copied line has so many `pieces`.
// If it `turns`, the source's lines are closer than their elements, so neighbouring items take neighbouring lines.
typedef struct {
    Tensor from;
    index_t batches, lines, length, pieces, turns;
} Params;

kernel void matmul_repack(global const CODE *restrict from, global uint4 *restrict to, constant Params *given)
{
    READ_PARAMS(p);
    const uindex_t item = get_global_id(0), batch = item / p->pieces / p->lines;
    const index_t line = p->turns ? item % p->lines : item / p->pieces % p->lines;
    const index_t piece = p->turns ? item / p->lines % p->pieces : item % p->pieces;
    if (batch >= p->batches)
        return;
    uint words[4] = {0};
    UNROLL_ALWAYS for (int i = 0; i < PIECE; ++i) {
        const index_t place = piece * PIECE + i;
        if (place < p->length)
            words[i / PER_WORD] |= (uint)from[at3(&p->from, batch, line, place)] << i % PER_WORD * 32 / PER_WORD;
    }
    to[(batch * p->lines + line) * p->pieces + piece] = (uint4)(words[0], words[1], words[2], words[3]);
}
