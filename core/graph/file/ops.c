/* Each op of a graph file as nodes of the graph. The builder checks rows and columns; what is
 * checked here is what it cannot see, the axes that a file's rows are made of. */
#include "core/graph/file/ops.h"

#include <string.h>

static ShapeText shape_of(const Operand *operand)
{
    return shape_text(operand->view.rank, operand->view.shape);
}

bool file_read_numbers(const YamlNode *node, const char *key, int64_t *numbers, int *count,
                       Error *error)
{
    bool list = node->kind == YAML_LIST;
    *count = list ? (int)node->count : 1;
    if (*count < 1 || *count > TENSOR_MAX_RANK)
        return error_set(error, "expected 1 to %d numbers in %s, found %d", TENSOR_MAX_RANK, key,
                         *count);
    for (int i = 0; i < *count; i++) {
        const char *text = list ? node->items[i]->text : node->text;
        char *end = NULL;
        numbers[i] = strtoll(text, &end, 10);
        if (end == text || *end || numbers[i] < -INT32_MAX || numbers[i] > INT32_MAX)
            return error_set(error, "expected a whole number below 2^31 in %s, found \"%.40s\"",
                             key, text);
    }
    return true;
}

/* Leaves `numbers` alone if the key is absent. A negative one counts back from `end`. */
static void read_indexes(Lowering *lowering, const char *key, int64_t *numbers, int expected,
                         int64_t end)
{
    const YamlNode *node = yaml_get(lowering->spec, key);
    int64_t found[TENSOR_MAX_RANK];
    int count = 0;
    Error error;
    if (node && !file_read_numbers(node, key, found, &count, &error))
        lowering_fail(lowering, "%s", error.message);
    else if (node && count != expected)
        lowering_fail(lowering, "expected %d in %s, found %d numbers", expected, key, count);
    else
        for (int i = 0; i < count; i++)
            numbers[i] = found[i] < 0 && found[i] >= -end ? found[i] + end : found[i];
}

static void expect_rank(Lowering *lowering, const char *what, const Operand *operand, int rank)
{
    if (operand && operand->view.rank != rank)
        lowering_fail(lowering, "expected %s '%s' to be a %s, found the shape %s", what,
                      operand->name, rank == 1 ? "vector" : "matrix", shape_of(operand).text);
}

/* The first input, or with `repeated` its last axes, must have the shape of the second. */
static void expect_alike(Lowering *lowering, const Operand *first, const Operand *second,
                         bool repeated)
{
    int extra = first->view.rank - second->view.rank;
    if (extra < 0 || (extra > 0 && !repeated) ||
        memcmp(first->view.shape + extra, second->view.shape,
               (size_t)second->view.rank * sizeof(int64_t)) != 0)
        lowering_fail(lowering, "expected '%s' to have the shape %s of '%s', found %s",
                      second->name, shape_of(first).text, first->name, shape_of(second).text);
}

static ValueId input_value(Lowering *lowering, int input)
{
    return operand_value(lowering, lowering->inputs[input]);
}

static void set_columns(Lowering *lowering, int64_t columns)
{
    Tensor *view = &lowering->result->view;
    view->shape[view->rank - 1] = columns;
}

static ValueId embedding(Lowering *lowering)
{
    const Operand *ids = lowering->inputs[0];
    expect_rank(lowering, "the weight", lowering->weight, 2);
    if (ids->value && ids->computed)
        lowering_fail(lowering,
                      "expected ids (the input or a view of it), found the activations '%s'",
                      ids->name);
    if (ids->view.rank == TENSOR_MAX_RANK) {
        lowering_fail(lowering, "expected ids with at most %d axes, found %s", TENSOR_MAX_RANK - 1,
                      shape_of(ids).text);
        return 0;
    }
    lowering->result->view.rank++;
    set_columns(lowering, tensor_columns(&lowering->weight->view));
    ValueId x = input_value(lowering, 0);
    return graph_embed(lowering->builder, x, operand_weight(lowering, lowering->weight));
}

static ValueId linear(Lowering *lowering)
{
    expect_rank(lowering, "the weight", lowering->weight, 2);
    expect_rank(lowering, "the bias", lowering->bias, 1);
    set_columns(lowering, tensor_rows(&lowering->weight->view));
    ValueId x = input_value(lowering, 0);
    WeightId bias = operand_floats(lowering, lowering->bias);
    return graph_linear(lowering->builder, x, operand_weight(lowering, lowering->weight), bias);
}

/* Kernels read the right side by rows or by columns, so a Transpose before it costs nothing. */
static ValueId matmul(Lowering *lowering)
{
    Operand *right = lowering->inputs[1];
    expect_rank(lowering, "the second input", right, 2);
    int64_t depth = tensor_columns(&lowering->inputs[0]->view);
    if (right->view.shape[0] != depth)
        lowering_fail(lowering, "expected '%s' to have the shape %s, found %s", right->name,
                      shape_text(2, (int64_t[]){depth, right->view.shape[1]}).text,
                      shape_of(right).text);
    set_columns(lowering, tensor_columns(&right->view));
    ValueId left = input_value(lowering, 0);
    if (right->value && tensor_is_contiguous(&right->view))
        return graph_matmul(lowering->builder, left, input_value(lowering, 1), false);

    Operand turned = *right;
    Error error;
    if (!tensor_transpose(&turned.view, 0, 1, &error)) {
        lowering_fail(lowering, "%s; Linear takes quantised weights", error.message);
        return 0;
    }
    if (right->value)
        return graph_matmul(lowering->builder, left, operand_value(lowering, &turned), true);
    storage_retain(turned.view.storage);
    WeightId weight = operand_weight(lowering, &turned);
    storage_release(turned.view.storage);
    return graph_linear(lowering->builder, left, weight, 0);
}

static ValueId add(Lowering *lowering)
{
    Operand *left = lowering->inputs[0];
    Operand *right = lowering->inputs[1];
    if (!left->value && (right->value || right->view.rank > left->view.rank)) {
        left = right;
        right = lowering->inputs[0];
    }
    expect_alike(lowering, left, right, !right->value);
    lowering->result->view = left->view;
    ValueId x = operand_value(lowering, left);
    if (right->value)
        return graph_add(lowering->builder, x, operand_value(lowering, right));
    Node node = {.op = OP_ADD, .inputs = {x}, .weight = operand_floats(lowering, right)};
    return graph_node(lowering->builder, node);
}

static ValueId relu(Lowering *lowering)
{
    return graph_relu(lowering->builder, input_value(lowering, 0));
}

static ValueId softmax(Lowering *lowering)
{
    return graph_softmax(lowering->builder, input_value(lowering, 0));
}

static ValueId rms_norm(Lowering *lowering)
{
    const YamlNode *given = yaml_get(lowering->spec, "epsilon");
    const char *text = given ? given->text : "1e-5";
    char *end = NULL;
    Norm norm = {.epsilon = strtof(text, &end)};
    if (end == text || *end)
        lowering_fail(lowering, "expected a number such as 1e-5 in epsilon, found \"%.40s\"", text);
    expect_rank(lowering, "the weight", lowering->weight, 1);
    norm.weight = operand_floats(lowering, lowering->weight);
    return graph_rms_norm(lowering->builder, input_value(lowering, 0), norm);
}

static ValueId swiglu(Lowering *lowering)
{
    expect_alike(lowering, lowering->inputs[0], lowering->inputs[1], false);
    ValueId gate = input_value(lowering, 0);
    return graph_swiglu(lowering->builder, gate, input_value(lowering, 1));
}

static void reshape(Lowering *lowering)
{
    const YamlNode *given = yaml_get(lowering->spec, "shape");
    int64_t shape[TENSOR_MAX_RANK];
    int rank = 0;
    Error error = {"expected the key shape, found none"};
    if (!given || !file_read_numbers(given, "shape", shape, &rank, &error)) {
        lowering_fail(lowering, "%s", error.message);
        return;
    }
    operand_pack(lowering, lowering->result);
    int64_t left = tensor_count(&lowering->result->view);
    int64_t *open = NULL;
    for (int axis = 0; axis < rank; axis++) {
        if (shape[axis] == -1)
            open = &shape[axis];
        else
            left = shape[axis] > 0 && left % shape[axis] == 0 ? left / shape[axis] : 0;
    }
    if (open && left)
        *open = left;
    if (!tensor_reshape(&lowering->result->view, rank, shape, &error))
        lowering_fail(lowering, "%s", error.message);
}

static void slice(Lowering *lowering)
{
    Tensor *view = &lowering->result->view;
    int64_t axis = view->rank - 1;
    read_indexes(lowering, "axis", &axis, 1, view->rank);
    int64_t length = axis >= 0 && axis < view->rank ? view->shape[axis] : 0;
    int64_t start = 0;
    int64_t end = length;
    read_indexes(lowering, "start", &start, 1, length);
    read_indexes(lowering, "end", &end, 1, length);
    Error error;
    if (!tensor_slice(view, (int)axis, start, end, &error))
        lowering_fail(lowering, "%s", error.message);
    else if (lowering->result->value)
        lowering->result->offset += (size_t)(start * view->stride[axis]);
}

static void transpose(Lowering *lowering)
{
    Tensor *view = &lowering->result->view;
    int64_t axes[2] = {view->rank - 1, view->rank > 1 ? view->rank - 2 : 1};
    read_indexes(lowering, "axes", axes, 2, view->rank);
    Error error;
    if (!tensor_transpose(view, (int)axes[0], (int)axes[1], &error))
        lowering_fail(lowering, "%s", error.message);
}

#define KEYS(...)                                                                                  \
    {                                                                                              \
        "op", "inputs", __VA_ARGS__                                                                \
    }

const FileOp file_ops[] = {
    {"Embedding", KEYS("weight"), embedding, .inputs = 1, .needs_weight = true},
    {"Linear", KEYS("weight", "bias"), linear, .inputs = 1, .needs_weight = true},
    {"MatMul", KEYS(NULL), matmul, .inputs = 2},
    {"Add", KEYS(NULL), add, .inputs = 2},
    {"ReLU", KEYS(NULL), relu, .inputs = 1},
    {"Softmax", KEYS(NULL), softmax, .inputs = 1},
    {"RMSNorm", KEYS("weight", "epsilon"), rms_norm, .inputs = 1},
    {"SwiGLU", KEYS(NULL), swiglu, .inputs = 2},
    {"Reshape", KEYS("shape"), .change_view = reshape, .inputs = 1},
    {"Slice", KEYS("axis", "start", "end"), .change_view = slice, .inputs = 1},
    {"Transpose", KEYS("axes"), .change_view = transpose, .inputs = 1},
    {0},
};

static ValueId compute(const FileOp *op, Lowering *lowering)
{
    Operand *result = lowering->result;
    lowering->builder->name = result->name;
    lowering->builder->line = result->line;
    result->view = lowering->inputs[0]->view;
    result->computed = true;
    ValueId value = op->compute(lowering);
    /* A failure may have left a shape whose strides would overflow. */
    int rank = value ? result->view.rank : 0;
    result->view = tensor_view(TYPE_F32, rank, result->view.shape, NULL, NULL);
    return value;
}

/* The node goes into a graph of its own, which the same kernels run once. */
static void fold(const FileOp *op, Lowering *lowering)
{
    GraphBuilder *outer = lowering->builder;
    GraphBuilder inner;
    lowering->builder = graph_start(&inner);
    ValueId value = compute(op, lowering);
    lowering->builder = outer;
    Graph graph;
    Error error;
    if (graph_finish(&inner, value, &graph, &error))
        operand_fold(lowering, &graph);
    else
        graph_fail(outer, "%s", error.message);
}

void file_op_apply(const FileOp *op, Lowering *lowering)
{
    Operand *result = lowering->result;
    if (op->change_view) {
        Operand seen = *lowering->inputs[0];
        seen.name = result->name;
        seen.line = result->line;
        *result = seen;
        storage_retain(result->view.storage);
        op->change_view(lowering);
    } else if (lowering->inputs[0]->value || (op->inputs == 2 && lowering->inputs[1]->value)) {
        result->value = compute(op, lowering);
    } else {
        fold(op, lowering);
    }
}
