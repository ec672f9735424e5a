/* The rule of each op: what it may be given, and the shapes that it gives. */
#include "core/graph/node.h"

#include "core/base/memory.h"

#include <inttypes.h>
#include <math.h>

typedef struct {
    const Graph *graph;
    const Node *node;
    Value in[NODE_MAX_INPUTS];
    Value *out; /* each starts as in[0] */
    Error *error;
} Rule;

static bool expect(const Rule *rule, const char *what, int64_t expected, int64_t found)
{
    return expected == found || error_set(rule->error, "expected %s of %" PRId64 ", found %" PRId64,
                                          what, expected, found);
}

static bool expect_shape(const Rule *rule, const char *what, Value expected, Value found)
{
    if (expected.height == found.height && expected.width == found.width)
        return true;
    return error_set(rule->error, "expected %s of shape [%d, %d], found [%d, %d]", what,
                     expected.height, expected.width, found.height, found.width);
}

static bool expect_weight(const Rule *rule, WeightId id)
{
    return id || error_set(rule->error, "expected a weight, found none");
}

static int64_t rows_of(const Rule *rule, WeightId id)
{
    return id ? tensor_rows(graph_tensor(rule->graph, id)) : 0;
}

static int64_t count_of(const Rule *rule, WeightId id)
{
    return id ? tensor_count(graph_tensor(rule->graph, id)) : 0;
}

static bool expect_matrix(const Rule *rule, WeightId id, int64_t rows, int64_t columns)
{
    if (!expect_weight(rule, id))
        return false;
    const Weight *weight = &rule->graph->weights[id];
    if (tensor_rows(&weight->tensor) == rows && tensor_columns(&weight->tensor) == columns)
        return true;
    return error_set(rule->error,
                     "expected weight '%s' of shape [%" PRId64 ", %" PRId64 "], found [%" PRId64
                     ", %" PRId64 "]",
                     weight->name, rows, columns, tensor_rows(&weight->tensor),
                     tensor_columns(&weight->tensor));
}

/* Passes when there is no such weight. */
static bool expect_floats(const Rule *rule, WeightId id, int64_t count)
{
    const Weight *weight = &rule->graph->weights[id];
    if (id && weight->tensor.type != TYPE_F32)
        return error_set(rule->error, "expected weight '%s' of type F32, found %s", weight->name,
                         type_info[weight->tensor.type].name);
    if (id && count_of(rule, id) != count)
        return error_set(rule->error, "expected %" PRId64 " numbers in weight '%s', found %" PRId64,
                         count, weight->name, count_of(rule, id));
    return true;
}

static bool set_shape(const Rule *rule, int output, int64_t height, int64_t width)
{
    if (height > VALUE_MAX_FLOATS || width > VALUE_MAX_FLOATS || height * width > VALUE_MAX_FLOATS)
        return error_set(rule->error,
                         "expected a result of at most %d numbers, found [%" PRId64 ", %" PRId64
                         "]",
                         VALUE_MAX_FLOATS, height, width);
    rule->out[output].height = (int)height;
    rule->out[output].width = (int)width;
    return true;
}

/* Passes when there is no such norm. */
static bool expect_norm(const Rule *rule, Norm norm, int length)
{
    if (!norm.length)
        return true;
    if (!isfinite(norm.epsilon) || norm.epsilon < 0)
        return error_set(rule->error, "expected an epsilon of 0 or more, found %g", norm.epsilon);
    return expect(rule, "a norm length", length, norm.length) &&
           expect_floats(rule, norm.weight, length);
}

/* Rows that stand for positions: one for each token of the step, made of `heads` heads. */
static bool expect_heads(const Rule *rule, const char *what, Value value, int heads)
{
    HeadShape shape = rule->graph->head_shape;
    if (shape.head_size < 1 || shape.head_size > MAX_HEAD_SIZE)
        return error_set(rule->error, "expected a head size of 1 to %d, found %d", MAX_HEAD_SIZE,
                         shape.head_size);
    if (value.selected)
        return error_set(rule->error, "expected %s of every token, found selected ones", what);
    return expect(rule, "a height", 1, value.height) &&
           expect(rule, what, (int64_t)heads * shape.head_size, value.width);
}

static bool expect_rope(const Rule *rule)
{
    WeightId frequencies = rule->node->rope.frequencies;
    int64_t pairs = MIN(count_of(rule, frequencies), rule->graph->head_shape.head_size / 2);
    return expect_weight(rule, frequencies) && expect_floats(rule, frequencies, pairs);
}

static bool expect_cache(const Rule *rule)
{
    const Graph *graph = rule->graph;
    HeadShape shape = graph->head_shape;
    int layer = rule->node->layer;
    if (layer < graph->first_layer || layer >= graph->first_layer + graph->layer_count)
        return error_set(rule->error, "expected a layer with a cache, found layer %d", layer);
    if (shape.kv_heads < 1 || shape.heads < 1 || shape.heads % shape.kv_heads)
        return error_set(rule->error, "expected a multiple of %d KV heads, found %d heads",
                         shape.kv_heads, shape.heads);
    return true;
}

static bool infer_embed(const Rule *rule)
{
    WeightId table = rule->node->weight;
    int64_t ids = rule->node->inputs[0] ? (int64_t)rule->in[0].height * rule->in[0].width : 1;
    return expect_weight(rule, table) &&
           set_shape(rule, 0, ids, tensor_columns(graph_tensor(rule->graph, table)));
}

static bool infer_constant(const Rule *rule)
{
    WeightId id = rule->node->weight;
    return expect_weight(rule, id) && expect_floats(rule, id, count_of(rule, id)) &&
           set_shape(rule, 0, rows_of(rule, id), tensor_columns(graph_tensor(rule->graph, id)));
}

static bool infer_norm(const Rule *rule)
{
    Norm norm = rule->node->norm;
    if (norm.length < 1 || rule->in[0].width % norm.length)
        return error_set(rule->error, "expected a norm length that divides %d, found %d",
                         rule->in[0].width, norm.length);
    return expect_norm(rule, norm, norm.length);
}

static bool infer_linear(const Rule *rule)
{
    const Node *node = rule->node;
    if (node->part_count < 1 || node->part_count > NODE_MAX_PARTS)
        return error_set(rule->error, "expected 1 to %d parts, found %d", NODE_MAX_PARTS,
                         node->part_count);
    for (int i = 0; i < node->part_count; i++) {
        LinearPart part = node->parts[i];
        int64_t rows = rows_of(rule, node->activation ? node->parts[0].weight : part.weight);
        if (!expect_matrix(rule, part.weight, rows, rule->in[0].width) ||
            !expect_floats(rule, part.bias, rows) || !set_shape(rule, i, rule->in[0].height, rows))
            return false;
    }
    int parts = node->activation == ACTIVATION_SWIGLU ? 2 : 1;
    return (!node->activation || expect(rule, "a part count", parts, node->part_count)) &&
           expect_norm(rule, node->norm, rule->in[0].width);
}

static bool infer_matmul(const Rule *rule)
{
    Value right = rule->in[1];
    Value expected = right;
    *(rule->node->transposed ? &expected.width : &expected.height) = rule->in[0].width;
    return expect_shape(rule, "a second input", expected, right) &&
           set_shape(rule, 0, rule->in[0].height,
                     rule->node->transposed ? right.height : right.width);
}

static bool infer_pair(const Rule *rule)
{
    return expect_shape(rule, "a second input", rule->in[0], rule->in[1]);
}

static bool infer_add(const Rule *rule)
{
    WeightId weight = rule->node->weight;
    if (!weight)
        return infer_pair(rule);
    int64_t count = count_of(rule, weight);
    bool fits = (int64_t)rule->in[0].height * rule->in[0].width % count == 0;
    return expect_floats(rule, weight, fits ? count : rule->in[0].width);
}

static bool infer_rope(const Rule *rule)
{
    int heads = rule->in[0].width / MAX(rule->graph->head_shape.head_size, 1);
    return expect_heads(rule, "a width", rule->in[0], heads) && expect_rope(rule);
}

static bool infer_cache_write(const Rule *rule)
{
    const Node *node = rule->node;
    HeadShape shape = rule->graph->head_shape;
    if (!expect_cache(rule) || !expect_heads(rule, "a key width", rule->in[0], shape.kv_heads) ||
        !expect_heads(rule, "a value width", rule->in[1], shape.kv_heads))
        return false;
    if (!node->rope.frequencies)
        return true;
    rule->out[0] = rule->in[2];
    return expect_heads(rule, "a query width", rule->in[2], shape.heads) && expect_rope(rule) &&
           expect_norm(rule, node->query_norm, shape.head_size) &&
           expect_norm(rule, node->key_norm, shape.head_size);
}

static bool infer_attention(const Rule *rule)
{
    if (rule->node->window < 0)
        return error_set(rule->error, "expected a window of 0 or more, found %d",
                         rule->node->window);
    return expect_cache(rule) &&
           expect_heads(rule, "a query width", rule->in[0], rule->graph->head_shape.heads);
}

static bool infer_experts(const Rule *rule)
{
    Experts experts = rule->node->experts;
    if (experts.used < 1 || experts.used > experts.count || experts.count > MAX_EXPERTS)
        return error_set(rule->error, "expected some of at most %d experts, found %d of %d",
                         MAX_EXPERTS, experts.used, experts.count);
    int width = rule->in[0].width;
    int64_t hidden = rows_of(rule, experts.gate);
    for (int i = 0; i < experts.count; i++)
        if (!expect_matrix(rule, experts.gate + i, hidden, width) ||
            !expect_matrix(rule, experts.up + i, hidden, width) ||
            !expect_matrix(rule, experts.down + i, width, hidden))
            return false;
    return expect_matrix(rule, experts.router, experts.count, width) &&
           expect_norm(rule, rule->node->norm, width);
}

static bool infer_select(const Rule *rule)
{
    rule->out[0].selected = true;
    return !rule->in[0].selected || error_set(rule->error, "expected every sample, found selected");
}

static bool infer_view(const Rule *rule)
{
    const Tensor *layout = &rule->node->view.layout;
    int64_t end = (int64_t)(rule->node->view.offset + sizeof(float));
    for (int axis = 0; axis < layout->rank; axis++)
        end += (layout->shape[axis] - 1) * layout->stride[axis];
    int64_t bytes = (int64_t)sizeof(float) * rule->in[0].height * rule->in[0].width;
    if (layout->rank < 1 || end > bytes)
        return error_set(rule->error, "expected a view within %" PRId64 " bytes, found %" PRId64,
                         bytes, end);
    return set_shape(rule, 0, tensor_rows(layout), tensor_columns(layout));
}

static const struct {
    int inputs;
    bool (*infer)(const Rule *rule); /* NULL when any shape passes through */
} rules[OP_COUNT] = {
    [OP_EMBED] = {0, infer_embed},
    [OP_RMS_NORM] = {1, infer_norm},
    [OP_LINEAR] = {1, infer_linear},
    [OP_MATMUL] = {2, infer_matmul},
    [OP_ADD] = {1, infer_add},
    [OP_RELU] = {1, NULL},
    [OP_SOFTMAX] = {1, NULL},
    [OP_SWIGLU] = {2, infer_pair},
    [OP_ROPE] = {1, infer_rope},
    [OP_CACHE_WRITE] = {2, infer_cache_write},
    [OP_ATTENTION] = {1, infer_attention},
    [OP_EXPERTS] = {1, infer_experts},
    [OP_SELECT] = {1, infer_select},
    [OP_CONSTANT] = {0, infer_constant},
    [OP_VIEW] = {1, infer_view},
};

static bool read_inputs(Rule *rule)
{
    const Node *node = rule->node;
    bool one_more = (node->op == OP_EMBED && node->inputs[0]) ||
                    (node->op == OP_ADD && !node->weight) ||
                    (node->op == OP_CACHE_WRITE && node->rope.frequencies);
    int expected = rules[node->op].inputs + one_more;
    for (int i = 0; i < NODE_MAX_INPUTS; i++) {
        if ((i < expected) != (node->inputs[i] != 0))
            return error_set(rule->error, "expected %d inputs, found input %d %s", expected, i + 1,
                             node->inputs[i] ? "too" : "missing");
        if (node->inputs[i])
            rule->in[i] = rule->graph->values[node->inputs[i]];
    }
    for (int i = 0; i < NODE_MAX_PARTS; i++)
        rule->out[i] = rule->in[0];
    return true;
}

static bool check_ids(const Rule *rule)
{
    const Graph *graph = rule->graph;
    Node node = *rule->node;
    if ((unsigned)node.op >= OP_COUNT)
        return error_set(rule->error, "expected a known op, found number %d", (int)node.op);
    ValueId reads[NODE_MAX_READS];
    for (int i = 0, count = node_reads(&node, reads); i < count; i++) {
        if (reads[i] < 0 || reads[i] >= graph->value_count)
            return error_set(rule->error, "expected a value of the graph, found id %d", reads[i]);
        if (graph->values[reads[i]].selected != graph->values[reads[0]].selected)
            return error_set(rule->error, "expected inputs that are all selected or all not");
    }
    WeightField fields[NODE_MAX_WEIGHT_FIELDS];
    for (int i = 0, count = node_weights(&node, fields); i < count; i++) {
        WeightId id = *fields[i].first;
        if (id < 0 || id >= graph->weight_count || fields[i].count > graph->weight_count - id)
            return error_set(rule->error, "expected a weight of the graph, found id %d", id);
    }
    return true;
}

static bool check_residual(const Rule *rule)
{
    const Node *node = rule->node;
    if (!node->residual)
        return true;
    if ((node->op != OP_LINEAR && node->op != OP_EXPERTS) || node_output_count(node) != 1)
        return error_set(rule->error, "expected no residual on this node, found one");
    return expect_shape(rule, "a residual", rule->out[0], rule->graph->values[node->residual]);
}

bool node_infer(const Graph *graph, const Node *node, Value outputs[NODE_MAX_PARTS], Error *error)
{
    Rule rule = {.graph = graph, .node = node, .out = outputs, .error = error};
    bool passed = check_ids(&rule) && read_inputs(&rule) &&
                  (!rules[node->op].infer || rules[node->op].infer(&rule)) && check_residual(&rule);
    for (int i = 0; i < NODE_MAX_PARTS; i++)
        outputs[i].ends_layer = -1;
    return passed || node_blame(node, error);
}
