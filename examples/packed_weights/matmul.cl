// 32 weights. Byte j has weight j in its low bits and weight j + 16 in its high bits.
typedef struct {
    ushort scale; // a half
    uchar codes[16];
} Block;

kernel void matmul(global const float *a, global const Block *b, global float *dst, int k, int n)
{
    const size_t column = get_global_id(0), row = get_global_id(1);
    float sum = 0;
    for (int i = 0; i < k; ++i) {
        global const Block *block = b + column * ((k + 31) / 32) + i / 32;
        const int code = block->codes[i % 16] >> (i % 32 / 16 * 4) & 15;
        sum += a[row * k + i] * (vload_half(0, (global const half *)&block->scale) * (code - 8));
    }
    dst[row * n + column] = sum;
}
