/* Seeded random graph files, and their outputs by the definition of each op. */
#include "tests/support/random_graph.h"

#include "core/base/random.h"
#include "core/base/tensor.h"
#include "tests/support/graph_weights.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

enum { SAMPLES = RANDOM_GRAPH_SAMPLES, MAX_STEPS = 40, MAX_ITEMS = 4 * MAX_STEPS + 64 };

typedef struct {
    int rank;
    int64_t axes[TENSOR_MAX_RANK];
} Shape;

/* The input, a weight or a node. A constant has the same numbers in every sample. */
typedef struct {
    char name[24];
    Shape shape;
    int count; /* in one sample */
    int columns;
    bool constant;
    double *data;
} Item;

typedef struct {
    Random random;
    Item items[MAX_ITEMS];
    int item_count;
    TestWeight weights[MAX_ITEMS];
    int weight_count;
    Buffer nodes;
} Maker;

static int below(Maker *maker, int64_t limit)
{
    return random_below(&maker->random, (int)limit);
}

static int span(Shape shape, int first_axis)
{
    int count = 1;
    for (int axis = first_axis; axis < shape.rank; axis++)
        count *= (int)shape.axes[axis];
    return count;
}

static Item *new_item(Maker *maker, Shape shape, bool constant)
{
    Item *item = &maker->items[maker->item_count];
    *item = (Item){"", shape, span(shape, 0), span(shape, shape.rank - 1), constant, NULL};
    snprintf(item->name, sizeof item->name, "v%d", maker->item_count++);
    item->data = memory_zeroed((size_t)item->count * SAMPLES, sizeof(double));
    return item;
}

/* The line goes first or last, since a file may list its nodes in any order. */
static Item *new_node(Maker *maker, const char *op, Shape shape, const Item *a, const Item *b,
                      const char *keys)
{
    Item *item = new_item(maker, shape, a->constant && (!b || b->constant));
    char *line = string_format("  %s: {op: %s, inputs: [%s, %s]%s}\n", item->name, op, a->name,
                               b ? b->name : "", keys);
    buffer_splice(&maker->nodes, below(maker, 2) ? maker->nodes.length : 0, 0, line, strlen(line));
    free(line);
    return item;
}

/* An earlier item of this shape when there is one, mostly; else a new weight. */
static const Item *partner(Maker *maker, Shape shape, bool constant)
{
    int start = below(maker, maker->item_count);
    for (int i = below(maker, 5) ? 0 : MAX_ITEMS; i < maker->item_count; i++) {
        const Item *item = &maker->items[(start + i) % maker->item_count];
        if ((item->constant || !constant) && item->shape.rank == shape.rank &&
            memcmp(item->shape.axes, shape.axes, shape.rank * sizeof(int64_t)) == 0)
            return item;
    }
    Item *item = new_item(maker, shape, true);
    TestWeight *weight = &maker->weights[maker->weight_count++];
    weight->name = item->name;
    memcpy(weight->shape, shape.axes, shape.rank * sizeof(int64_t));
    weight->type = below(maker, 2) ? TYPE_F32 : TYPE_F16;
    float *values = test_weight_values(weight);
    for (int i = 0; i < item->count * SAMPLES; i++)
        item->data[i] = values[i % item->count];
    free(values);
    return item;
}

static Shape with_columns(Shape shape, int64_t columns)
{
    shape.axes[shape.rank - 1] = columns;
    return shape;
}

static void multiply(Item *y, const Item *x, const Item *right, int along, int across)
{
    for (int i = 0; i < y->count * SAMPLES; i++) {
        const double *column = right->data + i / y->count * right->count + i % y->columns * across;
        for (int k = 0; k < x->columns; k++)
            y->data[i] += x->data[i / y->columns * x->columns + k] * column[k * along];
    }
}

static Item *linear_to(Maker *maker, const Item *x, int columns)
{
    const Item *weight = partner(maker, (Shape){2, {columns, x->columns}}, true);
    const Item *bias = below(maker, 2) ? partner(maker, (Shape){1, {columns}}, true) : NULL;
    char keys[80];
    snprintf(keys, sizeof keys, ", weight: %s%s%s", weight->name, bias ? ", bias: " : "",
             bias ? bias->name : "");
    Item *y = new_node(maker, "Linear", with_columns(x->shape, columns), x, NULL, keys);
    multiply(y, x, weight, 1, x->columns);
    for (int i = 0; bias && i < y->count * SAMPLES; i++)
        y->data[i] += bias->data[i % columns];
    return y;
}

static Item *linear(Maker *maker, const Item *x)
{
    return linear_to(maker, x, below(maker, 2) ? 6 : 4);
}

static Item *sum(Maker *maker, const Item *x, const Item *other)
{
    Item *y = new_node(maker, "Add", x->shape, x, other, "");
    for (int i = 0; i < y->count * SAMPLES; i++)
        y->data[i] = x->data[i] + other->data[i % (other->count * SAMPLES)];
    return y;
}

static Item *add(Maker *maker, const Item *x)
{
    bool row = below(maker, 3) == 0;
    return sum(maker, x, partner(maker, row ? (Shape){1, {x->columns}} : x->shape, row));
}

static Item *relu(Maker *maker, const Item *x)
{
    Item *y = new_node(maker, "ReLU", x->shape, x, NULL, "");
    for (int i = 0; i < y->count * SAMPLES; i++)
        y->data[i] = fmax(x->data[i], 0);
    return y;
}

static Item *softmax(Maker *maker, const Item *x)
{
    Item *y = new_node(maker, "Softmax", x->shape, x, NULL, "");
    for (int i = 0; i < y->count * SAMPLES; i++) {
        double total = 0;
        for (int k = 0; k < x->columns; k++)
            total += exp(x->data[i - i % x->columns + k] - x->data[i]);
        y->data[i] = 1 / total;
    }
    return y;
}

static Item *rms_norm(Maker *maker, const Item *x)
{
    const Item *weight = partner(maker, (Shape){1, {x->columns}}, true);
    char keys[80];
    snprintf(keys, sizeof keys, ", weight: %s, epsilon: 0.25", weight->name);
    Item *y = new_node(maker, "RMSNorm", x->shape, x, NULL, keys);
    for (int i = 0; i < y->count * SAMPLES; i++) {
        double squares = 0;
        for (int k = 0; k < x->columns; k++)
            squares += pow(x->data[i - i % x->columns + k], 2);
        y->data[i] = x->data[i] / sqrt(squares / x->columns + 0.25) * weight->data[i % x->columns];
    }
    return y;
}

static Item *swiglu(Maker *maker, const Item *x)
{
    const Item *gate = below(maker, 2) ? linear(maker, x) : x;
    const Item *up =
        gate == x ? partner(maker, x->shape, false) : linear_to(maker, x, gate->columns);
    Item *y = new_node(maker, "SwiGLU", gate->shape, gate, up, "");
    for (int i = 0; i < y->count * SAMPLES; i++)
        y->data[i] = gate->data[i] / (1 + exp(-gate->data[i])) * up->data[i];
    return y;
}

static Item *reshape_to(Maker *maker, const Item *x, Shape shape)
{
    char keys[120];
    snprintf(keys, sizeof keys, ", shape: %s", shape_text(shape.rank, shape.axes).text);
    Item *y = new_node(maker, "Reshape", shape, x, NULL, keys);
    memcpy(y->data, x->data, (size_t)x->count * SAMPLES * sizeof(double));
    return y;
}

static Item *reshape(Maker *maker, const Item *x)
{
    Shape shape = {1 + below(maker, TENSOR_MAX_RANK), {0}};
    int left = x->count;
    for (int axis = 0; axis < shape.rank; axis++) {
        int length = axis + 1 < shape.rank ? 2 + below(maker, 5) : left;
        while (left % length)
            length--;
        shape.axes[axis] = length;
        left /= length;
    }
    return reshape_to(maker, x, shape);
}

/* y[index] = x[index, with two axes swapped and `start` added along the first of them] */
static Item *gather(Item *y, const Item *x, int first, int second, int start)
{
    for (int i = 0; i < y->count * SAMPLES; i++) {
        int from = i / y->count * x->count + start * span(x->shape, first + 1);
        for (int axis = 0; axis < y->shape.rank; axis++) {
            int index = i % span(y->shape, axis) / span(y->shape, axis + 1);
            int source = axis == first ? second : axis == second ? first : axis;
            from += index * span(x->shape, source + 1);
        }
        y->data[i] = x->data[from];
    }
    return y;
}

static Item *slice(Maker *maker, const Item *x)
{
    int axis = below(maker, x->shape.rank);
    int start = below(maker, (x->shape.axes[axis] + 1) / 2);
    Shape shape = x->shape;
    shape.axes[axis] -= start + below(maker, (shape.axes[axis] - start + 1) / 2);
    char keys[80];
    snprintf(keys, sizeof keys, ", axis: %d, start: %d, end: %d", axis, start,
             start + (int)shape.axes[axis]);
    return gather(new_node(maker, "Slice", shape, x, NULL, keys), x, axis, axis, start);
}

static Item *transpose(Maker *maker, const Item *x)
{
    int first = below(maker, x->shape.rank);
    int second = (first + 1) % x->shape.rank;
    Shape shape = x->shape;
    shape.axes[first] = x->shape.axes[second];
    shape.axes[second] = x->shape.axes[first];
    char keys[80];
    snprintf(keys, sizeof keys, ", axes: [%d, %d]", first, second - shape.rank);
    return gather(new_node(maker, "Transpose", shape, x, NULL, keys), x, first, second, 0);
}

static Item *matmul(Maker *maker, const Item *x)
{
    int columns = below(maker, 2) ? 6 : 4;
    const Item *right =
        below(maker, 2)
            ? partner(maker, (Shape){2, {x->columns, columns}}, false)
            : transpose(maker, partner(maker, (Shape){2, {columns, x->columns}}, false));
    Item *y = new_node(maker, "MatMul", with_columns(x->shape, columns), x, right, "");
    multiply(y, x, right, columns, 1);
    return y;
}

static const Item *pick(Maker *maker)
{
    int back = below(maker, below(maker, 2) ? 1 : maker->item_count);
    return &maker->items[maker->item_count - 1 - back];
}

static void add_step(Maker *maker)
{
    static Item *(*const steps[])(Maker *, const Item *) = {
        linear,  linear,   matmul, add,     add,   relu,
        softmax, rms_norm, swiglu, reshape, slice, transpose,
    };
    const Item *x = pick(maker);
    x = x->constant && below(maker, 3) ? maker->items : x;
    steps[below(maker, COUNT_OF(steps))](maker, x);
}

RandomGraph random_graph(uint64_t seed)
{
    RandomGraph graph = {0};
    Maker *maker = memory_zeroed(1, sizeof *maker);
    maker->random.state = seed;
    Item *input = new_item(maker, (Shape){2, {4, 6}}, false);
    for (size_t i = 0; i < COUNT_OF(graph.input); i++)
        input->data[i] = graph.input[i] = (float)(2 * random_unit(&maker->random) - 1);
    for (int steps = 1 + below(maker, MAX_STEPS); steps > 0 && maker->item_count < 4 * MAX_STEPS;
         steps--)
        add_step(maker);

    /* Several items reach the output, so that their branches are live together. */
    const Item *ends[6];
    for (size_t i = 0; i < COUNT_OF(ends); i++)
        ends[i] = pick(maker);
    const Item *output = NULL;
    for (size_t i = 0; i < COUNT_OF(ends); i++) {
        const Item *flat = reshape_to(maker, ends[i], (Shape){1, {ends[i]->count}});
        const Item *term = linear_to(maker, flat, RANDOM_GRAPH_OUTPUTS);
        output = output ? sum(maker, output, term) : term;
    }
    memcpy(graph.output, output->data, sizeof graph.output);
    buffer_format(
        &graph.text,
        "weights: w.safetensors\ninput: {name: v0, shape: [4, 6]}\nnodes:\n%soutput: %s\n",
        maker->nodes.data, output->name);
    test_weights_safetensors(maker->weights, &graph.weights);
    for (int i = 0; i < maker->item_count; i++)
        free(maker->items[i].data);
    buffer_free(&maker->nodes);
    free(maker);
    return graph;
}

void random_graph_free(RandomGraph *graph)
{
    buffer_free(&graph->text);
    buffer_free(&graph->weights);
}
