/* Llama 2 and 3, CodeLlama, SmolLM2, Mistral and Mixtral: one layer, and one GGUF architecture. */
#include "models/blocks.h"
#include "models/models.h"

static ValueId layer(Network *network, ValueId x)
{
    ValueId normed = block_norm(network, ATTENTION_NORM, x, network->model->width);
    ValueId queries = block_heads(network, QUERY, normed, BIAS_IF_PRESENT);
    ValueId keys = block_heads(network, KEY, normed, BIAS_IF_PRESENT);
    ValueId values = block_heads(network, VALUE, normed, BIAS_IF_PRESENT);
    x = block_attention(network, x, queries, keys, values);
    return block_feed_forward(network, x);
}

static bool build(const Family *family, const Checkpoint *checkpoint, const Hyperparameters *model,
                  Graph *graph, Error *error)
{
    return block_decoder(family, checkpoint, model, layer, graph, error);
}

const Family llama_family = {
    .name = "Llama",
    .architecture = "llama",
    .class_name = "LlamaForCausalLM",
    .rules = {.rope_base = 1e4, .epsilon = 1e-6},
    .interleaved_gguf = true,
    .build = build,
};

const Family mistral_family = {
    .name = "Mistral",
    .architecture = "llama",
    .class_name = "MistralForCausalLM",
    .rules = {.window_rule = WINDOW_ALWAYS, .window = 4096, .rope_base = 1e4, .epsilon = 1e-6},
    .interleaved_gguf = true,
    .build = build,
};

const Family mixtral_family = {
    .name = "Mixtral",
    .architecture = "llama",
    .class_name = "MixtralForCausalLM",
    .rules = {.window_rule = WINDOW_ALWAYS,
              .rope_base = 1e6,
              .epsilon = 1e-5,
              .has_experts = true,
              .normalise_experts = true},
    .interleaved_gguf = true,
    .build = build,
};
