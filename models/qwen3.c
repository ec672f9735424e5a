/* Qwen3 and Qwen3-MoE: each query and key head has a norm before RoPE. */
#include "models/blocks.h"
#include "models/models.h"

static ValueId layer(Network *network, ValueId x)
{
    ValueId normed = block_norm(network, ATTENTION_NORM, x, network->model->width);
    ValueId queries = block_heads(network, QUERY, normed, BIAS_IF_PRESENT);
    ValueId keys = block_heads(network, KEY, normed, BIAS_IF_PRESENT);
    ValueId values = block_heads(network, VALUE, normed, BIAS_IF_PRESENT);
    queries = block_norm(network, QUERY_NORM, queries, network->model->head_size);
    keys = block_norm(network, KEY_NORM, keys, network->model->head_size);
    x = block_attention(network, x, queries, keys, values);
    return block_feed_forward(network, x);
}

static bool build(const Family *family, const Checkpoint *checkpoint, const Hyperparameters *model,
                  Graph *graph, Error *error)
{
    return block_decoder(family, checkpoint, model, layer, graph, error);
}

const Family qwen3_family = {
    .name = "Qwen3",
    .architecture = "qwen3",
    .class_name = "Qwen3ForCausalLM",
    .rules = {.window_rule = WINDOW_BY_LAYER,
              .window = 4096,
              .head_size = 128,
              .rope_base = 1e4,
              .epsilon = 1e-6},
    .build = build,
};

const Family qwen3_moe_family = {
    .name = "Qwen3-MoE",
    .architecture = "qwen3moe",
    .class_name = "Qwen3MoeForCausalLM",
    .rules = {.window_rule = WINDOW_IF_ENABLED,
              .window = 4096,
              .rope_base = 1e4,
              .epsilon = 1e-6,
              .has_experts = true},
    .build = build,
};
