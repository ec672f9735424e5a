/* Batched products of BF16 weights on AVX-512's BF16 instructions, which take two weights in each
 * lane and so do twice the work of FP32. Only the AVX-512 build has this file. */
#include "cpu/simd/vector.h"

enum { PAIRS = CHUNK / 2 };

static void prepare(const float *chunk, void *prepared)
{
    for (int index = 0; index < CHUNK; index += LANES)
        STORE(__m256i, (uint16_t *)prepared + index,
              (__m256i)_mm512_cvtneps_pbh(LOAD(__m512, chunk + index)));
}

/* Turns one chunk of TILE_ROWS rows so that a lane holds a pair of weights of one row. */
static void fill_strip(const Product *product, int first_row, int start, int depth)
{
    size_t row_bytes = type_bytes(TYPE_BF16, (size_t)product->width);
    for (int lane = 0; lane < TILE_ROWS; lane += 8) {
        for (int index = 0; index < depth; index += 16) {
            Ints8 vectors[8] = {{0}};
            UNROLLED
            for (int row = 0; row < 8; row++) {
                const uint8_t *from = product->weights + type_bytes(TYPE_BF16, start + index) +
                                      MIN(first_row + lane + row, product->rows - 1) * row_bytes;
                if (index + 16 <= depth)
                    vectors[row] = LOAD(Ints8, from);
                else
                    memcpy(&vectors[row], from, type_bytes(TYPE_BF16, depth - index));
            }
            store_transposed(vectors, (int32_t *)product->scratch + index / 2 * TILE_ROWS + lane,
                             TILE_ROWS);
        }
    }
}

#define EACH_SUM(token, side)                                                                      \
    UNROLLED                                                                                       \
    for (int(token) = 0; (token) < tokens; (token)++)                                              \
        UNROLLED                                                                                   \
    for (int(side) = 0; (side) < 2; (side)++)

INLINE void add_tile(int tokens, const Ints *strip, int pairs, const int32_t *input, float *sums)
{
    __m512 totals[8][2];
    EACH_SUM (token, side)
        totals[token][side] = LOAD(__m512, sums + token * PANEL_ROWS + side * LANES);
    for (int pair = 0; pair < pairs; pair++) {
        EACH_SUM (token, side) {
            Ints two = (Ints){0} + LOAD(int32_t, input + token * PAIRS + pair);
            totals[token][side] = _mm512_dpbf16_ps(totals[token][side],
                                                   (__m512bh)strip[2 * pair + side], (__m512bh)two);
        }
    }
    EACH_SUM (token, side)
        STORE(__m512, sums + token * PANEL_ROWS + side * LANES, totals[token][side]);
}

static void panel(const Product *product)
{
    memset(product->sums, 0, (size_t)product->tokens * PANEL_ROWS * sizeof(float));
    int rows_per_tile = (int)divide_up(TILE_ROWS, divide_up((size_t)product->tokens, 8));
    for (int start = 0; start < product->width; start += CHUNK) {
        const int32_t *input =
            (const int32_t *)(product->input + start / CHUNK * product->chunk_stride);
        int depth = MIN(CHUNK, product->width - start);
        int pairs = (depth + 1) / 2;
        Upcoming next = upcoming_after(TYPE_BF16, product, type_bytes(TYPE_BF16, start));
        for (int row = 0; row < product->rows; row += TILE_ROWS) {
            fill_strip(product, row, start, depth);
            for (int token = 0, tokens = 0; token < product->tokens; token += tokens) {
                int left = product->tokens - token;
                const int32_t *pairs_of_tokens = input + token * PAIRS;
                float *sums = product->sums + token * PANEL_ROWS + row;
                tokens = left >= 8 ? 8 : left >= 4 ? 4 : 1;
                upcoming_fetch(&next, rows_per_tile);
                if (tokens == 8)
                    add_tile(8, product->scratch, pairs, pairs_of_tokens, sums);
                else if (tokens == 4)
                    add_tile(4, product->scratch, pairs, pairs_of_tokens, sums);
                else
                    add_tile(1, product->scratch, pairs, pairs_of_tokens, sums);
            }
        }
    }
}

const Bf16Kernels SIMD(bf16) = {prepare, panel};
