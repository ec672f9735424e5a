/* What run and plan share: a graph file on the device that the flags ask for. */
#pragma once

#include "core/graph/file.h"
#include "ui/cli/cli.h"

typedef struct {
    Target target;
    GraphFile file;
    Runner runner;
} LoadedGraph;

/* Reads the file that the first argument names. Call cli_graph_free even after a failure. */
bool cli_graph_load(LoadedGraph *graph, const Invocation *invocation, Error *error);

/* Fills `runner`, for steps of up to `samples` and no more than --batch. */
bool cli_graph_prepare(LoadedGraph *graph, const Options *options, size_t samples, Error *error);
void cli_graph_free(LoadedGraph *graph);
