/* Reading a graph file, as tellm-graph(5) describes it. Messages start "PATH:LINE: ". */
#pragma once

#include "core/format/checkpoint.h"
#include "core/format/yaml.h"
#include "core/graph/runner.h"

enum {
    GRAPH_FILE_MAX_NODES = 10000,
    GRAPH_FILE_MAX_NAME = 63,
    GRAPH_FILE_MAX_CONSTANT_BYTES = 512 << 20, /* made while loading; mapped weights are free */
};

typedef struct {
    Graph graph;  /* unfused, for runner_create or graph_free; empty after a failure */
    Tensor input; /* this and the next have the shape of one sample, and no data */
    Tensor output;
    char input_name[GRAPH_FILE_MAX_NAME + 1];
    int input_line;
    int dead_nodes;
    int folded_nodes;
} GraphFile;

/* The target computes the nodes that depend on weights alone. */
bool graph_file_load(GraphFile *file, const char *path, Target target, Error *error);

/* The same from parts, whatever `root` says of its weights. `weights` may be NULL. */
bool graph_file_build(GraphFile *file, const YamlNode *root, const Checkpoint *weights,
                      Target target, Error *error);

/* Both NULL-ended. */
extern const char *const graph_file_keys[];
extern const char *const graph_file_input_keys[];
