/* tellm plan, and seeing where a chat model's time goes. */
#include "core/graph/file/ops.h"
#include "tests/support/graph_run.h"
#include "tests/support/tiny_model.h"
#include "tests/support/trace_file.h"

#include <criterion/criterion.h>

static const TestWeight weights[] = {
    {"norm", TYPE_F32, {32}},      {"both", TYPE_Q8_0, {128, 32}},
    {"down", TYPE_BF16, {32, 64}}, {"bias", TYPE_F32, {32}},
    {"a", TYPE_F32, {32, 2}},      {"b", TYPE_F32, {2, 32}},
    {"base", TYPE_F32, {32, 32}},  {0},
};

static const char block[] = "weights: w.gguf\n"
                            "input: {name: x, shape: [32]}\n"
                            "nodes:\n"
                            "  n: {op: RMSNorm, inputs: x, weight: norm}\n"
                            "  wg: {op: Slice, inputs: both, axis: 0, end: 64}\n"
                            "  wu: {op: Slice, inputs: both, axis: 0, start: 64}\n"
                            "  gate: {op: Linear, inputs: n, weight: wg}\n"
                            "  up: {op: Linear, inputs: n, weight: wu}\n"
                            "  act: {op: SwiGLU, inputs: [gate, up]}\n"
                            "  unused: {op: Softmax, inputs: gate}\n"
                            "  wd: {op: Transpose, inputs: down}\n"
                            "  out: {op: MatMul, inputs: [act, wd]}\n"
                            "  shift: {op: Add, inputs: [bias, out]}\n"
                            "  sum: {op: Add, inputs: [x, shift]}\n"
                            "  delta: {op: MatMul, inputs: [a, b]}\n"
                            "  tuned: {op: Add, inputs: [base, delta]}\n"
                            "  last: {op: Linear, inputs: sum, weight: tuned}\n"
                            "  grid: {op: Reshape, inputs: last, shape: [-1, 8]}\n"
                            "output: grid\n";

Test(plan, a_graph_file_is_pruned_folded_fused_and_placed)
{
    write_weights("w.gguf", weights);
    Outcome outcome = plan_graph(block, "--batch", "1", "--isa", "generic", "--threads", "1");
    cr_assert_str_eq(outcome.output,
                     "cpu generic ×1\n"
                     "wave  node           kernel            reads            writes\n"
                     "   0  n+gate+up+act  generic Q8_0 dot  1x32@256         1x64@0\n"
                     "   1  out+shift+sum  generic BF16 dot  1x64@0 1x32@256  1x32@384\n"
                     "   2  last           generic F32 dot   1x32@384         1x32@0\n"
                     "   3  grid           alias             1x32@0           4x8@0\n"
                     "\n"
                     "4 nodes; values are ROWSxCOLUMNS@OFFSET in a step of 1\n"
                     "peak activations: 512 bytes with reuse, 640 without\n"
                     "nodes of the file: 1 dead, 5 folded into constants\n");
    assert_holds(plan_graph(block, "--no-fuse").output, "\n9 nodes;");
    assert_holds(plan_graph(block, "--isa", "generic").output,
                 "generic BF16 dot  generic BF16 panel");
}

Test(plan, views_of_weights_copy_nothing)
{
    write_weights("w.gguf", weights);
    Error error;
    const char *text = "weights: w.gguf\ninput: {name: x, shape: [32]}\noutput: z\nnodes:\n"
                       "  rows: {op: Slice, inputs: both, axis: 0, start: 64}\n"
                       "  y: {op: Linear, inputs: x, weight: rows}\n"
                       "  turned: {op: Transpose, inputs: down}\n"
                       "  z: {op: MatMul, inputs: [y, turned]}\n";
    GraphFile file;
    cr_assert(graph_file_load(&file, scratch_write_text("graph.yaml", text), (Target){0}, &error));
    const Tensor *rows = graph_tensor(&file.graph, 1);
    const Tensor *turned = graph_tensor(&file.graph, 2);
    cr_assert_eq(rows->storage, turned->storage);
    cr_assert_eq(rows->data + tensor_bytes(rows), turned->data); /* neighbours in the file */
    graph_free(&file.graph);
}

/* Rows of the table whose second column is `layer`. */
static int nodes_in_layer(Outcome outcome, char layer)
{
    cr_assert_eq(outcome.status, 0, "%s", outcome.errors);
    int count = 0;
    for (const char *line = outcome.output; strlen(line) > 12; line = strchr(line, '\n') + 1)
        count += line[9] == ' ' && line[10] == layer && line[11] == ' ';
    return count;
}

Test(plan, a_decoder_layer_is_five_or_six_nodes)
{
    const char *architectures[] = {"llama", "qwen2", "qwen3", "qwen3moe"};
    for (int i = 0; i < 4; i++) {
        const char *model = tiny_model("model.gguf", (TinyModel){.architecture = architectures[i]});
        Outcome fused = run_tellm(NULL, "plan", "-m", model, "--device", "cpu");
        cr_assert_eq(nodes_in_layer(fused, '0'), i < 3 ? 6 : 5, "%s", fused.output);
        assert_holds(fused.output, "attn_norm+attn_q+attn_k+attn_v");
        assert_holds(fused.output, " bytes with reuse, ");
        cr_assert_geq(nodes_in_layer(run_tellm(NULL, "plan", "-m", model, "--no-fuse"), '0'), 13);
    }
}

Test(plan, wrong_usage)
{
    assert_fails(run_tellm(NULL, "plan"), 2, "either a graph file or -m MODEL");
    assert_fails(run_tellm(NULL, "plan", "a.yaml", "-m", "b"), 2,
                 "either a graph file or -m MODEL");
    assert_fails(run_tellm(NULL, "plan", "-m", "b", "--batch", "4"), 2, "are for graph files");
    assert_fails(run_tellm(NULL, "plan", "a.yaml", "--device", "remote"), 1,
                 "--device remote cannot run a graph file");
}

Test(plan, a_reply_has_timings_and_a_trace)
{
    const char *model = tiny_model("model.gguf", (TinyModel){.script = PIECES("a", "bc", "de")});
    const char *path = scratch_path("trace.json");
    Outcome outcome = run_tellm(NULL, "-m", model, "--device", "cpu", "-p", "hi", "--speculate",
                                "off", "--timings", "--trace", path);
    cr_assert_eq(outcome.status, 0, "%s", outcome.errors);
    assert_holds(outcome.errors, "\n  all  attention ");
    assert_holds(outcome.errors, " 0 (0 bytes) in runs\n");
    json_t *trace = trace_file_check(path);
    cr_assert_eq(trace_file_count(trace, "tokenize", 0), 1);
    cr_assert_eq(trace_file_count(trace, "sample", 0), 4);
    cr_assert_eq(trace_file_count(trace, "attention", 0), 2 * 4);
    json_decref(trace);
}

static void append_keys(Buffer *text, const char *const *keys)
{
    for (; *keys; keys++)
        buffer_format(text, " %s", *keys);
}

/* The page's items, in order, are the keys and the ops, each op with its own keys. */
Test(plan, the_manual_lists_the_keys_and_ops_of_the_tables)
{
    Buffer expected = {0};
    append_keys(&expected, graph_file_keys);
    append_keys(&expected, graph_file_input_keys);
    buffer_append_text(&expected, " op inputs");
    for (const FileOp *op = file_ops; op->name; op++) {
        buffer_format(&expected, " %s", op->name);
        append_keys(&expected, op->keys + 2);
    }
    Outcome listed =
        run_shell("sed -n 's/^\\.It \\(Ic\\|Cm\\) //p' \"$1\" | grep -o '[A-Za-z]\\{2,\\}' |"
                  "grep -vx 'Cm\\|Op\\|Pq' | tr '\\n' ' '",
                  "man/tellm-graph.5");
    buffer_append_byte(&expected, ' ');
    cr_assert_str_eq(listed.output, expected.data + 1);
    buffer_free(&expected);
}
