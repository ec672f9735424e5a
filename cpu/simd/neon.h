/* Vector operations for Arm NEON with the dot-product instructions. */
#pragma once

#include "cpu/simd/portable.h"

#include <arm_neon.h>

enum { TILE_TOKENS = 6 };

INLINE Ints partial_dot(Ints partial, Ints weights, Ints activations)
{
    return (Ints)vdotq_s32((int32x4_t)partial, (int8x16_t)weights, (int8x16_t)activations);
}

INLINE Bytes32 bytes_lookup(Bytes32 table, Bytes32 indexes)
{
    Halves tables = {.bytes = table};
    Halves found = {.bytes = indexes};
    for (int half = 0; half < 2; half++)
        found.byte_halves[half] = (Bytes16)vqtbl1q_u8((uint8x16_t)tables.byte_halves[half],
                                                      (uint8x16_t)found.byte_halves[half]);
    return found.bytes;
}

INLINE Floats floats_from_f16(const void *halves)
{
    return (Floats)vcvt_f32_f16((float16x4_t)LOAD(Shorts4, halves));
}

INLINE void floats_to_f16(Floats values, void *halves)
{
    STORE(Shorts4, halves, (Shorts4)vcvt_f16_f32((float32x4_t)values));
}
