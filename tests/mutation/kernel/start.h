#define ROW_ELEMENTS 64

float start(int is_max)
{
    return is_max ? -INFINITY : 0.0f;
}

#if USES_PTX
void wait(void)
{
    asm("bar.sync 0;");
}
#endif
