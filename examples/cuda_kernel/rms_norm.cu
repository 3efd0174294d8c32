#include <cuda_fp16.h>

// A block for each row. blockDim.x is a power of two, and each thread has a float of shared memory.
template <typename T>
__global__ void rms_norm(T *out, const T *x, const T *weight, int cols, float eps) {
    extern __shared__ float sums[];
    size_t first = (size_t)blockIdx.x * cols;
    float sum = 0;
    for (int i = threadIdx.x; i < cols; i += blockDim.x) sum += (float)x[first + i] * (float)x[first + i];
    sums[threadIdx.x] = sum;
    __syncthreads();
    for (int half = blockDim.x / 2; half > 0; half /= 2) {
        if (threadIdx.x < half) sums[threadIdx.x] += sums[threadIdx.x + half];
        __syncthreads();
    }
    float scale = rsqrtf(sums[0] / cols + eps);
    for (int i = threadIdx.x; i < cols; i += blockDim.x)
        out[first + i] = (T)((float)x[first + i] * scale * (float)weight[i]);
}
