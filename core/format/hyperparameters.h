/* A decoder's sizes and options, and its makers' sampling advice, read from either format. */
#pragma once

#include "core/format/checkpoint.h"

enum { MAX_LAYERS = 512, ARCHITECTURE_NAME_SIZE = 64 };

typedef enum { ROPE_PLAIN, ROPE_LINEAR, ROPE_LLAMA3, ROPE_YARN } RopeKind;

typedef struct {
    RopeKind kind;
    int dimensions; /* of each head that turn */
    double base;
    double factor;
    int original_context;           /* llama3 and YaRN */
    double low_factor, high_factor; /* llama3 */
    double beta_fast, beta_slow;    /* YaRN */
    bool truncate;                  /* YaRN: the ramp starts and ends on whole pairs */
    double magnitude;               /* multiplies cos and sin */
} RopeSettings;

typedef struct {
    int layers;
    int width;
    int feed_forward;
    int heads;
    int kv_heads;
    int head_size;
    int vocabulary; /* rows of the embedding, which may be more than the tokenizer has tokens */
    int context;    /* the most positions that the model is made for */
    float epsilon;
    bool tied; /* the logits come from the embedding */
    RopeSettings rope;
    int window;                /* 0 for none */
    bool windowed[MAX_LAYERS]; /* the layers that it applies to */
    int experts;               /* 0 in a dense model */
    int experts_used;
    int expert_feed_forward;
    bool normalise_experts;
} Hyperparameters;

typedef enum {
    WINDOW_NEVER,
    WINDOW_ALWAYS,     /* sliding_window counts unless it is null */
    WINDOW_IF_ENABLED, /* only with use_sliding_window */
    WINDOW_BY_LAYER    /* and only from layer max_window_layers on */
} WindowRule;          /* where there is a window, layer_types has the last word on its layers */

/* How a class in transformers reads config.json, and what it assumes for an absent key. */
typedef struct {
    WindowRule window_rule;
    int window;
    int head_size; /* 0 for width / heads */
    double rope_base;
    double epsilon;
    bool has_experts;
    bool normalise_experts;
} ConfigRules;

/* A member is negative when the model gives no usable value for it. */
typedef struct {
    bool given; /* it gives at least one */
    float temperature;
    float top_p;
    int top_k;
    float min_p;
    float repetition_penalty;
} SamplingAdvice;

/* A GGUF's general.architecture, or the class in config.json, such as "LlamaForCausalLM". */
bool architecture_read(const Checkpoint *checkpoint, char name[ARCHITECTURE_NAME_SIZE],
                       Error *error);

/* Every number is range-checked, and what tellm cannot run is refused by name. */
bool hyperparameters_read(const Checkpoint *checkpoint, const ConfigRules *rules,
                          Hyperparameters *model, Error *error);

/* Radians per position for each of the dimensions / 2 pairs, with the scaling applied. */
void rope_frequencies(const RopeSettings *rope, float *frequencies);

/* The magnitude that YaRN has when the model names none. */
double rope_yarn_magnitude(double factor, double strength);

const char *rope_kind_name(RopeKind kind);

bool sampling_advice_read(const Checkpoint *checkpoint, SamplingAdvice *advice, Error *error);
