/* Rounding floats into blocks. quant.c draws the layouts.
 *
 * The K types search for each group's scale: plain minimum-to-maximum rounding spends levels on
 * outliers and costs a model noticeably more. */
#include "core/base/half.h"
#include "core/base/memory.h"
#include "core/format/quant.h"

#include <math.h>

/* Level q of a group stands for scale * q - offset. */
typedef struct {
    float scale;
    float offset;
} Grid;

static void store_u16(uint8_t *bytes, uint16_t value)
{
    bytes[0] = (uint8_t)value;
    bytes[1] = (uint8_t)(value >> 8);
}

/* Returns the value as it will be read back. */
static float store_f16(uint8_t *bytes, float value)
{
    store_u16(bytes, float_to_f16(value));
    return float_from_f16(float_to_f16(value));
}

static float inverse(float value)
{
    return value != 0 ? 1 / value : 0;
}

/* The nearest whole number in a range. NaN gives `lowest`. */
static inline int nearest(float value, int lowest, int highest)
{
    float above = value - (float)lowest + 0.5f;
    above = above > 0 ? above : 0;
    above = above < (float)(highest - lowest) ? above : (float)(highest - lowest);
    return (int)above + lowest;
}

/* The value farthest from zero, with its sign. */
static float extreme(const float *values, int count)
{
    float found = 0;
    for (int i = 0; i < count; i++)
        if (fabsf(values[i]) > fabsf(found))
            found = values[i];
    return found;
}

static void encode_q8_0(const float *values, uint8_t *block)
{
    float d = fabsf(extreme(values, 32)) / 127;
    float factor = inverse(d);
    store_f16(block, d);
    for (int i = 0; i < 32; i++)
        block[2 + i] = (uint8_t)nearest(roundf(values[i] * factor), -127, 127);
}

/* Tries mapping the extreme of 16 values to points around level -32, refits each rounding by
 * least squares, and keeps the best. Large weights count for more, as they do in a product. */
static float search_q6_scale(const float *values)
{
    float reciprocal = inverse(extreme(values, 16));
    float best_scale = 0;
    float best_fit = 0;
    for (int trial = -8; trial <= 8; trial++) {
        float factor = -(32 + 0.125f * (float)trial) * reciprocal;
        float cross = 0;
        float squares = 0;
        for (int i = 0; i < 16; i++) {
            float level = (float)nearest(values[i] * factor, -32, 31);
            float weighted = fabsf(values[i]) * level;
            cross += weighted * values[i];
            squares += weighted * level;
        }
        if (squares > 0 && cross * cross > best_fit * squares) {
            best_scale = cross / squares;
            best_fit = cross * best_scale;
        }
    }
    return best_scale;
}

static void encode_q6_k(const float *values, uint8_t *block)
{
    float scales[16];
    for (int group = 0; group < 16; group++)
        scales[group] = search_q6_scale(values + group * 16);
    memset(block, 0, 192);
    float d = store_f16(block + 208, extreme(scales, 16) / -128);
    for (int group = 0; group < 16; group++) {
        int scale = nearest(scales[group] * inverse(d), -128, 127);
        float factor = inverse(d * (float)scale);
        block[192 + group] = (uint8_t)scale;
        for (int i = group * 16; i < group * 16 + 16; i++) {
            int level = nearest(values[i] * factor, -32, 31) + 32;
            block[i / 128 * 64 + i % 64] |= (uint8_t)((level & 15) << (i / 64 % 2 * 4));
            block[128 + i / 128 * 32 + i % 32] |= (uint8_t)(level >> 4 << (i / 32 % 4 * 2));
        }
    }
}

/* Rounds 32 values on `grid`, refits the grid to those levels, and returns the weighted squared
 * error of the refit. */
static float refit_q4_grid(const float *values, const float *weights, Grid *grid)
{
    float factor = inverse(grid->scale);
    float levels[32];
    float total = 0, sum_q = 0, sum_qq = 0, sum_x = 0, sum_qx = 0;
    for (int i = 0; i < 32; i++) {
        levels[i] = (float)nearest((values[i] + grid->offset) * factor, 0, 15);
        total += weights[i];
        sum_q += weights[i] * levels[i];
        sum_qq += weights[i] * levels[i] * levels[i];
        sum_x += weights[i] * values[i];
        sum_qx += weights[i] * levels[i] * values[i];
    }
    float determinant = total * sum_qq - sum_q * sum_q;
    if (determinant > 1e-4f * total * sum_qq) {
        grid->scale = (total * sum_qx - sum_q * sum_x) / determinant;
        grid->offset = (grid->scale * sum_q - sum_x) / total;
        /* The format has no negative offsets. */
        if (grid->offset < 0)
            *grid = (Grid){sum_qx / sum_qq, 0};
    }
    float error = 0;
    for (int i = 0; i < 32; i++) {
        float miss = grid->scale * levels[i] - grid->offset - values[i];
        error += weights[i] * miss * miss;
    }
    return error;
}

static Grid search_q4_grid(const float *values)
{
    float lowest = 0;
    float highest = values[0];
    float squares = 0;
    for (int i = 0; i < 32; i++) {
        lowest = MIN(lowest, values[i]);
        highest = MAX(highest, values[i]);
        squares += values[i] * values[i];
    }
    float weights[32];
    for (int i = 0; i < 32; i++)
        weights[i] = sqrtf(squares / 32) + fabsf(values[i]);

    Grid best = {0};
    float best_error = INFINITY;
    for (int trial = -5; trial <= 5; trial++) {
        Grid grid = {(highest - lowest) / (15 + 0.2f * (float)trial), -lowest};
        float error = refit_q4_grid(values, weights, &grid);
        if (error < best_error) {
            best = grid;
            best_error = error;
        }
    }
    return best;
}

static void encode_q4_k(const float *values, uint8_t *block)
{
    float scales[8];
    float offsets[8];
    for (int group = 0; group < 8; group++) {
        Grid grid = search_q4_grid(values + group * 32);
        scales[group] = grid.scale;
        offsets[group] = grid.offset;
    }
    memset(block, 0, 144);
    float d = store_f16(block, extreme(scales, 8) / 63);
    float dmin = store_f16(block + 2, extreme(offsets, 8) / 63);
    for (int group = 0; group < 8; group++) {
        int scale = nearest(scales[group] * inverse(d), 0, 63);
        int minimum = nearest(offsets[group] * inverse(dmin), 0, 63);
        uint8_t *s = block + 4 + group % 4;
        s[0] |= (uint8_t)(group < 4 ? scale : scale >> 4 << 6);
        s[4] |= (uint8_t)(group < 4 ? minimum : minimum >> 4 << 6);
        s[8] |= (uint8_t)(group < 4 ? 0 : (scale & 15) | (minimum & 15) << 4);
        float factor = inverse(d * (float)scale);
        for (int i = 0; i < 32; i++) {
            int level = nearest((values[group * 32 + i] + dmin * (float)minimum) * factor, 0, 15);
            block[16 + group / 2 * 32 + i] |= (uint8_t)(level << (group % 2 * 4));
        }
    }
}

static void encode_f32(const float *values, uint8_t *block)
{
    memcpy(block, values, sizeof *values);
}

static void encode_f16(const float *values, uint8_t *block)
{
    store_u16(block, float_to_f16(*values));
}

static void encode_bf16(const float *values, uint8_t *block)
{
    store_u16(block, float_to_bf16(*values));
}

static void (*const encoders[TYPE_COUNT])(const float *values, uint8_t *block) = {
    [TYPE_F32] = encode_f32,   [TYPE_F16] = encode_f16,   [TYPE_BF16] = encode_bf16,
    [TYPE_Q8_0] = encode_q8_0, [TYPE_Q6_K] = encode_q6_k, [TYPE_Q4_K] = encode_q4_k,
};

bool quant_can_encode(DataType type)
{
    return encoders[type] != NULL;
}

void quant_encode(DataType type, const float *values, void *blocks, size_t count)
{
    uint8_t *bytes = blocks;
    for (size_t i = 0; i < count; i += (size_t)type_info[type].block_length) {
        encoders[type](values + i, bytes);
        bytes += type_info[type].block_bytes;
    }
}
