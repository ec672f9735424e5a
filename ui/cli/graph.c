/* Loading a graph file for run and plan. */
#include "ui/cli/graph.h"

#include <string.h>

enum { DEFAULT_BATCH = 512 };

/* `auto` is the CPU: a small network is done before a GPU has started. */
static bool open_target(Target *target, const Invocation *invocation, Error *error)
{
    DecoderOptions options = cli_model_options(invocation, MODEL_WEIGHTS).decoder;
    const char *name =
        options.device && strcmp(options.device, "auto") != 0 ? options.device : "cpu";
    const Device *const *device = invocation->devices;
    while (*device && strcmp((*device)->name, name) != 0)
        device++;
    if (!*device)
        return error_set(error, "--device %s cannot run a graph file", name);
    *target = (Target){*device, (*device)->open(&options.device_options, error)};
    return target->processor || error_prefix(error, "cannot use --device %s", name);
}

bool cli_graph_load(LoadedGraph *graph, const Invocation *invocation, Error *error)
{
    *graph = (LoadedGraph){0};
    return open_target(&graph->target, invocation, error) &&
           graph_file_load(&graph->file, invocation->options->arguments[0], graph->target, error);
}

bool cli_graph_prepare(LoadedGraph *graph, const Options *options, size_t samples, Error *error)
{
    bool parallel = strcmp(options->schedule, "parallel") == 0;
    size_t batch = options->batch ? (size_t)options->batch : DEFAULT_BATCH;
    RunnerOptions wanted = {.batch = (int)MIN(samples, batch),
                            .schedule = parallel ? SCHEDULE_PARALLEL : SCHEDULE_SEQUENTIAL,
                            .unfused = options->no_fuse};
    return runner_create(&graph->runner, graph->target, &graph->file.graph, wanted, error) ||
           error_prefix(error, "%s", options->arguments[0]);
}

void cli_graph_free(LoadedGraph *graph)
{
    runner_free(&graph->runner);
    graph_free(&graph->file.graph);
    if (graph->target.processor)
        graph->target.device->close(graph->target.processor);
}
