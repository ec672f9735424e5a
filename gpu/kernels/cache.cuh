/* The KV cache on the card. In a block, each KV head of a layer has its keys and then its values.
 *
 * Elements go in fours. Keys are [four][position], so that a warp with a position in each lane
 * reads neighbours; values are [position][four], for a warp with a four in each lane. In Q8_0 the
 * codes lie so, and an f16 scale for each 32 elements follows as [group][position]. */
#pragma once

#include "gpu/kernels/common.cuh"

typedef enum { KEYS, VALUES } Side;

DEVICE uint8_t *cache_side(const DeviceCache &cache, int block, int head, Side side)
{
    int size = cache.shape.head_size;
    size_t bytes = CACHE_BLOCK * (cache.type == TYPE_F16 ? 2 * size : size + size / 16);
    return cache.step.blocks[block] + cache.offset + (2 * head + side) * bytes;
}

DEVICE int four_index(const DeviceCache &cache, Side side, int slot, int four)
{
    return side == KEYS ? four * CACHE_BLOCK + slot : slot * (cache.shape.head_size / 4) + four;
}

DEVICE uint16_t *scale_of(const DeviceCache &cache, const uint8_t *base, int slot, int four)
{
    return (uint16_t *)(base + CACHE_BLOCK * cache.shape.head_size) + four / 8 * CACHE_BLOCK + slot;
}

DEVICE float4 cache_load(const DeviceCache &cache, const uint8_t *base, Side side, int slot,
                         int four)
{
    int index = four_index(cache, side, slot, four);
    if (cache.type == TYPE_F16) {
        uint2 halves = ((const uint2 *)base)[index];
        return make_float4(from_f16(halves.x), from_f16(halves.x >> 16), from_f16(halves.y),
                           from_f16(halves.y >> 16));
    }
    uint32_t codes = ((const uint32_t *)base)[index];
    float scale = from_f16(*scale_of(cache, base, slot, four));
    return make_float4(scale * signed_byte(codes, 0), scale * signed_byte(codes, 1),
                       scale * signed_byte(codes, 2), scale * signed_byte(codes, 3));
}

DEVICE int window_start(const Attention &attention, int position)
{
    return attention.window ? max(position - attention.window + 1, 0) : 0;
}
