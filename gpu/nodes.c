/* From a node to its launches. */
#include "gpu/card.h"

#include <stdio.h>

DeviceValue node_value(const Program *program, const Step *step, ValueId value)
{
    if (!value)
        return (DeviceValue){0};
    const Value *shape = &program->plan->graph.values[value];
    return (DeviceValue){(float *)((uint8_t *)step->workspace + program->plan->offsets[value]),
                         shape->selected ? step->outputs : step->samples, shape->width};
}

/* A sample of a chat model is one row. */
bool node_runs_on_card(const Graph *graph, const Node *node)
{
    ValueId value = node->inputs[0] ? node->inputs[0] : node->outputs[0];
    return node->op != OP_MATMUL && node->op != OP_CONSTANT && node->op != OP_VIEW &&
           !(node->op == OP_EMBED && node->inputs[0]) && graph->values[value].height == 1;
}

void node_name_kernel(const Program *program, int index, int samples, char *name, size_t size)
{
    const Graph *graph = &program->plan->graph;
    const Node *node = &graph->nodes[index];
    bool decodes = samples <= DECODE_TOKENS || (graph->values[node->inputs[0]].selected &&
                                                program->plan->limits.max_outputs <= DECODE_TOKENS);
    WeightId weight = node->op == OP_EXPERTS ? node->experts.gate : node->parts[0].weight;
    if (node->op == OP_LINEAR || node->op == OP_EXPERTS)
        snprintf(name, size, "cuda %s %s", decodes ? "warp rows" : "cuBLAS",
                 type_info[graph_tensor(graph, weight)->type].name);
    else if (node->op == OP_ATTENTION)
        snprintf(name, size, "cuda %s", decodes ? "split positions" : "tensor-core tiles");
    else
        snprintf(name, size, "cuda");
}

static DeviceStep step_on_card(const Program *program)
{
    const int *numbers = (const int *)program->card_step;
    return (DeviceStep){numbers, numbers + 1,
                        (uint8_t *const *)(program->card_step + program->table_offset)};
}

static DeviceCache cache_of(const Program *program, const Node *node)
{
    const Graph *graph = &program->plan->graph;
    DataType type = program->plan->limits.cache_type;
    return (DeviceCache){
        step_on_card(program), graph->head_shape, type,
        cache_block_bytes(graph->head_shape, node->layer - graph->first_layer, type)};
}

static void launch_rope(const Program *program, const Step *step, const Node *node)
{
    bool writes = node->op == OP_CACHE_WRITE;
    DeviceValue first = node_value(program, step, node->inputs[0]);
    DeviceValue queries = writes ? node_value(program, step, node->inputs[2]) : first;
    Rotation rotation = {.cache = cache_of(program, node),
                         .frequencies = vector_of(program, node->rope.frequencies),
                         .pairs = program->matrices[node->rope.frequencies].columns,
                         .magnitude = node->rope.magnitude,
                         .interleaved = node->rope.interleaved,
                         .queries = queries.data,
                         .query_heads = queries.width / program->plan->graph.head_shape.head_size,
                         .query_norm = norm_of(program, node->query_norm),
                         .output = node_value(program, step, node->outputs[0]).data,
                         .keys = writes ? first.data : NULL,
                         .key_norm = norm_of(program, node->key_norm),
                         .values = node_value(program, step, node->inputs[1]).data,
                         .tokens = first.rows};
    CHECKED(program->card, launch_rotation(&rotation, program->card->stream));
}

static void launch_attention(const Program *program, const Step *step, const Node *node)
{
    Processor *card = program->card;
    DeviceValue queries = node_value(program, step, node->inputs[0]);
    Attention attention = {.cache = cache_of(program, node),
                           .queries = queries.data,
                           .output = node_value(program, step, node->outputs[0]).data,
                           .count = queries.rows,
                           .first = step->samples - queries.rows,
                           .window = node->window,
                           .partials = scratch_of(program, step, SCRATCH_PARTIALS),
                           .tickets = program->tickets};
    if (queries.rows <= DECODE_TOKENS)
        CHECKED(card, launch_decode_attention(&attention, card->stream));
    else
        CHECKED(card, launch_prefill_attention(&attention, card->stream));
}

void node_launch(const Program *program, const Step *step, const Node *node)
{
    Processor *card = program->card;
    DeviceValue input = node_value(program, step, node->inputs[0]);
    DeviceValue output = node_value(program, step, node->outputs[0]);
    size_t count = (size_t)output.rows * output.width;
    if (node->outputs[0] && !count)
        return;
    const float *second = node->weight ? vector_of(program, node->weight)
                                       : node_value(program, step, node->inputs[1]).data;
    size_t period = node->weight ? (size_t)program->matrices[node->weight].columns : count;
    switch (node->op) {
    case OP_EMBED:
        CHECKED(card, launch_embed(program->matrices[node->weight], step_on_card(program).tokens,
                                   output.rows, output.data, card->stream));
        break;
    case OP_RMS_NORM:
        CHECKED(card, launch_norm(norm_of(program, node->norm), input.data, output.data,
                                  (int)(count / node->norm.length), card->stream));
        break;
    case OP_LINEAR:
        product_launch_linear(program, step, node);
        break;
    case OP_EXPERTS:
        product_launch_experts(program, step, node);
        break;
    case OP_SOFTMAX:
        CHECKED(card,
                launch_softmax(input.data, output.data, output.rows, output.width, card->stream));
        break;
    case OP_ROPE:
    case OP_CACHE_WRITE:
        launch_rope(program, step, node);
        break;
    case OP_ATTENTION:
        launch_attention(program, step, node);
        break;
    case OP_SELECT:
        CHECKED(card,
                cudaMemcpyAsync(output.data,
                                input.data + (size_t)(input.rows - output.rows) * input.width,
                                count * sizeof(float), cudaMemcpyDeviceToDevice, card->stream));
        break;
    default:
        CHECKED(card, launch_elementwise(node->op, input.data, second, period, output.data, count,
                                         card->stream));
    }
}
