/* The blocks that families are made of. Each asks the checkpoint for its weights by name and
 * expected shape and adds plain nodes. As in a GraphBuilder, the first failure sticks. */
#pragma once

#include "core/family.h"
#include "core/graph/build.h"

/* What a weight is for. models/weights.c has its name in each format. */
typedef enum {
    EMBEDDING,
    OUTPUT_NORM,
    OUTPUT,
    ROPE_DIVISORS,
    ATTENTION_NORM, /* from here on, each layer has its own */
    QUERY,
    KEY,
    VALUE,
    ATTENTION_OUTPUT,
    QUERY_NORM,
    KEY_NORM,
    FEED_FORWARD_NORM,
    GATE,
    UP,
    DOWN,
    ROUTER,
    PURPOSE_COUNT
} Purpose;

typedef enum { BIAS_IF_PRESENT, BIAS_REQUIRED } BiasRule;

typedef struct {
    GraphBuilder graph;
    const Checkpoint *checkpoint;
    const Hyperparameters *model;
    Rope rope;
    bool *taken; /* by entry of the checkpoint's catalog */
} Network;

/* The residual stream through one layer, whose number is network->graph.layer. */
typedef ValueId LayerFunction(Network *network, ValueId x);

/* Embedding, the layers, a norm and the logits: the body of a Family's build. */
bool block_decoder(const Family *family, const Checkpoint *checkpoint, const Hyperparameters *model,
                   LayerFunction *layer, Graph *graph, Error *error);

/* RMSNorm of each run of `length` floats. */
ValueId block_norm(Network *network, Purpose purpose, ValueId x, int length);

/* The QUERY, KEY or VALUE projection. */
ValueId block_heads(Network *network, Purpose purpose, ValueId x, BiasRule bias);

/* RoPE, the cache, attention and its output projection, added to `x`. */
ValueId block_attention(Network *network, ValueId x, ValueId queries, ValueId keys, ValueId values);

/* A norm and SwiGLU, through experts if the layer has a router, added to `x`. */
ValueId block_feed_forward(Network *network, ValueId x);
