// What some faults call. It stands before the source of a program that has such a fault.

// The rounding-toward-zero form of a function whose name a macro makes.
#define clvet_join(a, b) a##b
#define clvet_rtz(name) clvet_join(name, _rtz)

// clvet_narrowed(x) is x after a trip through the next narrower type. Vectors go lane by lane through a call:
// with vstore_half16 inlined into a kernel's loops, PoCL compiles for over a minute and then dies.
#define CLVET_NARROWED(type) static __attribute__((overloadable, noinline)) type clvet_narrowed(type x)

CLVET_NARROWED(long) { return (int)x; }
CLVET_NARROWED(ulong) { return (uint)x; }
CLVET_NARROWED(int) { return (short)x; }
CLVET_NARROWED(uint) { return (ushort)x; }

CLVET_NARROWED(float)
{
    ushort bits;
    vstore_half(x, 0, (half *)&bits);
    return vload_half(0, (const half *)&bits);
}

#define CLVET_BY_LANE(type, lanes)                            \
    CLVET_NARROWED(type##lanes)                               \
    {                                                         \
        union {                                               \
            type##lanes whole;                                \
            type lane[lanes];                                 \
        } parts = {x};                                        \
        for (int i = 0; i < lanes; ++i)                       \
            parts.lane[i] = clvet_narrowed(parts.lane[i]);    \
        return parts.whole;                                   \
    }

#define CLVET_VECTORS(type) \
    CLVET_BY_LANE(type, 2) CLVET_BY_LANE(type, 4) CLVET_BY_LANE(type, 8) CLVET_BY_LANE(type, 16)

CLVET_VECTORS(long)
CLVET_VECTORS(ulong)
CLVET_VECTORS(int)
CLVET_VECTORS(uint)
CLVET_VECTORS(float)
