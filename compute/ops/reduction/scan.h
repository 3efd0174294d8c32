// What the scans share. A reversed scan reads and writes its line from the end.
#pragma once
#include "lines.h"

INLINE float join(int kind, float a, float b)
{
    return kind == SUM ? a + b : kind == PROD ? a * b : maximum(a, b);
}

INLINE V(float) join_lanes(int kind, V(float) a, V(float) b)
{
    return kind == SUM ? a + b : kind == PROD ? a * b : a != a ? a : a > b ? a : b;
}

INLINE index_t scan_stride(constant Params *p, constant Tensor *t)
{
    return p->reverse ? -t->axis[ALONG].stride : t->axis[ALONG].stride;
}

INLINE index_t scan_origin(constant Params *p, constant Tensor *t, index_t line)
{
    return at2(t, line, p->reverse ? p->length - 1 : 0);
}
