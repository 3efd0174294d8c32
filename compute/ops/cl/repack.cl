// Copies matrices into dense, aligned lines, which Hopper's copies need. A work item writes a piece of a line,
// with zeros beyond the matrix.
//
// Build options: those of vectors.h, with one lane, and
//   CODE         uchar or ushort: an element's bits
//   PIECE_WORDS  2 or 4
#include "elements.h"

#define PER_WORD (4 / (int)sizeof(CODE))
#define PIECE (PIECE_WORDS * PER_WORD)

// The axes of `from` are the matrices, their lines, and the place in a line. A copy has `all_lines` of so many `pieces`.
// If it `turns`, the source's lines are closer than their elements, so neighbouring items take neighbouring lines.
typedef struct {
    Tensor from;
    index_t matrices, lines, length, all_lines, pieces, turns;
} Params;

kernel void repack(global const CODE *restrict from, global WORDS(4, PIECE_WORDS) *restrict to, constant Params *given)
{
    READ_PARAMS(p);
    const uindex_t item = get_global_id(0), matrix = item / p->pieces / p->all_lines;
    const index_t line = p->turns ? item % p->all_lines : item / p->pieces % p->all_lines;
    const index_t piece = p->turns ? item / p->all_lines % p->pieces : item % p->pieces;
    if (matrix >= p->matrices)
        return;
    uint words[4] = {0};
    UNROLL_ALWAYS for (int i = 0; i < PIECE; ++i) {
        const index_t place = piece * PIECE + i;
        if (line < p->lines && place < p->length)
            words[i / PER_WORD] |= (uint)from[at3(&p->from, matrix, line, place)] << i % PER_WORD * 32 / PER_WORD;
    }
    const uindex_t at = p->turns ? (matrix * p->all_lines + line) * p->pieces + piece : item;
    to[at] = JOIN(FIRST_, PIECE_WORDS)((uint4)(words[0], words[1], words[2], words[3]));
}
