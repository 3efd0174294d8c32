// A matrix product in tiles of 8 x 8 x 16. Each FAULT leaves the result right on PoCL.
kernel void product(global const float *a, global const float *b, global float *c, int m, int n, int k)
{
    local float left[8][16], right[16][8];
    const int x = get_local_id(0), y = get_local_id(1), column = get_global_id(0), row = get_global_id(1);
    float sum = 0;
    for (int start = 0; start < k; start += 16) {
        for (int i = 0; i < 16; i += 8) {
            left[y][x + i] = row < m && start + x + i < k ? a[row * k + start + x + i] : 0;
            right[y + i][x] = column < n && start + y + i < k ? b[(start + y + i) * n + column] : 0;
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int i = 0; i < 16; ++i)
            sum += left[y][i] * right[i][x];
        if (FAULT != 1)
            barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (row < m && column < n)
        c[row * n + column] = sum;
    // The second group of a row also stores, for a moment, into the first one's outputs.
    if (FAULT == 2 && column == 8 && row < m) {
        volatile global float *neighbour = c + row * n + 7;
        *neighbour = *neighbour;
    }
}
