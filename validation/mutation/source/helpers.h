// What some faults call. It stands before the source of a program that has such a fault.

// The rounding-toward-zero form of a function whose name a macro makes.
#define clvet_join(a, b) a##b
#define clvet_rtz(name) clvet_join(name, _rtz)

// clvet_narrowed(x) is x after a trip through the next narrower type.
#define CLVET_THROUGH(wide, narrow)                                  \
    static __attribute__((overloadable)) wide clvet_narrowed(wide x) \
    {                                                                \
        return convert_##wide(convert_##narrow(x));                  \
    }

#define CLVET_NARROWED(lanes)                                                        \
    CLVET_THROUGH(long##lanes, int##lanes)                                           \
    CLVET_THROUGH(ulong##lanes, uint##lanes)                                         \
    CLVET_THROUGH(int##lanes, short##lanes)                                          \
    CLVET_THROUGH(uint##lanes, ushort##lanes)                                        \
    static __attribute__((overloadable)) float##lanes clvet_narrowed(float##lanes x) \
    {                                                                                \
        ushort##lanes bits;                                                          \
        vstore_half##lanes(x, 0, (half *)&bits);                                     \
        return vload_half##lanes(0, (const half *)&bits);                            \
    }

CLVET_NARROWED()
CLVET_NARROWED(2)
CLVET_NARROWED(4)
CLVET_NARROWED(8)
CLVET_NARROWED(16)
