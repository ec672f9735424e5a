/* What the tuned device and the reference share: host memory, and a plan's values in it. */
#pragma once

#include "core/device.h"

void *host_alloc(Processor *processor, size_t bytes, Error *error);
void host_release(Processor *processor, void *memory, size_t bytes);
bool host_accepts(const Graph *graph, const Node *node);

/* A value during one step. */
typedef struct {
    float *data; /* NULL for no value */
    int rows;
    int width;
} Matrix;

Matrix host_value(const Plan *plan, const Step *step, ValueId value);

static inline float *matrix_row(Matrix matrix, int row)
{
    return matrix.data + (size_t)row * (size_t)matrix.width;
}

static inline size_t matrix_count(Matrix matrix)
{
    return (size_t)matrix.rows * (size_t)matrix.width;
}

/* An F32 weight, or NULL for none. It may be unaligned, so read it with host_float. */
static inline const uint8_t *host_vector(const Graph *graph, WeightId weight)
{
    return weight ? graph_tensor(graph, weight)->data : NULL;
}

static inline float host_float(const uint8_t *vector, size_t index)
{
    float value;
    __builtin_memcpy(&value, vector + index * sizeof value, sizeof value);
    return value;
}

/* Where the keys and values of one KV head lie, in the block that holds `position`. */
uint8_t *host_cache_head(const Plan *plan, const Step *step, int layer, int head, int position);

/* The first position that a query at `position` sees. */
static inline int host_window_start(const Node *node, int position)
{
    return node->window > 0 && position >= node->window ? position - node->window + 1 : 0;
}

/* Keeps the `experts->used` most probable experts, best first, with their weights in the mix.
 * The chosen probabilities are overwritten. */
void host_choose_experts(const Experts *experts, float *probabilities, int *chosen, float *weights);

/* The ops that only move data. Embedding fails on an index outside its table. */
bool host_embed(const Plan *plan, const Step *step, const Node *node, Error *error);
void host_constant(const Plan *plan, const Step *step, const Node *node);
void host_select(const Plan *plan, const Step *step, const Node *node);
void host_view(const Plan *plan, const Step *step, const Node *node);

void host_copy_input(const Plan *plan, const Step *step);
void host_copy_output(const Plan *plan, const Step *step);

/* Fills the step's probe for a node that began at `start` and has just ended. */
void host_probe_node(const Plan *plan, const Step *step, int node, int lane, double start);
