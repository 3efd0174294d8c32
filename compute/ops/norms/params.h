#pragma once
#include "../cl/blocks.h"
#include "norm.h"

// Each index of axis 0 has `groups` rows, one after the other along axis 1. Unless `centred`, the mean is 0.
typedef struct {
    Tensors t;
    index_t groups, centred, eps;
    Rows rows;
} Params;
