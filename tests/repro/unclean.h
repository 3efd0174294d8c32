// In a header, so that a report must follow #line to name it.
static float look_ahead(global const float *next)
{
    return *next; // the stray read
}
