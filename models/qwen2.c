/* Qwen2 and Qwen2.5: Llama's layer with biases on the queries, keys and values. */
#include "models/blocks.h"
#include "models/models.h"

static ValueId layer(Network *network, ValueId x)
{
    ValueId normed = block_norm(network, ATTENTION_NORM, x, network->model->width);
    ValueId queries = block_heads(network, QUERY, normed, BIAS_REQUIRED);
    ValueId keys = block_heads(network, KEY, normed, BIAS_REQUIRED);
    ValueId values = block_heads(network, VALUE, normed, BIAS_REQUIRED);
    x = block_attention(network, x, queries, keys, values);
    return block_feed_forward(network, x);
}

static bool build(const Family *family, const Checkpoint *checkpoint, const Hyperparameters *model,
                  Graph *graph, Error *error)
{
    return block_decoder(family, checkpoint, model, layer, graph, error);
}

const Family qwen2_family = {
    .name = "Qwen2",
    .architecture = "qwen2",
    .class_name = "Qwen2ForCausalLM",
    .rules = {.window_rule = WINDOW_BY_LAYER, .window = 4096, .rope_base = 1e4, .epsilon = 1e-6},
    .build = build,
};
