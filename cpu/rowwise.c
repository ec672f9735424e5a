/* The ops that work on one row at a time. In a decoder, fusion leaves hardly any of them. */
#include "cpu/ops.h"

#include <string.h>

enum { FLOATS_PER_ITEM = 8192 };

typedef struct {
    const Run *run;
    Matrix input;
    Matrix other;
    Matrix output;
    int rows_per_item;
} Job;

void softmax_row(const RowKernels *kernels, const float *input, float *output, int count)
{
    float total = kernels->exponentials(input, kernels->maximum(input, count), output, count);
    kernels->scale(output, 1 / total, output, count);
}

/* The weight repeats along the value, and its length need not be a row's. */
static void add_weight(const Job *job, int row)
{
    const Tensor *weight = graph_tensor(job->run->graph, job->run->node->weight);
    size_t period = (size_t)tensor_count(weight);
    size_t end = (size_t)(row + 1) * job->output.width;
    for (size_t start = (size_t)row * job->output.width; start < end;) {
        size_t count = MIN(end - start, period - start % period);
        job->run->kernels->rows->add(job->input.data + start,
                                     weight->data + start % period * sizeof(float),
                                     job->output.data + start, (int)count);
        start += count;
    }
}

/* A row of a product of two activations. With a weight on the right it is an OP_LINEAR. */
static void multiply_row(const Job *job, int row, float *scratch)
{
    const Run *run = job->run;
    const Value *values = run->graph->values;
    int sample = row / values[run->node->inputs[0]].height;
    const float *right = matrix_row(job->other, sample * values[run->node->inputs[1]].height);
    const float *left = matrix_row(job->input, row);
    float *output = matrix_row(job->output, row);
    int depth = job->input.width;
    if (!run->node->transposed) {
        memset(output, 0, (size_t)job->output.width * sizeof *output);
        for (int step = 0; step < depth; step++)
            run->kernels->rows->add_scaled(right + (size_t)step * job->other.width, left[step],
                                           output, job->output.width);
        return;
    }
    memcpy(scratch, left, (size_t)depth * sizeof *left);
    memset(scratch + depth, 0, (round_up(depth, CHUNK) - depth) * sizeof *left);
    for (int first = 0; first < job->output.width; first += PANEL_ROWS) {
        Product product = {
            .weights = (const uint8_t *)(right + (size_t)first * depth),
            .rows = MIN(PANEL_ROWS, job->output.width - first),
            .width = depth,
            .input = (const uint8_t *)scratch,
            .chunk_stride = CHUNK * sizeof(float),
            .tokens = 1,
            .sums = output + first,
        };
        run->kernels->floats->products[TYPE_F32].dot(&product);
    }
}

static void compute_row(const Job *job, int row, int thread)
{
    const Node *node = job->run->node;
    const RowKernels *kernels = job->run->kernels->rows;
    const float *input = matrix_row(job->input, row);
    float *output = matrix_row(job->output, row);
    int width = job->output.width;
    if (node->op == OP_RMS_NORM)
        for (int start = 0; start < width; start += node->norm.length)
            kernels->norm(input + start, host_vector(job->run->graph, node->norm.weight),
                          node->norm.epsilon, output + start, node->norm.length);
    else if (node->op == OP_MATMUL)
        multiply_row(job, row, run_private(job->run, thread));
    else if (node->op == OP_ADD && !job->other.data)
        add_weight(job, row);
    else if (node->op == OP_ADD)
        kernels->add(input, matrix_row(job->other, row), output, width);
    else if (node->op == OP_RELU)
        kernels->relu(input, output, width);
    else if (node->op == OP_SOFTMAX)
        softmax_row(kernels, input, output, width);
    else
        kernels->swiglu(input, matrix_row(job->other, row), output, width);
}

static void compute_rows(void *context, int item, int thread)
{
    const Job *job = context;
    int end = MIN((item + 1) * job->rows_per_item, job->output.rows);
    for (int row = item * job->rows_per_item; row < end; row++)
        compute_row(job, row, thread);
}

void rowwise_node(const Run *run)
{
    const Node *node = run->node;
    Job job = {run, run_value(run, node->inputs[0]), run_value(run, node->inputs[1]),
               run_value(run, node->outputs[0]), 0};
    size_t work = (size_t)job.output.width * (node->op == OP_MATMUL ? job.input.width : 1);
    job.rows_per_item = (int)divide_up(FLOATS_PER_ITEM, work);
    run_items(run, (int)divide_up(job.output.rows, job.rows_per_item), compute_rows, &job);
}
