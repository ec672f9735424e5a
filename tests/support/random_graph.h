/* Seeded random graph files, each with its output worked out apart from the runtime: one node at
 * a time, in doubles, with memory of its own for every value. */
#pragma once

#include "core/base/buffer.h"

enum { RANDOM_GRAPH_SAMPLES = 5, RANDOM_GRAPH_INPUTS = 24, RANDOM_GRAPH_OUTPUTS = 6 };

typedef struct {
    Buffer text;
    Buffer weights; /* the file that the text calls w.safetensors */
    float input[RANDOM_GRAPH_SAMPLES * RANDOM_GRAPH_INPUTS];
    double output[RANDOM_GRAPH_SAMPLES * RANDOM_GRAPH_OUTPUTS];
} RandomGraph;

RandomGraph random_graph(uint64_t seed);
void random_graph_free(RandomGraph *graph);
