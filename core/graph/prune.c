/* Dropping dead nodes, and cutting a decoder in two. */
#include "core/graph/passes.h"

#include "core/base/memory.h"
#include "core/graph/node.h"

#include <string.h>

/* Walks backwards, marking in `needed` the values that the nodes it keeps read or write. */
static void drop_nodes(Graph *graph, int *needed)
{
    needed[graph->output] = true;
    int kept = graph->node_count;
    for (int index = graph->node_count - 1; index >= 0; index--) {
        const Node *node = &graph->nodes[index];
        bool live = node->op == OP_CACHE_WRITE;
        for (int i = 0; i < node_output_count(node); i++)
            live |= needed[node->outputs[i]];
        if (!live)
            continue;
        for (int i = 0; i < node_output_count(node); i++)
            needed[node->outputs[i]] = true;
        ValueId reads[NODE_MAX_READS];
        for (int i = 0, count = node_reads(node, reads); i < count; i++)
            needed[reads[i]] = true;
        memmove(&graph->nodes[--kept], node, sizeof *node);
    }
    graph->node_count -= kept;
    if (kept)
        memmove(graph->nodes, graph->nodes + kept, (size_t)graph->node_count * sizeof(Node));
}

/* `ids` comes in as a flag for each value, and becomes its new id. */
static void drop_values(Graph *graph, int *ids)
{
    ids[graph->input] = true;
    ids[0] = 0;
    int kept = 1;
    for (ValueId id = 1; id < graph->value_count; id++)
        if (ids[id]) {
            graph->values[kept] = graph->values[id];
            ids[id] = kept++;
        }
    graph->value_count = kept;
    graph->input = ids[graph->input];
    graph->output = ids[graph->output];
    for (int index = 0; index < graph->node_count; index++) {
        Node *node = &graph->nodes[index];
        for (int i = 0; i < NODE_MAX_INPUTS; i++)
            node->inputs[i] = ids[node->inputs[i]];
        for (int i = 0; i < NODE_MAX_PARTS; i++)
            node->outputs[i] = ids[node->outputs[i]];
        node->residual = ids[node->residual];
    }
}

static void drop_weights(Graph *graph)
{
    int *ids = memory_zeroed((size_t)graph->weight_count, sizeof *ids);
    WeightField fields[NODE_MAX_WEIGHT_FIELDS];
    for (int index = 0; index < graph->node_count; index++)
        for (int i = 0, count = node_weights(&graph->nodes[index], fields); i < count; i++)
            for (int next = 0; next < fields[i].count; next++)
                ids[*fields[i].first + next] = true;
    int kept = 1;
    for (WeightId id = 1; id < graph->weight_count; id++) {
        if (ids[id]) {
            graph->weights[kept] = graph->weights[id];
            ids[id] = kept++;
        } else {
            storage_release(graph->weights[id].tensor.storage);
        }
    }
    graph->weight_count = kept;
    for (int index = 0; index < graph->node_count; index++)
        for (int i = 0, count = node_weights(&graph->nodes[index], fields); i < count; i++)
            *fields[i].first = ids[*fields[i].first];
    free(ids);
}

int graph_prune(Graph *graph)
{
    int before = graph->node_count;
    int *needed = memory_zeroed((size_t)graph->value_count, sizeof *needed);
    drop_nodes(graph, needed);
    drop_values(graph, needed);
    drop_weights(graph);
    free(needed);
    return before - graph->node_count;
}

/* The index of the first node of `layer`, or of the one after the last layer. */
static int find_boundary(const Graph *graph, int layer)
{
    int after = 0;
    for (int index = 0; index < graph->node_count; index++) {
        if (graph->nodes[index].layer >= layer)
            return index;
        if (graph->nodes[index].layer >= 0)
            after = index + 1;
    }
    return after;
}

/* The one value that the nodes from `boundary` on take from before it; 0 if there is not one. */
static ValueId find_crossing(const Graph *graph, int boundary)
{
    bool *own = memory_zeroed((size_t)graph->value_count, sizeof *own);
    ValueId crossing = boundary == graph->node_count ? graph->output : 0;
    bool several = false;
    for (int index = boundary; index < graph->node_count; index++) {
        const Node *node = &graph->nodes[index];
        ValueId reads[NODE_MAX_READS];
        for (int i = 0, count = node_reads(node, reads); i < count; i++)
            if (!own[reads[i]]) {
                several |= crossing && crossing != reads[i];
                crossing = reads[i];
            }
        for (int i = 0; i < node_output_count(node); i++)
            own[node->outputs[i]] = true;
    }
    free(own);
    return several ? 0 : crossing;
}

bool graph_cut(const Graph *graph, int layer, Graph *front, Graph *back, Error *error)
{
    *front = *back = (Graph){0};
    int end = graph->first_layer + graph->layer_count;
    if (layer < graph->first_layer || layer > end)
        return error_set(error, "expected a cut at layer %d to %d, found %d", graph->first_layer,
                         end, layer);
    int boundary = find_boundary(graph, layer);
    ValueId crossing = find_crossing(graph, boundary);
    if (!crossing)
        return error_set(error, "cannot cut before layer %d: exactly one value must cross", layer);

    *front = graph_copy(graph);
    front->node_count = boundary;
    front->output = crossing;
    front->layer_count = layer - graph->first_layer;
    graph_prune(front);

    *back = graph_copy(graph);
    back->node_count -= boundary;
    memmove(back->nodes, back->nodes + boundary, (size_t)back->node_count * sizeof(Node));
    back->input = crossing;
    back->values[crossing].ends_layer = -1;
    back->first_layer = layer;
    back->layer_count = end - layer;
    graph_prune(back);
    return true;
}
