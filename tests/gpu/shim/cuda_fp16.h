/* CUDA's half floats, emulated on the host. */
#pragma once

#include "core/base/half.h"

struct __half {
    unsigned short bits;
};

inline __half __ushort_as_half(unsigned short bits)
{
    return {bits};
}

inline unsigned short __half_as_ushort(__half value)
{
    return value.bits;
}

inline float __half2float(__half value)
{
    return float_from_f16(value.bits);
}

inline __half __float2half_rn(float value)
{
    return {float_to_f16(value)};
}
