#define ROW_ELEMENTS 64

float start(int is_max)
{
    return is_max ? -INFINITY : 0.0f;
}

#if !defined(__OPENCL_VERSION__) || ROW_ELEMENTS > 1000
void wait(void)
{
    asm("bar.sync 0;");
}
#endif
