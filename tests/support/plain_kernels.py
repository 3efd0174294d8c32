"""Right kernels as people plainly write them, by file name, which begins with the operator's."""

import shutil

from clvet.compute.errors import NoDevice
from clvet.fixtures.targets.native.gpu import open_gpu


def has_gpu():
    try:
        return bool(shutil.which("nvcc") and open_gpu(0))
    except NoDevice:
        return False


KERNELS = {
    "softmax__rows.c": """
        #include <math.h>
        void log_softmax(const float *input, float *output, int num_rows, int num_cols) {
            for (int r = 0; r < num_rows; r++, input += num_cols, output += num_cols) {
                float top = -INFINITY, sum = 0;
                for (int i = 0; i < num_cols; i++) top = fmaxf(top, input[i]);
                for (int i = 0; i < num_cols; i++) sum += expf(input[i] - top);
                for (int i = 0; i < num_cols; i++) output[i] = input[i] - top - logf(sum);
            }
        }
    """,
    "rms_norm__in_place.cpp": """
        #include <cmath>
        namespace nn {
        template <typename T> void norm(T *x, std::size_t size) {
            T sum = 0;
            for (std::size_t i = 0; i < size; i++) sum += x[i] * x[i];
            for (std::size_t i = 0; i < size; i++) x[i] /= std::sqrt(sum / size + 1e-5f);
        }
        }
    """,
    "matmul__blas.c": """
        void sgemm(int M, int N, int K, float alpha, const float *A, int lda, const float *B, int ldb,
                   float beta, float *C, int ldc) {
            for (int i = 0; i < M; i++)
                for (int j = 0; j < N; j++) {
                    float sum = 0;
                    for (int p = 0; p < K; p++) sum += A[i * lda + p] * B[p * ldb + j];
                    C[i * ldc + j] = alpha * sum + (beta ? beta * C[i * ldc + j] : 0);
                }
        }
    """,
    "conv__direct.c": """
        void conv2d(float *out, const float *in, const float *weight, int N, int C, int H, int W, int K,
                    int KH, int KW, int OH, int OW, int stride, int pad_h, int pad_w) {
            for (int i = 0; i < N * K * OH * OW; i++) {
                int n = i / (K * OH * OW), k = i / (OH * OW) % K;
                out[i] = 0;
                for (int t = 0; t < C * KH * KW; t++) {
                    int y = i / OW % OH * stride - pad_h + t / KW % KH, x = i % OW * stride - pad_w + t % KW;
                    if (y >= 0 && y < H && x >= 0 && x < W)
                        out[i] += in[((n * C + t / (KH * KW)) * H + y) * W + x] * weight[k * C * KH * KW + t];
                }
            }
        }
    """,
    "binary__bare.cl": """
        kernel void vector_add(global const float *p, global const float *q, global float *sum) {
            size_t i = get_global_id(0);
            sum[i] = p[i] + q[i];
        }
    """,
    "matmul__items.cl": """
        __kernel void gemm(const int M, const int N, const int K, const __global float *A,
                           const __global float *B, __global float *C) {
            const int col = get_global_id(0), row = get_global_id(1);
            if (row >= M || col >= N) return;
            float sum = 0;
            for (int p = 0; p < K; p++) sum += A[row * K + p] * B[p * N + col];
            C[row * N + col] = sum;
        }
    """,
    "reduce__groups.cl": """
        kernel void row_sum(global const float *x, global float *y, local float *sums, int width) {
            int me = get_local_id(0), row = get_group_id(0);
            sums[me] = 0;
            for (int i = me; i < width; i += get_local_size(0)) sums[me] += x[row * width + i];
            for (int step = get_local_size(0) / 2; step; step /= 2) {
                barrier(CLK_LOCAL_MEM_FENCE);
                if (me < step) sums[me] += sums[me + step];
            }
            if (!me) y[row] = sums[0];
        }
    """,
    "pool__items.cl": """
        kernel void avgpool(global const float *src, global float *dst, int batch, int channels, int height,
                            int width, int out_h, int out_w, int kernel_h, int kernel_w, int stride) {
            int i = get_global_id(0);
            if (i >= batch * channels * out_h * out_w) return;
            src += (i / (out_h * out_w) * height + i / out_w % out_h * stride) * width + i % out_w * stride;
            float sum = 0;
            for (int t = 0; t < kernel_h * kernel_w; t++) sum += src[t / kernel_w * width + t % kernel_w];
            dst[i] = sum / (kernel_h * kernel_w);
        }
    """,
    "unary__threads.cu": """
        #include <cuda_fp16.h>
        __global__ void abs_kernel(const half *d_in, half *d_out, size_t n) {
            size_t i = (size_t)blockIdx.x * blockDim.x + threadIdx.x;
            if (i < n) d_out[i] = __habs(d_in[i]);
        }
    """,
    "matmul__threads.cu": """
        __global__ void matmul(const float *a, const float *b, float *c, int m, int n, int k) {
            int row = blockIdx.y * blockDim.y + threadIdx.y;
            int col = blockIdx.x * blockDim.x + threadIdx.x;
            if (row < m && col < n) {
                float sum = 0;
                for (int p = 0; p < k; p++) sum += a[row * k + p] * b[p * n + col];
                c[row * n + col] = sum;
            }
        }
    """,
    "binary__blocks.py": """
        import triton
        import triton.language as tl

        @triton.jit
        def mul_kernel(x_ptr, y_ptr, output_ptr, n_elements, BLOCK_SIZE: tl.constexpr):
            pid = tl.program_id(axis=0)
            start = pid * BLOCK_SIZE
            offsets = start + tl.arange(0, BLOCK_SIZE)
            mask = offsets < n_elements
            x, y = tl.load(x_ptr + offsets, mask), tl.load(y_ptr + offsets, mask)
            tl.store(output_ptr + offsets, x * y, mask)
    """,
    "softmax__programs.py": """
        import triton
        import triton.language as tl

        @triton.jit
        def softmax(Y, X, row_stride, N, BLOCK: tl.constexpr):
            X += tl.program_id(0) * row_stride
            lanes = tl.arange(0, BLOCK)
            x = tl.load(X + lanes, lanes < N, float("-inf"))
            terms = tl.exp(x - tl.max(x))
            places = Y + tl.program_id(0) * row_stride + lanes
            tl.store(places, terms / tl.sum(terms), lanes < N)
    """,
}
