#include <math.h>
#include <stddef.h>

void softmax_rows(float *out, const float *x, size_t rows, size_t cols) {
    for (size_t row = 0; row < rows; row++, x += cols, out += cols) {
        float top = -INFINITY, sum = 0;
        for (size_t i = 0; i < cols; i++) top = fmaxf(top, x[i]);
        for (size_t i = 0; i < cols; i++) sum += out[i] = expf(x[i] - top);
        for (size_t i = 0; i < cols; i++) out[i] /= sum;
    }
}
