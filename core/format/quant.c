/* Decoding each type of block.
 *
 * The drawings give fields in file order with their sizes in bytes. d, m and dmin are half floats.
 * Inside a byte, the highest bits are on the left, and wN is (part of) weight N. */
#include "core/format/quant.h"

#include "core/base/half.h"

static const int8_t iq4_levels[16] = {-127, -104, -83, -65, -49, -35, -22, -10,
                                      1,    13,   25,  38,  53,  69,  89,  113};

static uint16_t load_u16(const uint8_t *bytes)
{
    return (uint16_t)(bytes[0] | bytes[1] << 8);
}

static float load_f16(const uint8_t *bytes)
{
    return float_from_f16(load_u16(bytes));
}

/* Field `index` of an array in which each group of `run` bytes holds `run` consecutive fields of
 * `bits` bits in its lowest bits, the next `run` fields above those, and so on. */
static inline int field(const uint8_t *bytes, unsigned index, unsigned bits, unsigned run)
{
    unsigned per_byte = 8 / bits;
    unsigned byte = bytes[index / (run * per_byte) * run + index % run];
    return (int)(byte >> (index / run % per_byte * bits) & ((1U << bits) - 1));
}

/* | d 2 | q 32, signed |                                                            w = d q */
static void decode_q8_0(const uint8_t *block, float *values)
{
    float d = load_f16(block);
    for (int i = 0; i < 32; i++)
        values[i] = d * (float)(int8_t)block[2 + i];
}

/* | d 2 | q 16 |          q[j] = | w(j+16) : wj |                             w = d (q - 8) */
static void decode_q4_0(const uint8_t *block, float *values)
{
    float d = load_f16(block);
    for (int i = 0; i < 32; i++)
        values[i] = d * (float)(field(block + 2, i, 4, 16) - 8);
}

/* | d 2 | m 2 | q 16 |    q as in Q4_0                                          w = d q + m */
static void decode_q4_1(const uint8_t *block, float *values)
{
    float d = load_f16(block);
    float m = load_f16(block + 2);
    for (int i = 0; i < 32; i++)
        values[i] = d * (float)field(block + 4, i, 4, 16) + m;
}

/* | h 4 | q 16 |          q as in Q4_0; bit i of h is the fifth bit of wi */
static int five_bits(const uint8_t *bytes, int i)
{
    return field(bytes + 4, i, 4, 16) | field(bytes, i, 1, 1) << 4;
}

/* | d 2 | h 4 | q 16 |                                                       w = d (q - 16) */
static void decode_q5_0(const uint8_t *block, float *values)
{
    float d = load_f16(block);
    for (int i = 0; i < 32; i++)
        values[i] = d * (float)(five_bits(block + 2, i) - 16);
}

/* | d 2 | m 2 | h 4 | q 16 |                                                    w = d q + m */
static void decode_q5_1(const uint8_t *block, float *values)
{
    float d = load_f16(block);
    float m = load_f16(block + 2);
    for (int i = 0; i < 32; i++)
        values[i] = d * (float)five_bits(block + 4, i) + m;
}

/* | d 2 | q 16 |          q as in Q4_0                                      w = d levels[q] */
static void decode_iq4_nl(const uint8_t *block, float *values)
{
    float d = load_f16(block);
    for (int i = 0; i < 32; i++)
        values[i] = d * (float)iq4_levels[field(block + 2, i, 4, 16)];
}

/* | d 2 | sh 2 | sl 4 | q 128 |                                    w = d (s - 32) levels[q]
 * Eight groups of 32, each packed as in Q4_0. Group g's scale has its low 4 bits in nibble g of
 * sl and its high 2 in bit pair g of sh. */
static void decode_iq4_xs(const uint8_t *block, float *values)
{
    for (int group = 0; group < 8; group++) {
        int scale = field(block + 4, group, 4, 1) | field(block + 2, group, 2, 1) << 4;
        float d = load_f16(block) * (float)(scale - 32);
        for (int i = group * 32; i < group * 32 + 32; i++)
            values[i] = d * (float)iq4_levels[field(block + 8, i, 4, 16)];
    }
}

/* | s 16 | q 64 | d 2 | dmin 2 |                                   w = d scale q - dmin min
 * Sixteen groups of 16.      s[g] = | min : scale |
 * In each half of the block: q[j] = | w(j+96) : w(j+64) : w(j+32) : wj | */
static void decode_q2_k(const uint8_t *block, float *values)
{
    for (int group = 0; group < 16; group++) {
        float d = load_f16(block + 80) * (float)(block[group] & 15);
        float m = load_f16(block + 82) * (float)(block[group] >> 4);
        for (int i = group * 16; i < group * 16 + 16; i++)
            values[i] = d * (float)field(block + 16, i, 2, 32) - m;
    }
}

/* | h 32 | q 64 | sl 8 | sh 4 | d 2 |                                w = d (s - 32) (q - 4)
 * Sixteen groups of 16. q has the low 2 bits as in Q2_K, and h the third:
 *   h[j]  = | w(j+224) : ... : w(j+32) : wj |
 *   sl[j] = | s(j+8) : sj |, the low 4 bits;  sh[j] = | s(j+12) : s(j+8) : s(j+4) : sj | */
static void decode_q3_k(const uint8_t *block, float *values)
{
    for (int group = 0; group < 16; group++) {
        int scale = field(block + 96, group, 4, 8) | field(block + 104, group, 2, 4) << 4;
        float d = load_f16(block + 108) * (float)(scale - 32);
        for (int i = group * 16; i < group * 16 + 16; i++)
            values[i] =
                d * (float)((field(block + 32, i, 2, 32) | field(block, i, 1, 32) << 2) - 4);
    }
}

/* | d 2 | dmin 2 | s 12 | h 32, Q5_K only | q 128 |                w = d scale q - dmin min
 * Eight groups of 32, with 6-bit scales and mins. For j < 4:
 *   s[j]   = | scale(j+4) high 2 : scale j |
 *   s[j+4] = | min(j+4) high 2   : min j   |
 *   s[j+8] = | min(j+4) low 4 : scale(j+4) low 4 |
 * In each quarter of the block, q[j] = | w(j+32) : wj |. h has the fifth bits as in Q3_K. */
static inline void decode_with_mins(const uint8_t *block, const uint8_t *high, const uint8_t *low,
                                    float *values)
{
    for (int group = 0; group < 8; group++) {
        const uint8_t *s = block + 4 + group % 4;
        int scale = group < 4 ? s[0] & 63 : (s[8] & 15) | s[0] >> 6 << 4;
        int minimum = group < 4 ? s[4] & 63 : s[8] >> 4 | s[4] >> 6 << 4;
        float d = load_f16(block) * (float)scale;
        float m = load_f16(block + 2) * (float)minimum;
        for (int i = group * 32; i < group * 32 + 32; i++)
            values[i] =
                d * (float)(field(low, i, 4, 32) | (high ? field(high, i, 1, 32) << 4 : 0)) - m;
    }
}

static void decode_q4_k(const uint8_t *block, float *values)
{
    decode_with_mins(block, NULL, block + 16, values);
}

static void decode_q5_k(const uint8_t *block, float *values)
{
    decode_with_mins(block, block + 16, block + 48, values);
}

/* | q 128 | h 64 | s 16, signed | d 2 |                                    w = d s (q - 32)
 * Sixteen groups of 16. In each half of the block, q[j] = | w(j+64) : wj | has the low 4 bits;
 * h has the high 2, packed as q is in Q2_K. */
static void decode_q6_k(const uint8_t *block, float *values)
{
    for (int group = 0; group < 16; group++) {
        float d = load_f16(block + 208) * (float)(int8_t)block[192 + group];
        for (int i = group * 16; i < group * 16 + 16; i++)
            values[i] =
                d * (float)((field(block, i, 4, 64) | field(block + 128, i, 2, 32) << 4) - 32);
    }
}

static void (*const decoders[TYPE_COUNT])(const uint8_t *block, float *values) = {
    [TYPE_Q8_0] = decode_q8_0, [TYPE_Q6_K] = decode_q6_k,     [TYPE_Q5_K] = decode_q5_k,
    [TYPE_Q4_K] = decode_q4_k, [TYPE_Q3_K] = decode_q3_k,     [TYPE_Q2_K] = decode_q2_k,
    [TYPE_Q5_0] = decode_q5_0, [TYPE_Q5_1] = decode_q5_1,     [TYPE_Q4_0] = decode_q4_0,
    [TYPE_Q4_1] = decode_q4_1, [TYPE_IQ4_NL] = decode_iq4_nl, [TYPE_IQ4_XS] = decode_iq4_xs,
};

void quant_decode(DataType type, const void *blocks, float *values, size_t count)
{
    const uint8_t *bytes = blocks;
    if (type == TYPE_F32) {
        memcpy(values, bytes, count * sizeof *values);
    } else if (type == TYPE_F16) {
        for (size_t i = 0; i < count; i++)
            values[i] = load_f16(bytes + 2 * i);
    } else if (type == TYPE_BF16) {
        for (size_t i = 0; i < count; i++)
            values[i] = float_from_bf16(load_u16(bytes + 2 * i));
    } else {
        for (size_t i = 0; i < count; i += (size_t)type_info[type].block_length) {
            decoders[type](bytes, values + i);
            bytes += type_info[type].block_bytes;
        }
    }
}
