/* Vector operations for AVX-512 with VNNI. */
#pragma once

#include "cpu/simd/x86.h"

enum { PARTIAL_IS_SHORT = false, TILE_TOKENS = 6 };

INLINE Ints partial_dot(Ints partial, Ints weights, Ints activations)
{
    return (Ints)_mm512_dpbusd_epi32((__m512i)partial, (__m512i)weights, (__m512i)activations);
}

INLINE Ints partial_finish(Ints partial)
{
    return partial;
}

INLINE Ints8 bytes_dot(Bytes32 weights, Bytes32 activations)
{
    return (Ints8)_mm256_dpbusd_epi32(_mm256_setzero_si256(), (__m256i)weights,
                                      (__m256i)activations);
}

INLINE Floats floats_from_f16(const void *halves)
{
    return (Floats)_mm512_cvtph_ps(LOAD(__m256i, halves));
}

INLINE Floats floats_from_bf16(const void *halves)
{
    return (Floats)((Words)_mm512_cvtepu16_epi32(LOAD(__m256i, halves)) << 16);
}

INLINE Floats floats_from_bytes(const int8_t *bytes)
{
    return __builtin_convertvector((Ints)_mm512_cvtepi8_epi32(LOAD(__m128i, bytes)), Floats);
}

INLINE void floats_to_f16(Floats values, void *halves)
{
    STORE(__m256i, halves, _mm512_cvtps_ph((__m512)values, _MM_FROUND_TO_NEAREST_INT));
}

/* Gives `right` when either is NaN. */
INLINE Floats floats_max(Floats left, Floats right)
{
    return (Floats)_mm512_max_ps((__m512)left, (__m512)right);
}
