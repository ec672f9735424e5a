/* The focused benchmarks that need no model: kernels, schedules, overhead, views and planning. */
#include "core/base/random.h"
#include "core/format/quant.h"
#include "core/graph/build.h"
#include "core/graph/file.h"
#include "cpu/cpu.h"
#include "tests/bench/micro.h"

#include <stdio.h>

enum { SIDE = 2048 };
static const double SECONDS = 0.3;

static Error error;
static Target best;
static float numbers[SIDE * SIDE]; /* every input, and every weight before it is encoded */
static float results[SIDE * SIDE];

/* A graph that is ready to run `samples` samples, in steps of its plan's size. */
typedef struct {
    Runner runner;
    int samples;
    void *workspace;
    Profile profile;
} Network;

static Target open_cpu(const char *isa)
{
    Target target = {&cpu_device, cpu_device.open(&(DeviceOptions){.isa = isa}, &error)};
    require(target.processor, &error);
    return target;
}

static Graph finish(GraphBuilder *builder, ValueId output)
{
    Graph graph;
    require(graph_finish(builder, output, &graph, &error), &error);
    return graph;
}

static Network *prepare(const Graph *graph, Target target, int samples, RunnerOptions options)
{
    Network *network = memory_zeroed(1, sizeof *network);
    Graph copy = graph_copy(graph);
    options.batch = options.batch ? options.batch : samples;
    require(runner_create(&network->runner, target, &copy, options, &error), &error);
    network->samples = samples;
    network->workspace =
        cpu_device.alloc(target.processor, network->runner.workspace_bytes, &error);
    require(network->workspace, &error);
    profile_start(&network->profile, &network->runner.plan);
    return network;
}

static void discard(Network *network)
{
    cpu_device.release(NULL, network->workspace, network->runner.workspace_bytes);
    profile_free(&network->profile);
    runner_free(&network->runner);
    free(network);
}

static Step step_of(const Network *network)
{
    return (Step){.samples = network->runner.plan.limits.max_samples,
                  .input = numbers,
                  .output = results,
                  .workspace = network->workspace};
}

static void run(void *context)
{
    const Network *network = context;
    Step step = step_of(network);
    for (int done = 0; done < network->samples; done += step.samples)
        cpu_device.run(network->runner.program, &step, &error);
}

static void run_profiled(void *context)
{
    Network *network = context;
    Step step = step_of(network);
    profile_run(&network->profile, &cpu_device, network->runner.program, &step, &error);
}

static void run_in_new_arena(void *context)
{
    const Network *network = context;
    runner_run(&network->runner, &(Batch){.samples = 1, .input = numbers, .output = results},
               &error);
}

/* Discards both. */
static Comparison compare_networks(Network *first, Network *second)
{
    Comparison comparison = compare((Side){run, first}, (Side){run, second}, SECONDS);
    discard(first);
    discard(second);
    return comparison;
}

static ValueId add_product(GraphBuilder *builder, ValueId x, DataType type, int width)
{
    Tensor tensor;
    require(tensor_allocate(&tensor, type, 2, (int64_t[]){width, width}, &error), &error);
    quant_encode(type, numbers, tensor.data, (size_t)width * width);
    WeightId weight = graph_weight(builder, "weight", &tensor);
    storage_release(tensor.storage);
    return graph_linear(builder, x, weight, 0);
}

static Graph product_graph(DataType type)
{
    GraphBuilder builder;
    return finish(&builder,
                  add_product(&builder, graph_input(graph_start(&builder), 1, SIDE), type, SIDE));
}

static void measure_product(const Graph *graph, Target generic, int rows)
{
    Network *chosen = prepare(graph, best, rows, (RunnerOptions){0});
    Step step = step_of(chosen);
    NodeCost cost = node_cost(&chosen->runner.plan, 0, &step);
    char kernel[64];
    cpu_device.name_kernel(chosen->runner.program, 0, rows, kernel, sizeof kernel);
    char label[96];
    snprintf(label, sizeof label, "%3d x %s", rows, kernel);
    Comparison times = compare_networks(chosen, prepare(graph, generic, rows, (RunnerOptions){0}));
    print_row(label, times, "%.1f GB/s, %.0f Gop/s", cost.bytes / times.first / 1e9,
              cost.operations / times.first / 1e9);
}

static void measure_kernels(void)
{
    const DataType types[] = {TYPE_F32, TYPE_BF16, TYPE_Q8_0, TYPE_Q4_K};
    Graph graphs[COUNT_OF(types)];
    Target generic = open_cpu("generic");
    print_heading("Matmul, by type and ISA", "chosen", "generic");
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        graphs[i] = product_graph(types[i]);
        measure_product(&graphs[i], generic, 1);
        measure_product(&graphs[i], generic, 128);
    }
    cpu_device.close(generic.processor);
    print_heading("Kernel selection by shape", "panel", "dot");
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        Network *panel = prepare(&graphs[i], best, 128, (RunnerOptions){0});
        Network *dot = prepare(&graphs[i], best, 128, (RunnerOptions){.batch = 1});
        print_row(type_info[types[i]].name, compare_networks(panel, dot), "128 rows");
        graph_free(&graphs[i]);
    }
}

/* Eight branches, each four times a norm, a product and a ReLU, and then their sum. */
static Graph branch_graph(int width)
{
    GraphBuilder builder;
    ValueId input = graph_input(graph_start(&builder), 1, width);
    ValueId sum = 0;
    for (int branch = 0; branch < 8; branch++) {
        ValueId x = input;
        for (int layer = 0; layer < 4; layer++) {
            x = graph_rms_norm(&builder, x, (Norm){.epsilon = 1e-5f});
            x = graph_relu(&builder, add_product(&builder, x, TYPE_F32, width));
        }
        x = graph_softmax(&builder, x);
        sum = sum ? graph_add(&builder, sum, x) : x;
    }
    return finish(&builder, sum);
}

static void measure_schedules(const char *label, int width, int samples)
{
    Graph graph = branch_graph(width);
    Network *sequential = prepare(&graph, best, samples, (RunnerOptions){0});
    Network *parallel =
        prepare(&graph, best, samples, (RunnerOptions){.schedule = SCHEDULE_PARALLEL});
    size_t arenas[] = {sequential->runner.plan.arena_bytes, parallel->runner.plan.arena_bytes};
    print_row(label, compare_networks(sequential, parallel), "arenas of %zu and %zu bytes",
              arenas[0], arenas[1]);
    graph_free(&graph);
}

static Network *relu_chain(int length)
{
    GraphBuilder builder;
    ValueId x = graph_input(graph_start(&builder), 1, 16);
    for (int i = 0; i < length; i++)
        x = graph_relu(&builder, x);
    Graph graph = finish(&builder, x);
    Network *network = prepare(&graph, best, 1, (RunnerOptions){0});
    graph_free(&graph);
    return network;
}

static void measure_overhead(void)
{
    print_heading("Per-run overhead", "without", "with");
    Network *one = relu_chain(1);
    Network *many = relu_chain(101);
    Comparison times = compare((Side){run, one}, (Side){run, many}, SECONDS);
    print_row("100 more nodes", times, "%.0f ns a node", (times.second - times.first) * 1e7);
    times = compare((Side){run, one}, (Side){run_in_new_arena, one}, SECONDS);
    print_row("a new arena", times, "once for a whole batch");
    times = compare((Side){run, many}, (Side){run_profiled, many}, SECONDS);
    print_row("the profiler, on 101 nodes", times, "%.0f ns a node",
              (times.second - times.first) / 101 * 1e9);
    discard(one);
    discard(many);
}

static Tensor half_transposed(void)
{
    Tensor view = tensor_view(TYPE_F32, 1, (int64_t[]){(int64_t)SIDE * SIDE / 4}, numbers, NULL);
    require(tensor_reshape(&view, 2, (int64_t[]){SIDE / 2, SIDE / 2}, &error) &&
                tensor_slice(&view, 1, 0, SIDE / 4, &error) &&
                tensor_transpose(&view, 0, 1, &error),
            &error);
    return view;
}

static void make_view(void *view)
{
    *(Tensor *)view = half_transposed();
}

static void make_copy(void *view)
{
    make_view(view);
    tensor_pack(view, results);
}

static Graph read_graph(const char *text, size_t length)
{
    YamlFile *yaml = yaml_file_parse("benchmark", text, length, &error);
    GraphFile file;
    require(yaml && graph_file_build(&file, yaml_file_root(yaml), NULL, best, &error), &error);
    yaml_file_free(yaml);
    return file.graph;
}

static Network *relu_of_view(const char *view)
{
    Buffer text = {0};
    buffer_format(&text,
                  "{input: {name: x, shape: [256, 512]}, output: y,\n"
                  " nodes: {v: {inputs: x, %s}, y: {op: ReLU, inputs: v}}}",
                  view);
    Graph graph = read_graph(text.data, text.length);
    Network *network = prepare(&graph, best, 1, (RunnerOptions){0});
    graph_free(&graph);
    buffer_free(&text);
    return network;
}

static void measure_views(void)
{
    print_heading("Views against copies", "view", "copy");
    Tensor view;
    print_row("reshape, slice, transpose",
              compare((Side){make_view, &view}, (Side){make_copy, &view}, SECONDS), "2 MiB");
    Network *alias = relu_of_view("op: Reshape, shape: [512, 256]");
    print_row("ReLU of an alias or a gather",
              compare_networks(alias, relu_of_view("op: Transpose")), "512 KiB");
}

/* Each node adds the one before it and one up to 50 places back. */
static Buffer tangle(int length)
{
    Buffer text = {0};
    Random random = {1};
    buffer_format(&text, "input: {name: n0, shape: 64}\noutput: n%d\nnodes:\n", length);
    for (int i = 1; i <= length; i++)
        buffer_format(&text, "  n%d: {op: Add, inputs: [n%d, n%d]}\n", i, i - 1,
                      i - 1 - random_below(&random, MIN(i, 50)));
    return text;
}

static Plan last_plan; /* only its sizes outlast read_and_plan */

static void read_and_plan(void *context)
{
    const Buffer *text = context;
    Graph graph = read_graph(text->data, text->length);
    Runner runner;
    require(runner_create(&runner, best, &graph, (RunnerOptions){.batch = 1}, &error), &error);
    last_plan = runner.plan;
    runner_free(&runner);
}

static void measure_planning(void)
{
    print_heading("Memory planning", "1,000", "10,000");
    Buffer small = tangle(1000);
    Buffer large = tangle(10000);
    Comparison times =
        compare((Side){read_and_plan, &small}, (Side){read_and_plan, &large}, SECONDS);
    read_and_plan(&large);
    print_row("nodes read and planned", times, "%zu bytes with reuse, %zu without",
              last_plan.arena_bytes, last_plan.unshared_bytes);
    buffer_free(&small);
    buffer_free(&large);
}

void measure_graphs(void)
{
    Random random = {1};
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        numbers[i] = (float)(random_unit(&random) - 0.5);
    best = open_cpu(NULL);
    puts(cpu_device.describe(best.processor).description);
    measure_kernels();
    print_heading("Schedules, 8 branches", "sequential", "parallel");
    measure_schedules("width 64, 1 sample", 64, 1);
    measure_schedules("width 64, 64 samples", 64, 64);
    measure_schedules("width 512, 64 samples", 512, 64);
    measure_overhead();
    measure_views();
    measure_planning();
    cpu_device.close(best.processor);
}
