// Stores that bypass the caches. With them, x86 writes whole cache lines without reading them first.
#pragma once
#include "vectors.h"

#if defined(ON_POCL) && defined(__SSE2__)
#define CAN_STREAM 1
// `to` is aligned to the vector. The empty statement keeps LLVM from merging this store with an ordinary one.
#define STREAM(type, value, to)                                 \
    __builtin_nontemporal_store(value, (global V(type) *)(to)); \
    __asm__ volatile("")
// A kernel that `streams` ends with this: such stores are not ordered with the one that tells the host of its end.
#define END_STREAMS(streams) \
    if (streams)             \
    __builtin_ia32_sfence()
#else
#define CAN_STREAM 0
#define STREAM(type, value, to)
#define END_STREAMS(streams)
#endif
