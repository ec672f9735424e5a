/* tellm run on bad graph files and inputs, and at its limits. */
#include "core/graph/file.h"
#include "tests/support/graph_run.h"

#include <criterion/criterion.h>
#include <unistd.h>

/* Each is the nodes from line 5 on, and what the message holds from the line number on. */
static const char *const mistakes[][2] = {
    {"y: {op: Add, inputs: [x, a]}\n  a: {op: ReLU, inputs: b}\n  b: {op: ReLU, inputs: y}",
     "5: node 'y': expected no cycle, found y -> b -> a -> y"},
    {"y: {op: ReLU, inputs: x}\n  dead: {op: ReLU, inputs: dead}",
     "6: node 'dead': expected no cycle, found dead -> dead"},
    {"y:\n    inputs: x\n    op: GELU",
     "7: node 'y': expected the op Embedding, Linear, MatMul, Add, ReLU, Softmax, RMSNorm, SwiGLU, "
     "Reshape, Slice or Transpose, found \"GELU\""},
    {"y: ReLU", "5: node 'y': expected the keys op and inputs, found no op"},
    {"y: {op: Linear, inputs: x, weight: matrx}",
     "5: node 'y': expected the input, a node or a tensor of the weights, found 'matrx'; the "
     "nearest is 'matrix'"},
    {"z: {op: ReLU, inputs: x}", "3: output: expected the input, a node or a tensor"},
    {"y: {op: ReLU, input: x}",
     "5: unknown key \"input\"; the nearest valid key is \"inputs\" (in the ReLU node 'y')"},
    {"y: {op: Add, inputs: x}", "5: node 'y': expected a list of two names in inputs, found 1"},
    {"y: {op: ReLU, inputs: [[x]]}", "5: node 'y': expected a name, found a list"},
    {"y: {op: Linear, inputs: x}", "5: node 'y': expected the key weight, found none"},
    {"x: {op: ReLU, inputs: x}", "5: 'x' already names the input"},
    {"row: {op: ReLU, inputs: x}", "5: 'row' already names a tensor of the weights"},
    {"\"y\\e[2J\": {op: ReLU, inputs: x}", "5: expected a printable name"},

    {"y: {op: Linear, inputs: x, weight: blocks}",
     "5: node 'y': expected weight 'blocks' of shape [4, 4], found [4, 32]"},
    {"y: {op: Linear, inputs: x, weight: matrix, bias: row}",
     "5: node 'y': expected 3 numbers in weight 'row', found 4"},
    {"y: {op: Linear, inputs: x, weight: row}",
     "5: node 'y': expected the weight 'row' to be a matrix, found the shape [4]"},
    {"y: {op: MatMul, inputs: [x, matrix]}",
     "5: node 'y': expected 'matrix' to have the shape [4, 4], found [3, 4]"},
    {"y: {op: Add, inputs: [x, matrix]}",
     "5: node 'y': expected 'matrix' to have the shape [2, 4] of 'x', found [3, 4]"},
    {"y: {op: ReLU, inputs: x}\n  dead: {op: SwiGLU, inputs: [matrix, row]}",
     "6: node 'dead': expected 'row' to have the shape [3, 4] of 'matrix', found [4]"},
    {"y: {op: Reshape, inputs: x, shape: [3, -1]}",
     "5: node 'y': expected a shape of 8 numbers, found [3, -1]"},
    {"y: {op: Reshape, inputs: x, shape: '2, 4'}",
     "5: node 'y': expected a whole number below 2^31 in shape, found \"2, 4\""},
    {"y: {op: Slice, inputs: x, start: 2, end: 9}",
     "5: node 'y': expected a range within 0 to 4, found 2 to 9"},
    {"y: {op: Transpose, inputs: x, axes: [0, 2]}",
     "5: node 'y': expected an axis of the shape [2, 4], found 2"},
    {"y:\n    op: RMSNorm\n    inputs: x\n    epsilon: 0,001",
     "5: node 'y': expected a number such as 1e-5 in epsilon, found \"0,001\""},
    {"y: {op: RMSNorm, inputs: x, epsilon: -1}", "5: node 'y': expected an epsilon of 0 or more"},

    {"y: {op: Linear, inputs: x, weight: x}",
     "5: node 'y': expected a constant as its weight, found 'x', which depends on the input"},
    {"y: {op: MatMul, inputs: [x, blocks]}",
     "5: node 'y': expected F32, F16 or BF16 to transpose, found Q8_0; Linear takes"},
    {"a: {op: ReLU, inputs: x}\n  y: {op: Embedding, inputs: a, weight: matrix}",
     "6: node 'y': expected ids (the input or a view of it), found the activations 'a'"},
};

static const char *graph_with(const char *weights, const char *shape, const char *nodes)
{
    char *text =
        string_format("weights: %s\ninput: {name: x, shape: %s}\noutput: y\nnodes:\n  %s\n",
                      weights, shape, nodes);
    const char *path = scratch_write_text("graph.yaml", text);
    free(text);
    return path;
}

static void set_up(void)
{
    const TestWeight weights[] = {
        {"matrix", TYPE_F32, {3, 4}}, {"row", TYPE_F32, {4}}, {"blocks", TYPE_Q8_0, {4, 32}}, {0}};
    write_weights("w.gguf", weights);
    free(write_input(8));
}

TestSuite(run_errors, .init = set_up);

static Outcome run(const char *graph)
{
    return run_tellm_capped(400, 2, NULL, "run", graph, scratch_path("input.f32"), "--threads",
                            "1");
}

static const char relu[] = "y: {op: ReLU, inputs: x}";

Test(run_errors, each_gives_the_line_the_node_and_what_was_expected_and_found)
{
    for (size_t i = 0; i < COUNT_OF(mistakes); i++) {
        char *message = string_format("graph.yaml:%s", mistakes[i][1]);
        assert_fails(run(graph_with("w.gguf", "[2, 4]", mistakes[i][0])), 1, message);
        free(message);
    }
}

Test(run_errors, the_outline_of_the_file)
{
    assert_fails(run(scratch_write_text("graph.yaml", "")), 1,
                 "must be keys with values, not empty");
    assert_fails(run(scratch_write_text("graph.yaml", "output: y")), 1,
                 ":1: expected the key input");
    assert_fails(run(graph_with("w.gguf", "8", "- y")), 1, ":5: nodes must be keys with values");
    assert_fails(run(graph_with("w.gguf", "[-1, 8]", relu)), 1,
                 ":2: expected the shape of one sample");
    assert_fails(run(graph_with("gone.gguf", "8", relu)), 1, "graph.yaml:1: cannot open ");
    assert_fails(run(graph_with("input.f32", "8", relu)), 1, "graph.yaml:1: ");
}

Test(run_errors, a_tensor_of_a_type_that_is_not_read)
{
    const char file[] = "\x40\0\0\0\0\0\0\0"
                        "{\"w\":{\"dtype\":\"I64\",\"shape\":[1],\"data_offsets\":[0,8]}}          "
                        "12345678";
    scratch_write("w.safetensors", file, sizeof file - 1);
    assert_fails(run(graph_with("w.safetensors", "1", "y: {op: Add, inputs: [x, w]}")), 1,
                 ":5: node 'y': expected 'w' to be F32, F16, BF16 or a quantised type that tellm "
                 "reads, found I64");
}

Test(run_errors, an_input_of_the_wrong_size_or_kind)
{
    const char *graph = graph_with("w.gguf", "[2, 3]", relu);
    assert_fails(run(graph), 1,
                 "graph.yaml:2: input 'x': expected one or more samples of 24 bytes (FP32 of shape "
                 "[2, 3]), found 32 bytes in ");
    scratch_write_text("input.f32", "");
    assert_fails(run(graph), 1, "found 0 bytes");
    scratch_write_text("input.f32", "\x93NUMPY and 18 bytes more");
    assert_fails(run(graph), 1, "is a .npy file");
    unlink(scratch_path("input.f32"));
    assert_fails(run(graph), 1, "cannot open ");
}

/* The output comes first, so that reading it walks the whole chain. */
static const char *chain(int count)
{
    Buffer nodes = {0};
    buffer_append_text(&nodes, "y: {op: ReLU, inputs: n1}\n");
    for (int i = 1; i + 1 < count; i++)
        buffer_format(&nodes, "  n%d: {op: Softmax, inputs: n%d}\n", i, i + 1);
    buffer_format(&nodes, "  n%d: {op: ReLU, inputs: x}", count - 1);
    const char *path = graph_with("w.gguf", "8", nodes.data);
    buffer_free(&nodes);
    return path;
}

Test(run_errors, the_limit_on_nodes)
{
    assert_holds(run(chain(GRAPH_FILE_MAX_NODES)).output, "peak activations: 128 bytes");
    assert_fails(run(chain(GRAPH_FILE_MAX_NODES + 1)), 1, "more than the limit of 10000");
}

Test(run_errors, the_limits_on_sizes)
{
    assert_fails(run(graph_with("w.gguf", "[2147483647, 2147483647, 2147483647]", relu)), 1,
                 "of 1 to 16777216 numbers");
    const char *square = "t: {op: Transpose, inputs: x}\n  y: {op: MatMul, inputs: [x, t]}";
    assert_fails(
        run(graph_with("w.gguf", "[100000, 1]", square)), 1,
        ":6: node 'y': expected a result of at most 16777216 numbers, found [100000, 100000]");
    /* A sparse file: a million samples with 64 MiB of output each. */
    cr_assert_eq(truncate(scratch_path("input.f32"), 16L << 30), 0);
    assert_fails(run_tellm(NULL, "run", graph_with("w.gguf", "[4096, 1]", square),
                           scratch_path("input.f32")),
                 1, "not enough memory: the output of 1048576 samples needs 67108864 MiB");
}

Test(run_errors, the_limit_on_constants)
{
    write_weights("w.gguf", (TestWeight[]){{"a", TYPE_F32, {4096, 1}}, {0}});
    Buffer nodes = {0};
    buffer_append_text(&nodes, "c0: {op: Linear, inputs: a, weight: a}\n");
    for (int i = 1; i < 100; i++)
        buffer_format(&nodes, "  c%d: {op: ReLU, inputs: c%d}\n", i, i - 1);
    buffer_append_text(&nodes, "  y: {op: ReLU, inputs: c99}");
    const char *graph = graph_with("w.gguf", "8", nodes.data);
    /* The cap leaves no room to compute the first of them, which takes 64 MiB twice over. */
    assert_fails(run_tellm_capped(128, 2, NULL, "plan", graph, "--threads", "1"), 1,
                 "pass the limit of 512 MiB");
    /* Dead ones are checked and never computed. */
    buffer_truncate(&nodes, nodes.length - strlen("c99}"));
    buffer_append_text(&nodes, "x}");
    cr_assert_eq(run(graph_with("w.gguf", "8", nodes.data)).status, 0);
    buffer_free(&nodes);
}
