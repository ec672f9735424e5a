/* Reading a model's sizes and options from GGUF metadata or from config.json. */
#include "core/format/hyperparameters.h"

#include "core/base/memory.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#define REQUIRED NAN

enum { MAX_WIDTH = 1 << 20, MAX_VOCABULARY = 1 << 22, MAX_CONTEXT = 1 << 30 };
enum { LARGEST_HEAD = 256, MOST_EXPERTS = 512 };

/* The first failure sticks, and later reads give harmless values. */
typedef struct {
    const Checkpoint *checkpoint;
    char architecture[ARCHITECTURE_NAME_SIZE];
    const json_t *json; /* the object being read; NULL for a GGUF */
    Error *error;
    bool failed;
} Source;

#define fail(source, ...)                                                                          \
    ((source)->failed = (source)->failed || !error_set((source)->error, __VA_ARGS__))

static const GgufValue *find_value(const Source *source, const char *key)
{
    char full[2 * ARCHITECTURE_NAME_SIZE];
    snprintf(full, sizeof full, "%s.%s", source->architecture, key);
    return gguf_find(&source->checkpoint->gguf, full);
}

/* A null counts as absent. */
static const json_t *find_json(const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);
    return json_is_null(value) ? NULL : value;
}

/* NaN for what is no number. A GGUF may repeat a number for each layer. */
static double gguf_number(const GgufValue *value)
{
    double first = NAN;
    double other = NAN;
    gguf_real(value, 0, &first);
    for (size_t i = 1; gguf_real(value, i, &other); i++)
        if (other != first)
            return NAN;
    return first;
}

/* Either key may be NULL where that format has no such setting. */
static double real(Source *source, const char *gguf_key, const char *json_key, double fallback,
                   double lowest, double highest)
{
    const char *key = source->json ? json_key : gguf_key;
    const json_t *json = key ? find_json(source->json, key) : NULL;
    const GgufValue *value = key ? find_value(source, key) : NULL;
    if (!json && !value && !isnan(fallback))
        return fallback;
    double number = json_is_number(json) ? json_number_value(json) : gguf_number(value);
    if (number >= lowest && number <= highest)
        return number;
    if (!json && !value)
        fail(source, "%s is missing", key);
    else if (isnan(number))
        fail(source, "%s should be one number", key);
    else
        fail(source, "%s is %.10g, outside the range %.10g to %.10g", key, number, lowest, highest);
    return lowest;
}

static int whole(Source *source, const char *gguf_key, const char *json_key, double fallback,
                 int lowest, int highest)
{
    double number = real(source, gguf_key, json_key, fallback, lowest, highest);
    if (number != floor(number))
        fail(source, "%s should be a whole number", source->json ? json_key : gguf_key);
    return (int)number;
}

static bool flag(Source *source, const char *gguf_key, const char *json_key, bool fallback)
{
    const json_t *json = json_key ? find_json(source->json, json_key) : NULL;
    if (json && !json_is_boolean(json))
        fail(source, "%s should be true or false", json_key);
    return json ? json_is_true(json) : whole(source, gguf_key, NULL, fallback, 0, 1) == 1;
}

/* The rows of a GGUF's matrix, or of each one in a stack. */
static int tensor_height(const Source *source, const char *name, int fallback)
{
    const CatalogEntry *entry = catalog_find(&source->checkpoint->catalog, name);
    if (!entry || entry->tensor.rank < 2)
        return fallback;
    return (int)MAX(MIN(entry->tensor.shape[entry->tensor.rank - 2], MAX_VOCABULARY), 1);
}

static void read_sizes(Source *source, const ConfigRules *rules, Hyperparameters *model)
{
    model->layers = whole(source, "block_count", "num_hidden_layers", REQUIRED, 1, MAX_LAYERS);
    model->width = whole(source, "embedding_length", "hidden_size", REQUIRED, 1, MAX_WIDTH);
    model->feed_forward =
        whole(source, "feed_forward_length", "intermediate_size", REQUIRED, 1, MAX_WIDTH);
    model->context =
        whole(source, "context_length", "max_position_embeddings", REQUIRED, 1, MAX_CONTEXT);
    model->epsilon = (float)real(source, "attention.layer_norm_rms_epsilon", "rms_norm_eps",
                                 source->json ? rules->epsilon : REQUIRED, 0, 1);
    if (source->json) {
        model->vocabulary = whole(source, NULL, "vocab_size", REQUIRED, 1, MAX_VOCABULARY);
        /* As in transformers, a stored output matrix wins over the flag. */
        model->tied = flag(source, NULL, "tie_word_embeddings", false) &&
                      !catalog_find(&source->checkpoint->catalog, "lm_head.weight");
    } else {
        model->vocabulary = tensor_height(source, "token_embd.weight", 1);
        model->tied = !catalog_find(&source->checkpoint->catalog, "output.weight");
    }
}

static void read_heads(Source *source, const ConfigRules *rules, Hyperparameters *model)
{
    model->heads = whole(source, "attention.head_count", "num_attention_heads", REQUIRED, 1, 1024);
    model->kv_heads =
        whole(source, "attention.head_count_kv", "num_key_value_heads", model->heads, 1, 1024);
    int usual = source->json && rules->head_size ? rules->head_size : model->width / model->heads;
    model->head_size = whole(source, "attention.key_length", "head_dim", usual, 2, LARGEST_HEAD);
    if (model->heads % model->kv_heads != 0)
        fail(source, "%d heads cannot share %d KV heads evenly", model->heads, model->kv_heads);
    if (model->head_size < 2 || model->head_size > LARGEST_HEAD || model->head_size % 2 != 0)
        fail(source, "the head size %d is not supported; it must be even and at most %d",
             model->head_size, LARGEST_HEAD);
    if (whole(source, "attention.value_length", NULL, model->head_size, 1, MAX_WIDTH) !=
        model->head_size)
        fail(source, "keys and values of different lengths are not supported");
}

static RopeKind read_rope_kind(Source *source)
{
    GgufString name = gguf_string(find_value(source, "rope.scaling.type"));
    const json_t *json = find_json(source->json, "rope_type");
    json = json ? json : find_json(source->json, "type");
    if (json)
        name = (GgufString){json_is_string(json) ? json_string_value(json) : "",
                            json_string_length(json)};
    if (!name.data && find_json(source->json, "factor"))
        fail(source, "rope_type is missing beside the scaling factor");
    if (!name.data)
        return source->json ? ROPE_PLAIN : ROPE_LINEAR;
    /* A GGUF holds llama3 scaling as a tensor. */
    for (RopeKind kind = ROPE_PLAIN; kind <= ROPE_YARN; kind++)
        if (gguf_string_is(name, rope_kind_name(kind)) && (source->json || kind != ROPE_LLAMA3))
            return kind;
    if (!gguf_string_is(name, "default"))
        fail(source,
             "RoPE scaling of the kind '%.*s' is not supported; tellm has linear, llama3 "
             "and yarn",
             (int)MIN(name.length, 40), name.data);
    return ROPE_PLAIN;
}

static void read_yarn(Source *source, RopeSettings *rope)
{
    rope->beta_fast = real(source, "rope.scaling.yarn_beta_fast", "beta_fast", 32, 1e-6, 1e6);
    rope->beta_slow = real(source, "rope.scaling.yarn_beta_slow", "beta_slow", 1, 1e-6, 1e6);
    rope->truncate = flag(source, NULL, "truncate", true);
    double above = real(source, NULL, "mscale", 0, 0, 100);
    double below = real(source, NULL, "mscale_all_dim", 0, 0, 100);
    rope->magnitude *= above > 0 && below > 0 ? rope_yarn_magnitude(rope->factor, above) /
                                                    rope_yarn_magnitude(rope->factor, below)
                                              : rope_yarn_magnitude(rope->factor, 1);
    rope->magnitude = real(source, "rope.scaling.yarn_attn_factor", "attention_factor",
                           rope->magnitude, 1e-3, 100);
}

static void read_scaling(Source *source, Hyperparameters *model)
{
    RopeSettings *rope = &model->rope;
    rope->kind = read_rope_kind(source);
    rope->factor = 1;
    rope->magnitude = real(source, "rope.scaling.attn_factor", NULL, 1, 1e-3, 100);
    if (rope->kind == ROPE_PLAIN)
        return;
    rope->original_context =
        whole(source, "rope.scaling.original_context_length", "original_max_position_embeddings",
              model->context, 1, MAX_CONTEXT);
    double implied = real(source, "rope.scale_linear", NULL, source->json ? 0 : 1, 0, 1e6);
    if (source->json)
        implied =
            rope->kind == ROPE_YARN ? (double)model->context / rope->original_context : REQUIRED;
    rope->factor = real(source, "rope.scaling.factor", "factor", implied, 0, 1e6);
    /* Some converters write 0 for "not scaled". */
    rope->factor = rope->factor == 0 ? 1 : rope->factor;

    if (rope->kind == ROPE_LINEAR && rope->factor == 1) {
        rope->kind = ROPE_PLAIN;
    } else if (rope->kind == ROPE_LLAMA3) {
        rope->low_factor = real(source, NULL, "low_freq_factor", REQUIRED, 0, 1e6);
        rope->high_factor = real(source, NULL, "high_freq_factor", REQUIRED, rope->low_factor, 1e6);
    } else if (rope->kind == ROPE_YARN) {
        read_yarn(source, rope);
        /* Qwen's instructions add the scaling and leave the stated context as it was. */
        model->context =
            (int)fmin(fmax(model->context, rope->factor * rope->original_context), MAX_CONTEXT);
    }
}

/* Older configs have rope_theta beside rope_scaling; newer ones have all in rope_parameters. */
static void read_rope(Source *source, const ConfigRules *rules, Hyperparameters *model)
{
    RopeSettings *rope = &model->rope;
    const json_t *config = source->json;
    rope->dimensions =
        whole(source, "rope.dimension_count", NULL, model->head_size, 2, model->head_size);
    if (rope->dimensions % 2 != 0)
        fail(source, "rope.dimension_count is odd");
    rope->base =
        real(source, "rope.freq_base", "rope_theta", config ? rules->rope_base : 1e4, 2, 1e15);
    double share = real(source, NULL, "partial_rotary_factor", 1, 0, 1);

    /* Those who add rope_scaling to a newer config mean to keep its base. */
    const json_t *newer = find_json(config, "rope_parameters");
    source->json = json_is_object(newer) ? newer : config;
    rope->base = real(source, NULL, "rope_theta", rope->base, 2, 1e15);
    const json_t *inner = find_json(config, "rope_scaling");
    if (inner && !json_is_object(inner))
        fail(source, "rope_scaling should be an object or null");
    inner = json_object_size(inner) > 0 ? inner : newer;
    if (find_json(inner, "full_attention") || find_json(inner, "sliding_attention"))
        fail(source, "rope_parameters that differ between layers are not supported");
    if (json_is_object(inner))
        source->json = inner;
    rope->base = real(source, NULL, "rope_theta", rope->base, 2, 1e15);
    if (real(source, NULL, "partial_rotary_factor", share, 0, 1) != 1)
        fail(source, "partial_rotary_factor is not supported in this family");
    read_scaling(source, model);
    source->json = config;
}

static void read_gguf_window(Source *source, Hyperparameters *model)
{
    model->window = whole(source, "attention.sliding_window", NULL, 0, 0, MAX_CONTEXT);
    const GgufValue *pattern = find_value(source, "attention.sliding_window_pattern");
    for (int layer = 0; layer < model->layers; layer++) {
        int64_t windowed = 1;
        if (pattern && (!pattern->is_array || !gguf_integer(pattern, (size_t)layer, &windowed)))
            fail(source, "attention.sliding_window_pattern should have a flag for each layer");
        model->windowed[layer] = model->window > 0 && windowed;
    }
}

static void read_config_window(Source *source, const ConfigRules *rules, Hyperparameters *model)
{
    WindowRule rule = rules->window_rule;
    if (rule == WINDOW_NEVER || json_is_null(json_object_get(source->json, "sliding_window")) ||
        (rule != WINDOW_ALWAYS && !flag(source, NULL, "use_sliding_window", false)))
        return;
    model->window = whole(source, NULL, "sliding_window", rules->window, 1, MAX_CONTEXT);
    bool by_layer = rule == WINDOW_BY_LAYER;
    int first = by_layer ? whole(source, NULL, "max_window_layers", 28, 0, MAX_CONTEXT) : 0;
    const json_t *types = find_json(source->json, "layer_types");
    for (int layer = 0; layer < model->layers; layer++) {
        const char *type = json_string_value(json_array_get(types, (size_t)layer));
        bool windowed = type ? strcmp(type, "sliding_attention") == 0 : layer >= first;
        if (types && (!type || (!windowed && strcmp(type, "full_attention") != 0)))
            fail(source, "the layer type '%.40s' is not supported", type ? type : "");
        model->windowed[layer] = model->window > 0 && windowed;
    }
}

static void read_experts(Source *source, const ConfigRules *rules, Hyperparameters *model)
{
    if (source->json && !rules->has_experts)
        return;
    const char *key = find_json(source->json, "num_experts") ? "num_experts" : "num_local_experts";
    model->experts =
        whole(source, "expert_count", key, source->json ? REQUIRED : 0, 0, MOST_EXPERTS);
    if (model->experts == 0)
        return;
    model->experts_used =
        whole(source, "expert_used_count", "num_experts_per_tok", REQUIRED, 1, model->experts);
    int usual = tensor_height(source, "blk.0.ffn_gate_exps.weight", model->feed_forward);
    model->expert_feed_forward =
        whole(source, "expert_feed_forward_length", "moe_intermediate_size", usual, 1, MAX_WIDTH);
    model->normalise_experts = flag(source, "expert_weights_norm", "norm_topk_prob",
                                    !source->json || rules->normalise_experts);
}

static void refuse_variants(Source *source)
{
    const char *activation = json_string_value(find_json(source->json, "hidden_act"));
    if (activation && strcmp(activation, "silu") != 0 && strcmp(activation, "swish") != 0)
        fail(source, "the activation '%.40s' is not supported", activation);
    const json_t *quantisation = find_json(source->json, "quantization_config");
    const char *method = json_string_value(find_json(quantisation, "quant_method"));
    if (quantisation)
        fail(source, "%.40s quantisation is not supported; get the model as GGUF or in 16 bits",
             method ? method : "this");
    if (!flag(source, "attention.causal", NULL, true))
        fail(source, "attention that is not causal is not supported; this is no chat model");
}

static bool read_config(const Checkpoint *checkpoint, json_t **config, Error *error)
{
    if (!checkpoint_json(checkpoint, "config.json", config, error))
        return false;
    return *config || checkpoint->format == CHECKPOINT_GGUF ||
           error_set(error, "%s: config.json is missing", checkpoint->folder);
}

static bool name_architecture(const Checkpoint *checkpoint, const json_t *config,
                              char name[ARCHITECTURE_NAME_SIZE], Error *error)
{
    GgufString found = gguf_string(gguf_find(&checkpoint->gguf, "general.architecture"));
    const json_t *class_name = json_array_get(json_object_get(config, "architectures"), 0);
    if (config)
        found = (GgufString){json_string_value(class_name), json_string_length(class_name)};
    if (!found.data)
        return error_set(error, "%s: %s is missing", checkpoint->path,
                         config ? "\"architectures\" in config.json" : "general.architecture");
    snprintf(name, ARCHITECTURE_NAME_SIZE, "%.*s", (int)found.length, found.data);
    return true;
}

bool architecture_read(const Checkpoint *checkpoint, char name[ARCHITECTURE_NAME_SIZE],
                       Error *error)
{
    json_t *config = NULL;
    bool named = read_config(checkpoint, &config, error) &&
                 name_architecture(checkpoint, config, name, error);
    json_decref(config);
    return named;
}

bool hyperparameters_read(const Checkpoint *checkpoint, const ConfigRules *rules,
                          Hyperparameters *model, Error *error)
{
    *model = (Hyperparameters){0};
    json_t *config = NULL;
    Source source = {.checkpoint = checkpoint, .error = error};
    if (!read_config(checkpoint, &config, error) ||
        !name_architecture(checkpoint, config, source.architecture, error)) {
        json_decref(config);
        return false;
    }
    source.json = config;
    refuse_variants(&source);
    read_sizes(&source, rules, model);
    read_heads(&source, rules, model);
    read_rope(&source, rules, model);
    if (config)
        read_config_window(&source, rules, model);
    else
        read_gguf_window(&source, model);
    read_experts(&source, rules, model);
    json_decref(config);
    if (source.failed && checkpoint->folder)
        return error_prefix(error, "%s/config.json", checkpoint->folder);
    return !source.failed || error_prefix(error, "%s", checkpoint->path);
}

/* Advice that makes no sense is dropped: it is no reason to refuse a model. */
static float advised(const Checkpoint *checkpoint, const char *gguf_key, const json_t *json,
                     const char *json_key, double lowest, double highest)
{
    const json_t *value = json_object_get(json, json_key);
    double number = json_is_number(value) ? json_number_value(value)
                                          : gguf_number(gguf_find(&checkpoint->gguf, gguf_key));
    return number >= lowest && number <= highest ? (float)number : -1;
}

bool sampling_advice_read(const Checkpoint *checkpoint, SamplingAdvice *advice, Error *error)
{
    json_t *json = NULL;
    if (!checkpoint_json(checkpoint, "generation_config.json", &json, error))
        return false;
    *advice = (SamplingAdvice){
        .temperature = advised(checkpoint, "general.sampling.temp", json, "temperature", 0, 10),
        .top_p = advised(checkpoint, "general.sampling.top_p", json, "top_p", 1e-6, 1),
        .top_k = (int)advised(checkpoint, "general.sampling.top_k", json, "top_k", 0, 1e6),
        .min_p = advised(checkpoint, "general.sampling.min_p", json, "min_p", 0, 1),
        .repetition_penalty = advised(checkpoint, "general.sampling.penalty_repeat", json,
                                      "repetition_penalty", 0.1, 10),
    };
    if (json_is_false(json_object_get(json, "do_sample")))
        advice->temperature = 0;
    advice->given = advice->temperature >= 0 || advice->top_p >= 0 || advice->top_k >= 0 ||
                    advice->min_p >= 0 || advice->repetition_penalty >= 0;
    json_decref(json);
    return true;
}
