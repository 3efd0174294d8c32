// NVIDIA Hopper's barriers in local memory, and its engine that copies boxes of a tensor. wgmma.h multiplies them.
// Only for a device that `is_hopper`. Local memory is named by its address, as a uint.
#pragma once
#include "warp.h"

// OpenCL's compiler refuses some of Hopper's instructions, so they pass it as comments; see runtime/hopper.py.
#define SM_90A "//sm_90a "

// The bytes of a box's line, and of the map that describes a tensor to the engine.
#define LINE 128
#define MAP_BYTES 128

INLINE uint local_address(local const void *pointer)
{
    return (uint)(size_t)pointer;
}

// A box starts at a multiple of 1,024, so an array for boxes needs this many bytes more than they do.
#define BOX_ALIGNMENT 1024

INLINE uint first_box(local const void *array)
{
    return (local_address(array) + BOX_ALIGNMENT - 1) & -BOX_ALIGNMENT;
}

// Where a byte of a line lies in a box.
INLINE uint swizzled(int line, int byte)
{
    return line * LINE + (byte ^ line % 8 * 16);
}

INLINE void store_local(uint at, uint word)
{
    asm volatile("st.shared.b32 [%0], %1;" ::"r"(at), "r"(word));
}

// Starts to copy so many `bytes` to local memory without the engine, or zeros unless they are `wanted`.
// The `cache` "cg" passes the L1 cache by. That is faster than "ca" even where copies overlap, but takes only 16 bytes.
#define COPY_ASYNC(cache, bytes, to, from, wanted)                                           \
    asm volatile("cp.async." cache ".shared.global [%0], [%1], " #bytes ", %2;" ::"r"(to), \
                 "l"(from), "r"((wanted) ? bytes : 0))

INLINE void commit_copies(void)
{
    asm volatile("cp.async.commit_group;" ::: "memory");
}

// Until all but so many of the work item's last commits are done.
#define WAIT_FOR_COPIES(pending) asm volatile("cp.async.wait_group %0;" ::"n"(pending) : "memory")

// Shows the work item's stores in local memory to the engine and to the tensor cores.
INLINE void fence_async(void)
{
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

// A barrier takes 8 bytes. Its phase ends once so many have arrived, and the bytes that they announced.
INLINE void barrier_init(uint at, uint arrivals)
{
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(at), "r"(arrivals) : "memory");
}

INLINE void barrier_arrive(uint at)
{
    asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(at) : "memory");
}

INLINE void barrier_announce(uint at, uint bytes)
{
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(at), "r"(bytes) : "memory");
}

// Until the phase of that `parity` has ended. On a new barrier, that of parity 1 has.
INLINE void barrier_wait(uint at, uint parity)
{
    uint ended;
    do {
        asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], %2; selp.u32 %0, 1, 0, p; }"
                     : "=r"(ended)
                     : "r"(at), "r"(parity)
                     : "memory");
    } while (!ended);
}

// A place in a ring of stages, and the parity of the phase that its barriers are in.
typedef struct {
    uint stage, parity;
} Turn;

INLINE Turn next_turn(Turn turn, uint stages)
{
    return turn.stage == stages - 1 ? (Turn){0, turn.parity ^ 1} : (Turn){turn.stage + 1, turn.parity};
}

// Matrices of `lines` lines that are `pitch` bytes apart, each of `length` elements of `size` bytes (1, 2 or 4).
// The pitch is a multiple of 16, and so is the start of each matrix. A box has `box_lines` lines.
typedef struct {
    global const void *data;
    uint size, length, lines, box_lines;
    ulong pitch;
} Matrices;

#define SET_FIELD(field, bits, value) \
    SM_90A "tensormap.replace.tile." field ".shared::cta.b1024." bits " [%0], " value ";"
#define SET_CHOICE(field, choice) asm volatile(SET_FIELD(field, "b32", #choice) ::"r"(draft) : "memory")
#define SET_WORD(field, axis, x) \
    asm volatile(SET_FIELD(field, "b32", #axis ", %1") ::"r"(draft), "r"((uint)(x)) : "memory")
#define SET_LONG(field, value, x) asm volatile(SET_FIELD(field, "b64", value) ::"r"(draft), "l"(x) : "memory")

// A whole warp writes the `map`, by way of a `draft` in local memory. Both are aligned to MAP_BYTES.
// The map's third axis counts 16 bytes from `data`, so that a matrix may start anywhere.
INLINE void make_map(global void *map, uint draft, Matrices m)
{
    store_local(draft + 4 * lane_id(), 0);
    warp_barrier();
    if (lane_id() == 0) {
        SET_LONG("global_address", "%1", m.data);
        SET_CHOICE("rank", 2);
        SET_WORD("box_dim", 0, LINE / m.size);
        SET_WORD("box_dim", 1, m.box_lines);
        SET_WORD("box_dim", 2, 1);
        SET_WORD("global_dim", 0, m.length);
        SET_WORD("global_dim", 1, m.lines);
        SET_WORD("global_dim", 2, INT_MAX);
        SET_LONG("global_stride", "0, %1", m.pitch);
        SET_LONG("global_stride", "1, %1", 16ul);
        SET_WORD("element_stride", 0, 1);
        SET_WORD("element_stride", 1, 1);
        SET_WORD("element_stride", 2, 1);
        if (m.size == 2)
            SET_CHOICE("elemtype", 1);
        if (m.size == 4)
            SET_CHOICE("elemtype", 2);
        SET_CHOICE("swizzle_mode", 3);
    }
    warp_barrier();
    asm volatile("tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release.gpu.sync.aligned "
                 "[%0], [%1], 128;"
                 :
                 : "l"(map), "r"(draft)
                 : "memory");
}

// For a work item that will use a map, after a barrier with the warp that made it.
INLINE void acquire_map(global const void *map)
{
    asm volatile("fence.proxy.tensormap::generic.acquire.gpu [%0], 128;" ::"l"(map) : "memory");
}

// Starts to copy the box at (element, line) of a matrix. What lies outside it reads as 0.
// The bytes of the whole box count at the barrier `arrived`.
INLINE void load_box(uint to, global const void *map, int element, int line, int matrix, uint arrived)
{
    asm volatile("cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes "
                 "[%0], [%1, {%2, %3, %4}], [%5];"
                 :
                 : "r"(to), "l"(map), "r"(element), "r"(line), "r"(matrix), "r"(arrived)
                 : "memory");
}

// The other way. What lies outside the matrix is not written.
INLINE void store_box(uint from, global const void *map, int element, int line, int matrix)
{
    asm volatile("cp.async.bulk.tensor.3d.global.shared::cta.bulk_group [%0, {%1, %2, %3}], [%4]; "
                 "cp.async.bulk.commit_group;"
                 :
                 : "l"(map), "r"(element), "r"(line), "r"(matrix), "r"(from)
                 : "memory");
}

// Until the engine has read all but so many of the last boxes that this work item stored.
#define WAIT_FOR_STORES(pending) asm volatile("cp.async.bulk.wait_group.read %0;" ::"n"(pending) : "memory")
