#pragma once
#include "../cl/blocks.h"

typedef struct {
    Tensor x, dst;
    index_t logarithm;
    Rows rows;
} Params;
