/* The cost of each node, and measuring runs. */
#include "core/graph/profile.h"

#include "core/base/clock.h"
#include "core/graph/node.h"

#include <string.h>

static double rows_in_step(const Graph *graph, ValueId id, const Step *step)
{
    Value value = graph->values[id];
    return (double)value.height * (value.selected ? step->outputs : step->samples);
}

static double floats_in_step(const Graph *graph, ValueId id, const Step *step)
{
    return rows_in_step(graph, id, step) * graph->values[id].width;
}

/* Adds the weights that a node reads, and its products with them. */
static void add_weights(NodeCost *cost, const Graph *graph, Node node, double rows)
{
    WeightField fields[NODE_MAX_WEIGHT_FIELDS];
    for (int i = 0, count = node_weights(&node, fields); i < count; i++) {
        const WeightId *field = fields[i].first;
        const Tensor *tensor = graph_tensor(graph, *field);
        bool expert =
            field == &node.experts.gate || field == &node.experts.up || field == &node.experts.down;
        bool multiplied = expert || field == &node.experts.router;
        for (int part = 0; part < node.part_count; part++)
            multiplied |= field == &node.parts[part].weight;

        double uses = expert ? rows * node.experts.used : rows;
        double share = expert ? MIN(uses, node.experts.count) : 1;
        if (node.op == OP_EMBED)
            share = MIN(rows / (double)tensor_rows(tensor), 1);
        cost->weight_bytes += share * (double)tensor_bytes(tensor);
        if (multiplied)
            cost->operations += 2 * uses * (double)tensor_count(tensor);
    }
}

/* Positions that the queries of a step see, summed over the queries. */
static double positions_seen(const Step *step, int window)
{
    double growing = step->samples;
    if (window)
        growing = MAX(MIN(window - step->position, step->samples), 0);
    return growing * (step->position + (growing + 1) / 2) + (step->samples - growing) * window;
}

static void add_cache(NodeCost *cost, const Plan *plan, const Node *node, const Step *step)
{
    HeadShape shape = plan->graph.head_shape;
    double positions = step->samples;
    if (node->op == OP_ATTENTION) {
        positions += node->window ? MIN(step->position, node->window - 1) : step->position;
        cost->operations += 4 * positions_seen(step, node->window) * shape.heads * shape.head_size;
    }
    cost->bytes +=
        positions * (double)cache_block_bytes(shape, 1, plan->limits.cache_type) / CACHE_BLOCK;
}

NodeCost node_cost(const Plan *plan, int index, const Step *step)
{
    /* For each number written. Products are counted apart, and the steps fused with them not. */
    static const int operations[OP_COUNT] = {
        [OP_RMS_NORM] = 4, [OP_ADD] = 1,    [OP_RELU] = 1,
        [OP_SOFTMAX] = 5,  [OP_SWIGLU] = 5, [OP_ROPE] = 3,
    };
    const Graph *graph = &plan->graph;
    const Node *node = &graph->nodes[index];
    double rows = rows_in_step(graph, node->outputs[0] ? node->outputs[0] : node->inputs[0], step);
    NodeCost cost = {0};
    if (rows == 0 || node_is_alias(graph, node))
        return cost;

    double written = 0;
    for (int i = 0; i < node_output_count(node); i++)
        written += floats_in_step(graph, node->outputs[i], step);
    bool picks = node->op == OP_SELECT || node->op == OP_VIEW;
    double read = 0;
    ValueId reads[NODE_MAX_READS];
    for (int i = 0, count = node_reads(node, reads); i < count; i++)
        read += picks ? written : floats_in_step(graph, reads[i], step);

    add_weights(&cost, graph, *node, rows);
    cost.bytes = cost.weight_bytes + (read + written) * sizeof(float);
    cost.operations += operations[node->op] * written;
    if (node->op == OP_MATMUL)
        cost.operations += 2 * written * graph->values[node->inputs[0]].width;
    if (node->op == OP_CACHE_WRITE || node->op == OP_ATTENTION)
        add_cache(&cost, plan, node, step);
    return cost;
}

void profile_start(Profile *profile, const Plan *plan)
{
    size_t count = (size_t)plan->graph.node_count;
    *profile = (Profile){.plan = plan};
    profile->seconds = memory_zeroed(count, sizeof *profile->seconds);
    profile->costs = memory_zeroed(count, sizeof *profile->costs);
}

void profile_reset(Profile *profile)
{
    size_t count = (size_t)profile->plan->graph.node_count;
    memset(profile->seconds, 0, count * sizeof *profile->seconds);
    memset(profile->costs, 0, count * sizeof *profile->costs);
    *profile =
        (Profile){.plan = profile->plan, .seconds = profile->seconds, .costs = profile->costs};
}

void profile_free(Profile *profile)
{
    free(profile->seconds);
    free(profile->costs);
    *profile = (Profile){0};
}

RunResult profile_run(Profile *profile, const Device *device, Program *program, const Step *step,
                      Error *error)
{
    Probe probe = step->probe ? *step->probe : (Probe){0};
    probe.node_seconds = profile->seconds;
    Step measured = *step;
    measured.probe = &probe;

    Allocations before = memory_allocations();
    double start = clock_seconds();
    RunResult result = device->run(program, &measured, error);
    profile->run_seconds += clock_seconds() - start;
    Allocations after = memory_allocations();

    if (profile->runs++ == 0)
        profile->before_runs = before;
    profile->during_runs.count += after.count - before.count;
    profile->during_runs.bytes += after.bytes - before.bytes;
    for (int index = 0; result == RUN_DONE && index < profile->plan->graph.node_count; index++) {
        NodeCost cost = node_cost(profile->plan, index, step);
        profile->costs[index].weight_bytes += cost.weight_bytes;
        profile->costs[index].bytes += cost.bytes;
        profile->costs[index].operations += cost.operations;
    }
    return result;
}
