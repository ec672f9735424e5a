/* Copying and freeing graphs, and listing what a node uses. */
#include "core/graph/node.h"

#include "core/base/memory.h"

#include <string.h>

const char *op_name(Op op)
{
    static const char *const names[OP_COUNT] = {
        [OP_EMBED] = "embed",
        [OP_RMS_NORM] = "norm",
        [OP_LINEAR] = "linear",
        [OP_MATMUL] = "matmul",
        [OP_ADD] = "add",
        [OP_RELU] = "relu",
        [OP_SOFTMAX] = "softmax",
        [OP_SWIGLU] = "swiglu",
        [OP_ROPE] = "rope",
        [OP_CACHE_WRITE] = "cache_write",
        [OP_ATTENTION] = "attention",
        [OP_EXPERTS] = "experts",
        [OP_SELECT] = "select",
        [OP_CONSTANT] = "constant",
        [OP_VIEW] = "view",
    };
    return (unsigned)op < OP_COUNT ? names[op] : "unknown";
}

static void *duplicate(const void *items, int count, size_t size)
{
    void *copy = memory_resize(NULL, (size_t)count, size);
    return count ? memcpy(copy, items, (size_t)count * size) : copy;
}

Graph graph_copy(const Graph *graph)
{
    Graph copy = *graph;
    copy.nodes = duplicate(graph->nodes, graph->node_count, sizeof(Node));
    copy.values = duplicate(graph->values, graph->value_count, sizeof(Value));
    copy.weights = duplicate(graph->weights, graph->weight_count, sizeof(Weight));
    for (WeightId id = 1; id < graph->weight_count; id++)
        storage_retain(graph->weights[id].tensor.storage);
    return copy;
}

void graph_free(Graph *graph)
{
    for (WeightId id = 1; id < graph->weight_count; id++)
        storage_release(graph->weights[id].tensor.storage);
    free(graph->nodes);
    free(graph->values);
    free(graph->weights);
    *graph = (Graph){0};
}

int node_reads(const Node *node, ValueId reads[NODE_MAX_READS])
{
    int count = 0;
    for (int i = 0; i < NODE_MAX_INPUTS; i++)
        if (node->inputs[i])
            reads[count++] = node->inputs[i];
    if (node->residual)
        reads[count++] = node->residual;
    return count;
}

int node_weights(Node *node, WeightField fields[NODE_MAX_WEIGHT_FIELDS])
{
    Experts *experts = &node->experts;
    const WeightField all[NODE_MAX_WEIGHT_FIELDS] = {
        {&node->weight, 1},
        {&node->norm.weight, 1},
        {&node->parts[0].weight, 1},
        {&node->parts[0].bias, 1},
        {&node->parts[1].weight, 1},
        {&node->parts[1].bias, 1},
        {&node->parts[2].weight, 1},
        {&node->parts[2].bias, 1},
        {&node->rope.frequencies, 1},
        {&node->query_norm.weight, 1},
        {&node->key_norm.weight, 1},
        {&experts->router, 1},
        {&experts->gate, experts->count},
        {&experts->up, experts->count},
        {&experts->down, experts->count},
    };
    int count = 0;
    for (int i = 0; i < NODE_MAX_WEIGHT_FIELDS; i++)
        if (*all[i].first)
            fields[count++] = all[i];
    return count;
}

int node_output_count(const Node *node)
{
    if (node->op == OP_CACHE_WRITE)
        return node->rope.frequencies ? 1 : 0;
    return node->op == OP_LINEAR && !node->activation ? node->part_count : 1;
}

bool node_is_alias(const Graph *graph, const Node *node)
{
    Value input = graph->values[node->inputs[0]];
    return node->op == OP_VIEW && tensor_is_contiguous(&node->view.layout) &&
           tensor_count(&node->view.layout) == (int64_t)input.height * input.width;
}

bool node_blame(const Node *node, Error *error)
{
    if (node->layer >= 0)
        return error_prefix(error, "layer %d: node '%s'", node->layer, node->name);
    return error_prefix(error, "node '%s'", node->name);
}
