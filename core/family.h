/* The interface to a family of models. models/ gives one constant Family for each. */
#pragma once

#include "core/format/hyperparameters.h"
#include "core/graph/graph.h"

/* The one weight of a graph that is computed and not read: the RoPE frequencies. */
#define FAMILY_ROPE_WEIGHT "rope"

typedef struct Family Family;

struct Family {
    const char *name;         /* "Qwen3" */
    const char *architecture; /* in a GGUF */
    const char *class_name;   /* in config.json */
    ConfigRules rules;
    bool interleaved_gguf; /* a GGUF has its Q and K rows reordered for neighbouring pairs */

    /* Adds plain, unfused nodes from Step.tokens to the logits of the last Step.outputs tokens.
     * Weights take their GGUF names, whatever the file. Call it through family_build. */
    bool (*build)(const Family *family, const Checkpoint *checkpoint, const Hyperparameters *model,
                  Graph *graph, Error *error);
};

/* Picks the checkpoint's family from a NULL-ended list and reads its hyperparameters. Where
 * several share a GGUF architecture, the first must run them all. */
const Family *family_identify(const Family *const *families, const Checkpoint *checkpoint,
                              Hyperparameters *model, Error *error);

/* Fills `graph`, which then holds its own references to the weights and may outlive the
 * checkpoint. On failure there is nothing to free. Only vectors, such as norms, are read. */
bool family_build(const Family *family, const Checkpoint *checkpoint, const Hyperparameters *model,
                  Graph *graph, Error *error);
