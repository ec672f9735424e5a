/* Running graph files through the program under test. Failures end the test. */
#pragma once

#include "tests/support/graph_weights.h"
#include "tests/support/scratch.h"

/* Writes a .gguf or a .safetensors file, as the name says, into the scratch folder. */
void write_weights(const char *name, const TestWeight *weights);

/* Writes `count` seeded numbers from -1 to 1 as input.f32. The caller frees them. */
float *write_input(size_t count);

/* `tellm run` of the text, saved as graph.yaml, on input.f32. */
#define run_graph(text, ...)                                                                       \
    run_tellm(NULL, "run", scratch_write_text("graph.yaml", text), scratch_path("input.f32"),      \
              __VA_ARGS__)
#define plan_graph(text, ...)                                                                      \
    run_tellm(NULL, "plan", scratch_write_text("graph.yaml", text), __VA_ARGS__)

/* The `count` numbers that a run with --json gave. The caller frees them. */
float *output_of(Outcome outcome, size_t count);
void assert_output(Outcome outcome, const float *expected, size_t count, double tolerance);
