/* The names of weights in each format, and the ways in which experts are stored. */
#include "models/weights.h"

#include "core/base/memory.h"
#include "core/format/quant.h"

#include <stdio.h>
#include <string.h>

typedef struct {
    char text[96];
} Name;

static const struct {
    const char *gguf;
    const char *transformers;
} names[PURPOSE_COUNT] = {
    [EMBEDDING] = {"token_embd", "model.embed_tokens"},
    [OUTPUT_NORM] = {"output_norm", "model.norm"},
    [OUTPUT] = {"output", "lm_head"},
    [ROPE_DIVISORS] = {"rope_freqs", "rope_freqs"},
    [ATTENTION_NORM] = {"attn_norm", "input_layernorm"},
    [QUERY] = {"attn_q", "self_attn.q_proj"},
    [KEY] = {"attn_k", "self_attn.k_proj"},
    [VALUE] = {"attn_v", "self_attn.v_proj"},
    [ATTENTION_OUTPUT] = {"attn_output", "self_attn.o_proj"},
    [QUERY_NORM] = {"attn_q_norm", "self_attn.q_norm"},
    [KEY_NORM] = {"attn_k_norm", "self_attn.k_norm"},
    [FEED_FORWARD_NORM] = {"ffn_norm", "post_attention_layernorm"},
    [GATE] = {"ffn_gate", "mlp.gate_proj"},
    [UP] = {"ffn_up", "mlp.up_proj"},
    [DOWN] = {"ffn_down", "mlp.down_proj"},
    [ROUTER] = {"ffn_gate_inp", "mlp.gate"},
};

#define name_format(name, ...) (snprintf((name)->text, sizeof(name)->text, __VA_ARGS__), *(name))

static bool is_gguf(const Network *network)
{
    return network->checkpoint->format == CHECKPOINT_GGUF;
}

static const CatalogEntry *find(const Network *network, Name name)
{
    return catalog_find(&network->checkpoint->catalog, name.text);
}

static Name gguf_name(const Network *network, Purpose purpose, const char *kind)
{
    Name name;
    if (purpose < ATTENTION_NORM)
        return name_format(&name, "%s.%s", names[purpose].gguf, kind);
    return name_format(&name, "blk.%d.%s.%s", network->graph.layer, names[purpose].gguf, kind);
}

static Name file_name(const Network *network, Purpose purpose, const char *kind)
{
    Name name;
    int layer = network->graph.layer;
    if (is_gguf(network))
        return gguf_name(network, purpose, kind);
    if (purpose < ATTENTION_NORM)
        return name_format(&name, "%s.%s", names[purpose].transformers, kind);
    if (purpose == ROUTER &&
        find(network, name_format(&name, "model.layers.%d.block_sparse_moe.gate.%s", layer, kind)))
        return name;
    return name_format(&name, "model.layers.%d.%s.%s", layer, names[purpose].transformers, kind);
}

static const Tensor *take(Network *network, Name name, int rank, const int64_t *shape)
{
    if (network->graph.failed)
        return NULL;
    Error error;
    const Tensor *tensor = checkpoint_weight(network->checkpoint, name.text, rank, shape, &error);
    if (tensor)
        network->taken[find(network, name) - network->checkpoint->catalog.entries] = true;
    else
        graph_fail(&network->graph, "%s", error.message);
    return tensor;
}

static WeightId add_floats(Network *network, const char *name, DataType type, const void *data,
                           int64_t length)
{
    Tensor floats;
    Error error;
    if (!tensor_allocate(&floats, TYPE_F32, 1, &length, &error)) {
        graph_fail(&network->graph, "%s", error.message);
        return 0;
    }
    quant_decode(type, data, (float *)floats.data, (size_t)length);
    WeightId weight = graph_weight(&network->graph, name, &floats);
    storage_release(floats.storage);
    return weight;
}

bool weights_has(const Network *network, Purpose purpose, const char *kind)
{
    return find(network, file_name(network, purpose, kind)) != NULL;
}

WeightId weights_matrix(Network *network, Purpose purpose, int rows, int columns)
{
    const Tensor *tensor =
        take(network, file_name(network, purpose, "weight"), 2, (int64_t[]){rows, columns});
    Name name = gguf_name(network, purpose, "weight");
    return tensor ? graph_weight(&network->graph, name.text, tensor) : 0;
}

WeightId weights_vector(Network *network, Purpose purpose, const char *kind, int length)
{
    const Tensor *tensor = take(network, file_name(network, purpose, kind), 1, (int64_t[]){length});
    Name name = gguf_name(network, purpose, kind);
    return tensor ? add_floats(network, name.text, tensor->type, tensor->data, length) : 0;
}

/* As in early Mixtral GGUFs. */
static Name gguf_expert_name(const Network *network, Purpose purpose, int expert)
{
    Name kind;
    kind = name_format(&kind, "%d.weight", expert);
    return gguf_name(network, purpose, kind.text);
}

static Name lone_expert_name(const Network *network, Purpose purpose, int expert)
{
    static const char *const mixtral[] = {"w1", "w3", "w2"};
    static const char *const qwen[] = {"gate_proj", "up_proj", "down_proj"};
    Name name;
    int layer = network->graph.layer;
    if (is_gguf(network))
        return gguf_expert_name(network, purpose, expert);
    if (find(network, name_format(&name, "model.layers.%d.block_sparse_moe.gate.weight", layer)))
        return name_format(&name, "model.layers.%d.block_sparse_moe.experts.%d.%s.weight", layer,
                           expert, mixtral[purpose - GATE]);
    return name_format(&name, "model.layers.%d.mlp.experts.%d.%s.weight", layer, expert,
                       qwen[purpose - GATE]);
}

static Name stack_name(const Network *network, Purpose purpose)
{
    Name name;
    int layer = network->graph.layer;
    if (is_gguf(network))
        return name_format(&name, "blk.%d.%s_exps.weight", layer, names[purpose].gguf);
    return name_format(&name, "model.layers.%d.mlp.experts.%s_proj", layer,
                       purpose == DOWN ? "down" : "gate_up");
}

WeightId weights_experts(Network *network, Purpose purpose, int rows, int columns)
{
    /* In a stack from transformers, each expert's gate is followed by its up matrix. */
    int matrices = !is_gguf(network) && purpose != DOWN ? 2 : 1;
    int experts = network->model->experts;
    int64_t shape[] = {rows, columns};
    Name stack = stack_name(network, purpose);
    bool stacked = find(network, stack) != NULL;
    WeightId first = 0;
    for (int expert = 0; expert < experts; expert++) {
        const Tensor *tensor =
            stacked ? take(network, stack, 3, (int64_t[]){experts, matrices * shape[0], columns})
                    : take(network, lone_expert_name(network, purpose, expert), 2, shape);
        if (!tensor)
            return 0;
        Tensor matrix = tensor_view(tensor->type, 2, shape, tensor->data, tensor->storage);
        if (stacked)
            matrix.data += tensor_bytes(&matrix) *
                           (size_t)(expert * matrices + (purpose == UP ? matrices - 1 : 0));
        Name name = gguf_expert_name(network, purpose, expert);
        WeightId weight = graph_weight(&network->graph, name.text, &matrix);
        first = expert == 0 ? weight : first;
    }
    return first;
}

WeightId weights_rope(Network *network)
{
    int pairs = network->model->rope.dimensions / 2;
    float frequencies[MAX_HEAD_SIZE / 2];
    rope_frequencies(&network->model->rope, frequencies);
    if (is_gguf(network) && weights_has(network, ROPE_DIVISORS, "weight")) {
        const Tensor *tensor =
            take(network, gguf_name(network, ROPE_DIVISORS, "weight"), 1, (int64_t[]){pairs});
        if (!tensor)
            return 0;
        float divisors[MAX_HEAD_SIZE / 2];
        quant_decode(tensor->type, tensor->data, divisors, (size_t)pairs);
        for (int pair = 0; pair < pairs; pair++)
            frequencies[pair] /= divisors[pair];
    }
    return add_floats(network, FAMILY_ROPE_WEIGHT, TYPE_F32, frequencies, pairs);
}

void weights_check_all_taken(Network *network)
{
    const Catalog *catalog = &network->checkpoint->catalog;
    for (size_t i = 0; i < catalog->count; i++) {
        /* transformers, too, passes over old RoPE tables and heads that were added for training. */
        const char *name = catalog->entries[i].name;
        bool matters = is_gguf(network) ||
                       (strstr(name, "model.layers.") == name && !strstr(name, "rotary_emb"));
        if (matters && !network->taken[i])
            graph_fail(&network->graph,
                       "%s: tensor %s has no place in this family, so the variant is not supported",
                       network->checkpoint->path, name);
    }
}
