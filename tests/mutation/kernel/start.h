#define ROW_ELEMENTS 64

float start(int is_max)
{
    return is_max ? -INFINITY : 0.0f;
}

#ifndef __OPENCL_VERSION__
void wait(void)
{
    asm("bar.sync 0;");
}
#endif
