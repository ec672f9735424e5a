/* Turning views into what kernels read, and computing constants. */
#include "core/graph/file/operand.h"

#include "core/format/quant.h"

#include <stdarg.h>
#include <stdio.h>

void lowering_fail(Lowering *lowering, const char *format, ...)
{
    Error cause;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause.message, sizeof cause.message, format, arguments);
    va_end(arguments);
    graph_fail(lowering->builder, "node '%s': %s", lowering->result->name, cause.message);
}

/* A contiguous tensor in the shape of `like`. It has no data if that is not needed or not given. */
static Tensor new_constant(Lowering *lowering, DataType type, const Tensor *like)
{
    Tensor tensor = tensor_view(type, like->rank, like->shape, NULL, NULL);
    if (lowering->dead || lowering->builder->failed)
        return tensor;
    Error error;
    lowering->constant_bytes += tensor_bytes(&tensor);
    if (lowering->constant_bytes > GRAPH_FILE_MAX_CONSTANT_BYTES)
        lowering_fail(lowering, "the constants needed so far pass the limit of %d MiB",
                      GRAPH_FILE_MAX_CONSTANT_BYTES >> 20);
    else if (!lowering->only_counts &&
             !tensor_allocate(&tensor, type, like->rank, like->shape, &error))
        lowering_fail(lowering, "%s", error.message);
    return tensor;
}

static void replace_view(Operand *operand, Tensor view)
{
    storage_release(operand->view.storage);
    operand->view = view;
    operand->offset = 0;
}

/* The node takes the name of the last view in its chain, and not that of its reader. */
static void add_view_node(Lowering *lowering, Operand *operand)
{
    GraphBuilder *builder = lowering->builder;
    Node node = {
        .op = OP_VIEW, .inputs = {operand->value}, .view = {operand->view, operand->offset}};
    const char *reader = builder->name;
    builder->name = operand->name;
    ValueId packed = graph_node(builder, node);
    builder->name = reader;
    operand->value = packed ? packed : operand->value;
    replace_view(operand,
                 tensor_view(TYPE_F32, operand->view.rank, operand->view.shape, NULL, NULL));
}

void operand_pack(Lowering *lowering, Operand *operand)
{
    if (tensor_is_contiguous(&operand->view))
        return;
    if (operand->value) {
        add_view_node(lowering, operand);
        return;
    }
    Tensor packed = new_constant(lowering, operand->view.type, &operand->view);
    if (packed.data)
        tensor_pack(&operand->view, packed.data);
    replace_view(operand, packed);
}

ValueId operand_value(Lowering *lowering, Operand *operand)
{
    if (!operand->value) {
        Node node = {.op = OP_CONSTANT, .weight = operand_floats(lowering, operand)};
        return graph_node(lowering->builder, node);
    }
    Value value = lowering->builder->graph.values[operand->value];
    if (!tensor_is_contiguous(&operand->view) || value.height != tensor_rows(&operand->view) ||
        value.width != tensor_columns(&operand->view))
        add_view_node(lowering, operand);
    return operand->value;
}

WeightId operand_weight(Lowering *lowering, Operand *operand)
{
    if (!operand)
        return 0;
    operand_pack(lowering, operand);
    return graph_weight(lowering->builder, operand->name, &operand->view);
}

WeightId operand_floats(Lowering *lowering, Operand *operand)
{
    if (operand && operand->view.type != TYPE_F32) {
        operand_pack(lowering, operand);
        Tensor wide = new_constant(lowering, TYPE_F32, &operand->view);
        if (wide.data)
            quant_decode(operand->view.type, operand->view.data, (float *)wide.data,
                         (size_t)tensor_count(&wide));
        replace_view(operand, wide);
    }
    return operand_weight(lowering, operand);
}

void operand_fold(Lowering *lowering, Graph *graph)
{
    Operand *result = lowering->result;
    replace_view(result, new_constant(lowering, TYPE_F32, &result->view));
    if (!result->view.data) {
        graph_free(graph);
        return;
    }
    Runner runner;
    Batch batch = {.samples = 1, .output = (float *)result->view.data};
    Error error;
    if (!runner_create(&runner, lowering->target, graph, (RunnerOptions){.batch = 1}, &error) ||
        !runner_run(&runner, &batch, &error))
        graph_fail(lowering->builder, "%s", error.message);
    runner_free(&runner);
}
