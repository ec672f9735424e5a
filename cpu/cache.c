/* RoPE, and writing keys and values into the cache. */
#include "cpu/cache.h"

#include "core/format/quant.h"

#include <math.h>
#include <string.h>

/* A row of the table is head_size cosines and then as many sines. */
static float *turns_row(const Run *run, int token)
{
    return run->turns->table + (size_t)token * 2 * run->graph->head_shape.head_size;
}

size_t turns_bytes(const Plan *plan)
{
    return sizeof(float) * plan->limits.max_samples * 2 * plan->graph.head_shape.head_size;
}

static int pair_count(const Run *run)
{
    return (int)tensor_count(graph_tensor(run->graph, run->node->rope.frequencies));
}

static void fill_turns(void *context, int token, int thread)
{
    (void)thread;
    const Run *run = context;
    const Rope *rope = &run->node->rope;
    int pairs = pair_count(run);
    float *cosines = turns_row(run, token);
    float *sines = cosines + run->graph->head_shape.head_size;
    for (int pair = 0; pair < pairs; pair++) {
        float frequency = host_float(host_vector(run->graph, rope->frequencies), pair);
        float sine;
        float cosine;
        sincosf((float)(run->step->position + token) * frequency, &sine, &cosine);
        int first = rope->interleaved ? 2 * pair : pair;
        int second = first + (rope->interleaved ? 1 : pairs);
        cosines[first] = cosine * rope->magnitude;
        cosines[second] = cosines[first];
        sines[second] = sine * rope->magnitude;
        sines[first] = -sines[second];
    }
}

static void update_turns(const Run *run)
{
    const Rope *wanted = &run->node->rope;
    Rope *made = &run->turns->rope;
    if (made->frequencies == wanted->frequencies && made->magnitude == wanted->magnitude &&
        made->interleaved == wanted->interleaved)
        return;
    *made = *wanted;
    run_items(run, run->step->samples, fill_turns, (void *)run);
}

/* One head, normalised if there is a norm, and turned if there is a RoPE. */
static void turn_head(const Run *run, Norm norm, int token, const float *input, float *output)
{
    const RowKernels *kernels = run->kernels->rows;
    int size = run->graph->head_shape.head_size;
    if (norm.length > 0)
        kernels->norm(input, host_vector(run->graph, norm.weight), norm.epsilon, output, size);
    else
        memcpy(output, input, (size_t)size * sizeof *output);
    if (run->node->rope.frequencies)
        kernels->rotate(output, turns_row(run, token), turns_row(run, token) + size,
                        pair_count(run), run->node->rope.interleaved);
}

static void turn_token(void *context, int token, int thread)
{
    (void)thread;
    const Run *run = context;
    Matrix input = run_value(run, run->node->inputs[0]);
    float *output = matrix_row(run_value(run, run->node->outputs[0]), token);
    for (int start = 0; start < input.width; start += run->graph->head_shape.head_size)
        turn_head(run, (Norm){0}, token, matrix_row(input, token) + start, output + start);
}

void rope_node(const Run *run)
{
    update_turns(run);
    run_items(run, run->step->samples, turn_token, (void *)run);
}

/* Stores a head at `slot` of one side of a block; its elements go `stride` apart from `first`. */
static void store_head(const Run *run, const float *head, uint8_t *side, int slot, int first,
                       int stride)
{
    int size = run->graph->head_shape.head_size;
    if (run->plan->limits.cache_type == TYPE_F16) {
        uint16_t halves[MAX_HEAD_SIZE];
        uint16_t *to = (uint16_t *)side + first;
        run->kernels->rows->to_f16(head, stride == 1 ? to : halves, size);
        for (int element = 0; stride > 1 && element < size; element++)
            to[element * stride] = halves[element];
        return;
    }
    for (int start = 0; start < size; start += 32) {
        uint8_t block[2 + 32];
        quant_encode(TYPE_Q8_0, head + start, block, 32);
        memcpy(cached_scales(side, size, start) + slot, block, sizeof(uint16_t));
        for (int element = 0; element < 32; element++)
            side[first + (start + element) * stride] = block[2 + element];
    }
}

/* An item is one KV head in one block, so no two threads write to the same cache line. */
static void write_block(void *context, int item, int thread)
{
    (void)thread;
    const Run *run = context;
    const Node *node = run->node;
    HeadShape shape = run->graph->head_shape;
    int head = item % shape.kv_heads;
    int group_width = shape.heads / shape.kv_heads * shape.head_size;
    int position = run->step->position;
    int block_start = (position / CACHE_BLOCK + item / shape.kv_heads) * CACHE_BLOCK;
    int end = MIN(block_start + CACHE_BLOCK - position, run->step->samples);
    CachedHead cached = cached_head(run, head, block_start);
    Matrix keys = run_value(run, node->inputs[0]);
    Matrix values = run_value(run, node->inputs[1]);
    Matrix queries = run_value(run, node->inputs[2]);
    Matrix output = run_value(run, node->outputs[0]);
    for (int token = MAX(block_start - position, 0); token < end; token++) {
        int slot = position + token - block_start;
        prefetch_columns(keys, token + 2, head * shape.head_size, shape.head_size);
        prefetch_columns(values, token + 2, head * shape.head_size, shape.head_size);
        prefetch_columns(queries, token + 2, head * group_width, group_width);
        prefetch_columns(output, token + 2, head * group_width, group_width);
        float key[MAX_HEAD_SIZE];
        turn_head(run, node->key_norm, token, matrix_row(keys, token) + head * shape.head_size,
                  key);
        store_head(run, key, cached.keys, slot, slot, CACHE_BLOCK);
        store_head(run, matrix_row(values, token) + head * shape.head_size, cached.values, slot,
                   slot * shape.head_size, 1);
        for (int start = head * group_width; queries.data && start < (head + 1) * group_width;
             start += shape.head_size)
            turn_head(run, node->query_norm, token, matrix_row(queries, token) + start,
                      matrix_row(output, token) + start);
    }
}

void cache_write_node(const Run *run)
{
    if (run->node->rope.frequencies)
        update_turns(run);
    int position = run->step->position;
    int blocks = (position + run->step->samples - 1) / CACHE_BLOCK - position / CACHE_BLOCK + 1;
    run_items(run, blocks * run->graph->head_shape.kv_heads, write_block, (void *)run);
}
