// Sums each row in PARTS interleaved parts, and then adds those up.
kernel void sum_parts(global const float *x, global float *parts, int length)
{
    const int part = get_global_id(0), row = get_global_id(1);
    float sum = 0;
    for (int i = part; i < length; i += PARTS)
        sum += x[row * length + i];
    parts[row * PARTS + part] = sum;
}

kernel void add_parts(global const float *parts, global float *y)
{
    const int row = get_global_id(0);
    float sum = 0;
    for (int part = 0; part < PARTS; part++)
        sum += parts[row * PARTS + part];
    y[row] = sum;
}
