/* Preparing a graph for a device, and running batches through it. */
#include "core/graph/runner.h"

#include "core/graph/node.h"
#include "core/graph/passes.h"

static size_t sample_floats(const Graph *graph, ValueId id)
{
    return (size_t)graph->values[id].height * (size_t)graph->values[id].width;
}

static int samples_in_step(const Graph *graph, int wanted)
{
    size_t largest = 1;
    for (ValueId id = 1; id < graph->value_count; id++)
        largest = MAX(largest, sample_floats(graph, id));
    return (int)MIN((size_t)wanted, VALUE_MAX_FLOATS / largest);
}

static bool check_fit(const Runner *runner, Error *error)
{
    const Device *device = runner->target.device;
    const Graph *graph = &runner->plan.graph;
    for (int index = 0; index < graph->node_count; index++)
        if (!device->accepts(graph, &graph->nodes[index])) {
            error_format(error, "--device %s cannot run it; use --device cpu", device->name);
            return node_blame(&graph->nodes[index], error);
        }
    /* Asking the system takes longer than a small graph does. */
    if (runner->workspace_bytes < (16 << 20))
        return true;
    size_t free_bytes = device->describe(runner->target.processor).free_bytes;
    return runner->workspace_bytes <= free_bytes ||
           error_set(error, "not enough memory on %s: a step of %d needs %zu MiB, and %zu are free",
                     device->name, runner->plan.limits.max_samples,
                     divide_up(runner->workspace_bytes, 1 << 20), free_bytes >> 20);
}

bool runner_create(Runner *runner, Target target, Graph *graph, RunnerOptions options, Error *error)
{
    if (options.unfused)
        graph_prune(graph);
    else
        graph_fuse(graph, target.device);
    *runner = (Runner){.target = target,
                       .input_floats = sample_floats(graph, graph->input),
                       .output_floats = sample_floats(graph, graph->output)};
    PlanLimits limits = {.max_samples = samples_in_step(graph, options.batch),
                         .schedule = options.schedule};
    if (!plan_create(&runner->plan, graph, limits, error))
        return false;
    runner->workspace_bytes = target.device->workspace_bytes(target.processor, &runner->plan);
    if (check_fit(runner, error))
        runner->program = target.device->compile(target.processor, &runner->plan, NULL, error);
    return runner->program != NULL;
}

void runner_free(Runner *runner)
{
    if (runner->program)
        runner->target.device->discard(runner->program);
    plan_free(&runner->plan);
    *runner = (Runner){0};
}

bool runner_run(const Runner *runner, const Batch *batch, Error *error)
{
    const Device *device = runner->target.device;
    void *workspace = device->alloc(runner->target.processor, runner->workspace_bytes, error);
    if (!workspace)
        return false;
    Probe probe = {.trace = batch->trace};
    Step step = {.workspace = workspace, .probe = batch->trace ? &probe : NULL};
    RunResult result = RUN_DONE;
    for (size_t done = 0; result == RUN_DONE && done < batch->samples; done += step.samples) {
        step.samples = (int)MIN(batch->samples - done, (size_t)runner->plan.limits.max_samples);
        step.input = batch->input ? batch->input + done * runner->input_floats : NULL;
        step.output = batch->output + done * runner->output_floats;
        result = batch->profile ? profile_run(batch->profile, device, runner->program, &step, error)
                                : device->run(runner->program, &step, error);
    }
    device->release(runner->target.processor, workspace, runner->workspace_bytes);
    return result == RUN_DONE;
}
