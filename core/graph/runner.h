/* A graph without a cache, made ready on one device: samples in, samples out. */
#pragma once

#include "core/graph/profile.h"

/* An open device. */
typedef struct {
    const Device *device;
    Processor *processor;
} Target;

typedef struct {
    int batch; /* the most samples in a step; lowered when they are large */
    Schedule schedule;
    bool unfused;
} RunnerOptions;

/* Members are for reading. It must not move, since the program points to the plan. */
typedef struct {
    Target target;
    Plan plan;
    Program *program;
    size_t workspace_bytes;
    size_t input_floats; /* in one sample */
    size_t output_floats;
} Runner;

/* Takes the graph over, even on failure. runner_free takes a zeroed or failed runner too. */
bool runner_create(Runner *runner, Target target, Graph *graph, RunnerOptions options,
                   Error *error);
void runner_free(Runner *runner);

typedef struct {
    size_t samples;
    const float *input;
    float *output;
    Profile *profile; /* this and the next may be NULL */
    Trace *trace;
} Batch;

/* Runs as many steps as the batch needs, in an arena of this call's own. On the CPU, any number
 * of threads may call it at once. */
bool runner_run(const Runner *runner, const Batch *batch, Error *error);
