/* tellm run on good graph files. */
#include "core/base/file.h"
#include "tests/support/graph_run.h"
#include "tests/support/trace_file.h"

#include <criterion/criterion.h>
#include <math.h>

static const char relu[] = "input: {name: x, shape: [3]}\n"
                           "nodes: {y: {op: ReLU, inputs: x}}\n"
                           "output: y\n";

Test(run, prints_the_output_its_argmax_the_latency_and_the_peak)
{
    const float input[] = {1, -2, 3.5f, 7, 7, -1};
    scratch_write("input.f32", input, sizeof input);
    Outcome outcome = run_graph(relu, NULL);
    assert_holds(outcome.output, "argmax  output [2, 3]\n"
                                 "     2           1          0        3.5\n"
                                 "     0           7          7          0\n"
                                 "latency: ");
    assert_holds(outcome.output, "\npeak activations: 128 bytes\n");
    cr_assert_str_empty(outcome.errors);

    outcome = run_graph(relu, "--json");
    assert_holds(outcome.output, "{\"shape\": [2, 3], \"output\": [[1, 0, 3.5], [7, 7, 0]], "
                                 "\"argmax\": [2, 0], \"latency_ms\": ");
    assert_holds(outcome.output, ", \"peak_activation_bytes\": 128}\n");
    outcome = run_shell("head -c 12 \"$2\" | \"$0\" run \"$1\" /dev/stdin --json",
                        scratch_path("graph.yaml"), scratch_path("input.f32"));
    assert_output(outcome, (float[]){1, 0, 3.5f}, 3, 0);
}

Test(run, numbers_that_are_not_finite_are_null_in_json)
{
    const float input[] = {1, NAN, INFINITY};
    scratch_write("input.f32", input, sizeof input);
    assert_holds(run_graph(relu, "--json").output, "[[1, null, null]], \"argmax\": [1]");
}

/* Each set rounds activations in its own way, so the machine's best does not speak for the rest. */
static const char *const sets[] = {
    "generic",
#ifdef __x86_64__
    "avx2",
    "avx512bw",
#endif
};

static void check_linear(const char *file, DataType type, double tolerance)
{
    enum { IN = 256, OUT = 40, SAMPLES = 71 };
    const TestWeight weights[] = {{"w", type, {OUT, IN}}, {"b", TYPE_BF16, {OUT}}, {0}};
    write_weights(file, weights);
    float *input = write_input((size_t)SAMPLES * IN);
    float *matrix = test_weight_values(&weights[0]);
    float *bias = test_weight_values(&weights[1]);
    float expected[SAMPLES * OUT];
    for (int i = 0; i < SAMPLES * OUT; i++) {
        double sum = bias[i % OUT];
        for (int k = 0; k < IN; k++)
            sum += (double)input[i / OUT * IN + k] * matrix[i % OUT * IN + k];
        expected[i] = (float)sum;
    }
    char *text = string_format("weights: %s\ninput: {name: x, shape: 256}\noutput: y\n"
                               "nodes: {y: {op: Linear, inputs: x, weight: w, bias: b}}\n",
                               file);
    assert_output(run_graph(text, "--json"), expected, COUNT_OF(expected), tolerance);
    assert_output(run_graph(text, "--json", "--batch", "2"), expected, COUNT_OF(expected),
                  tolerance);
    for (size_t i = 0; i < COUNT_OF(sets); i++)
        assert_output(run_graph(text, "--json", "--isa", sets[i]), expected, COUNT_OF(expected),
                      tolerance);
    assert_output(run_graph(text, "--json", "--device", "reference"), expected, COUNT_OF(expected),
                  1e-6);
    assert_holds(plan_graph(text, NULL).output, type_info[type].name);
    free(text);
    free(bias);
    free(matrix);
    free(input);
}

/* Quantised kernels round the activations to 8 bits too. */
Test(run, weights_of_each_kind_from_either_format)
{
    for (DataType type = TYPE_F32; type <= TYPE_BF16; type++) {
        check_linear("w.safetensors", type, 1e-5);
        check_linear("w.gguf", type, 1e-5);
    }
    check_linear("w.gguf", TYPE_Q8_0, 0.02);
    check_linear("w.gguf", TYPE_Q6_K, 0.02);
    check_linear("w.gguf", TYPE_Q4_K, 0.02);
}

Test(run, embedding_looks_up_rows_and_refuses_other_ids)
{
    const TestWeight weights[] = {{"table", TYPE_Q8_0, {5, 32}}, {0}};
    write_weights("w.gguf", weights);
    const char *text = "weights: w.gguf\n"
                       "input: {name: ids, shape: [3]}\n"
                       "nodes:\n"
                       "  last: {op: Slice, inputs: ids, start: -2}\n"
                       "  rows: {op: Embedding, inputs: last, weight: table}\n"
                       "  edge: {op: Slice, inputs: rows, end: 1}\n"
                       "output: edge\n";
    float *table = test_weight_values(weights);
    scratch_write("input.f32", (float[]){9, 4, 0, 9, 1, 1}, 6 * sizeof(float));
    Outcome outcome = run_graph(text, "--json");
    assert_output(outcome, (float[]){table[128], table[0], table[32], table[32]}, 4, 0);
    assert_holds(outcome.output, "\"shape\": [2, 2, 1]");
    scratch_write("input.f32", (float[]){0, 1, 5}, 3 * sizeof(float));
    assert_fails(run_graph(text, NULL), 1,
                 "line 5: node 'rows': expected a whole number from 0 to 4, found 5");
    free(table);
}

/* make fashion-mnist checks them against NumPy, with trained weights. */
Test(run, the_examples_agree_across_schedules_fusion_and_devices)
{
    enum { SAMPLES = 30, COUNT = SAMPLES * 10 };
    const TestWeight weights[] = {{"hidden.weight", TYPE_F32, {16, 784}},
                                  {"hidden.bias", TYPE_F32, {16}},
                                  {"top.weight", TYPE_F32, {16, 392}},
                                  {"top.bias", TYPE_F32, {16}},
                                  {"bottom.weight", TYPE_F32, {16, 392}},
                                  {"bottom.bias", TYPE_F32, {16}},
                                  {"scores.weight", TYPE_F32, {10, 16}},
                                  {"scores.bias", TYPE_F32, {10}},
                                  {0}};
    write_weights("fashion-mnist.safetensors", weights);
    write_weights("branches.safetensors", weights);
    free(write_input((size_t)SAMPLES * 784));
    const char *paths[] = {"models/graphs/fashion-mnist.yaml", "models/graphs/branches.yaml"};
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        Buffer file = {0};
        Error error;
        cr_assert(file_read(paths[i], SIZE_MAX, &file, &error), "%s", error.message);
        const char *text = file.data;
        float *plain = output_of(run_graph(text, "--json"), COUNT);
        assert_output(run_graph(text, "--json", "--schedule", "parallel", "--threads", "3"), plain,
                      COUNT, 0);
        assert_output(run_graph(text, "--json", "--no-fuse"), plain, COUNT, 1e-6);
        assert_output(run_graph(text, "--json", "--isa", "generic"), plain, COUNT, 1e-5);
        assert_output(run_graph(text, "--json", "--device", "reference"), plain, COUNT, 1e-5);
        assert_holds(plan_graph(text, "--schedule", "parallel").output,
                     i ? "\n   1  bottom+bottom_relu " : "\n   1  hidden+relu ");
        free(plain);
        buffer_free(&file);
    }
}

Test(run, ordinary_ways_to_save_a_graph_give_the_same_result)
{
    const char *forms[] = {
        "\xef\xbb\xbfinput: {name: x, shape: [3]}\r\nnodes:\r\n  y: {op: ReLU, inputs: "
        "x}\r\noutput: y",
        "---\n# é\noutput:   \"sortie é\"  \nnodes:\n    sortie é:\n        inputs:\n        - x\n"
        "        op: relu\n\n\ninput:\n    shape: 3\n    name: 'x'\n...\n",
        "{\"input\": {\"name\": \"x\", \"shape\": [3]}, \"output\": \"y\",\n"
        " \"nodes\": {\"y\": {\"op\": \"RELU\", \"inputs\": [\"x\"]}}}",
    };
    scratch_write("input.f32", (float[]){1, -2, 3}, 3 * sizeof(float));
    for (size_t i = 0; i < COUNT_OF(forms); i++)
        assert_output(run_graph(forms[i], "--json"), (float[]){1, 0, 3}, 3, 0);
}

Test(run, timings_go_to_standard_error_and_count_no_allocation_in_runs)
{
    free(write_input(30));
    Outcome outcome = run_graph(relu, "--json", "--timings", "--batch", "4");
    free(output_of(outcome, 30));
    assert_holds(outcome.errors, "share  GB/s  Gop/s\ny ");
    assert_holds(outcome.errors, "100.0%");
    assert_holds(outcome.errors, "\nruns: 3 in ");
    assert_holds(outcome.errors, "before the first run, 0 (0 bytes) in runs\n");
}

Test(run, a_trace_has_an_event_for_each_node_of_each_step)
{
    free(write_input(30));
    const char *path = scratch_path("trace.json");
    const char *text = "input: {name: x, shape: 3}\noutput: sum\nnodes:\n"
                       "  'a \"é\\': {op: ReLU, inputs: x}\n"
                       "  b: {op: Softmax, inputs: x}\n"
                       "  sum: {op: Add, inputs: ['a \"é\\', b]}\n";
    Outcome outcome = run_graph(text, "--trace", path, "--batch", "4", "--schedule", "parallel");
    cr_assert_eq(outcome.status, 0, "%s", outcome.errors);
    json_t *trace = trace_file_check(path);
    cr_assert_eq(trace_file_count(trace, "a \"é\\", -1), 3);
    cr_assert_eq(trace_file_count(trace, "run", 0), 1);
    cr_assert_eq(trace_file_count(trace, NULL, -1), 3 * 3 + 2);
    cr_assert_eq(trace_file_dropped(trace), 0);
    json_decref(trace);
    assert_fails(run_graph(text, "--trace", "/dev/full"), 1, "cannot write the trace /dev/full");
}
