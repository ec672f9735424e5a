/* Activations to bytes, with a scale for each block of 32.
 *
 * Where partial sums are 16 bits wide, each adds up the eight products of a half block that have
 * the same index / 2 % 2: a "lane". The scale keeps a lane's magnitudes under a budget, so that
 * no weights can overflow it and the integer arithmetic stays exact:
 *
 *   6-bit codes   63 * 520 < 2^15; two halves of 5-bit codes fit as well
 *   8-bit codes   128 * 255 < 2^15 once the offset is taken off, which may wrap on the way;
 *                 a pair of products saturates, so 255 * |a + b| < 2^15 too
 *
 * Each budget leaves room for rounding. A block with an outlier, where the error matters most, has
 * small lanes and so loses next to nothing. */
#pragma once

#include "cpu/simd/vector.h"

enum { LANE_BUDGET = 512, TIGHT_LANE_BUDGET = 248 };

/* Where four codes lie in a QuantisedChunk: in order, or with sixteen lanes as dot_sixteen.h has
 * the weights. */
INLINE int code_offset(int block, int step)
{
    return 4 * (LANES == 16 ? step % 4 * 16 + step / 4 * 8 + block : 8 * block + step);
}

INLINE Floats8 magnitudes(Floats8 values)
{
    return (Floats8)((Ints8)values & 0x7fffffff);
}

/* Of a block's four vectors: lanes 0 and 1 of the first half in elements 0 and 2, and those of
 * the second half in elements 4 and 6. */
INLINE Floats8 lane_sums(const Floats8 values[4])
{
    Floats8 first = values[0] + values[1];
    Floats8 second = values[2] + values[3];
    Floats8 sums = SHUFFLE8(first, second, 0, 1, 2, 3, 12, 13, 14, 15) +
                   SHUFFLE8(first, second, 4, 5, 6, 7, 8, 9, 10, 11);
    return sums + eight_swap_neighbours(sums);
}

/* The magnitude that becomes 127, in every element. NaN or infinity in the block comes through. */
INLINE Floats8 block_range(const float *block, bool tight)
{
    Floats8 sizes[4];
    Floats8 range = {0};
    UNROLLED
    for (int part = 0; part < 4; part++) {
        Floats8 values = LOAD(Floats8, block + 8 * part);
        sizes[part] = magnitudes(values);
        range = eight_max(range, sizes[part]);
        if (PARTIAL_IS_SHORT && tight)
            range = eight_max(range, magnitudes(values + eight_swap_neighbours(values)));
    }
    if (PARTIAL_IS_SHORT)
        range = eight_max(range,
                          lane_sums(sizes) * (127.0f / (tight ? TIGHT_LANE_BUDGET : LANE_BUDGET)));
    range = eight_max(range, eight_swap_halves(range));
    range = eight_max(range, eight_swap_pairs(range));
    return eight_max(range, eight_swap_neighbours(range));
}

INLINE int32_t start_value(int first_lane, int second_lane, bool tight)
{
    uint32_t offset = tight ? (int)WIDE_OFFSET : (int)HALVES_OFFSET;
    uint32_t first = (uint32_t)first_lane * -offset;
    uint32_t second = (uint32_t)second_lane * -offset;
    return (int32_t)(PARTIAL_IS_SHORT ? (first & 0xffff) | second << 16 : first + second);
}

INLINE void quantise_chunk(const float *chunk, bool tight, QuantisedChunk *to)
{
    /* Adding 1.5 * 2^23 rounds to the nearest whole number and leaves it in the low bits. */
    const Floats8 rounder = (Floats8){0} + 0x1.8p23f;
    Floats8 ranges;
    for (int block = 0; block < 8; block++)
        ranges[block] = block_range(chunk + 32 * block, tight)[0];
    Floats8 inverses = 127 / eight_max(ranges, (Floats8){0} + 1e-30f);
    STORE(Floats8, to->scales, ranges / 127);

    Ints8 blocks[8];
    for (int block = 0; block < 8; block++) {
        Floats8 rounded[4];
        Ints8 codes[4];
        UNROLLED
        for (int part = 0; part < 4; part++) {
            Floats8 shifted =
                LOAD(Floats8, chunk + 32 * block + 8 * part) * inverses[block] + rounder;
            rounded[part] = shifted - rounder;
            codes[part] = ((Ints8)shifted & 0x7fffff) - 0x400000;
        }
        blocks[block] = (Ints8)bytes_from_ints(codes);
        Floats8 lanes = lane_sums(rounded);
        Ints8 whole = __builtin_convertvector(lanes, Ints8);
        Floats8 halves = (lanes + eight_swap_pairs(lanes)) * to->scales[block];
        to->half_sums[0][block] = halves[0];
        to->half_sums[1][block] = halves[4];
        to->sums[block] = halves[0] + halves[4];
        to->starts[0][block] = start_value(whole[0], whole[2], tight);
        to->starts[1][block] = start_value(whole[4], whole[6], tight);
    }
    if (LANES == 16) {
        Ints8 steps[8];
        store_transposed(blocks, steps, 8);
        UNROLLED
        for (int step = 0; step < 8; step++)
            STORE(Ints8, to->codes + code_offset(0, step), steps[step]);
    } else {
        memcpy(to->codes, blocks, sizeof blocks);
    }
}
