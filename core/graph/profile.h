/* Where the time of a plan's runs goes, node by node. */
#pragma once

#include "core/base/buffer.h"
#include "core/device.h"

/* The least work that a node must do, whatever the device. */
typedef struct {
    double weight_bytes; /* of an embedding or experts, only the part that the step can read */
    double bytes;        /* weights, cache and activations, each moved once */
    double operations;   /* a multiply and an add are two */
} NodeCost;

/* Reads only `samples`, `outputs` and `position` of the step. */
NodeCost node_cost(const Plan *plan, int index, const Step *step);

/* Sums over the runs since profile_start or profile_reset. */
typedef struct {
    const Plan *plan;
    double *seconds; /* by node */
    NodeCost *costs; /* by node */
    int runs;
    double run_seconds;
    Allocations before_runs; /* all that the running thread had made by the first run */
    Allocations during_runs;
} Profile;

/* The plan must outlive the profile. profile_free takes a zeroed one too. */
void profile_start(Profile *profile, const Plan *plan);
void profile_reset(Profile *profile);
void profile_free(Profile *profile);

/* device->run, measured. The step's own probe, if any, still gets its layers and trace. */
RunResult profile_run(Profile *profile, const Device *device, Program *program, const Step *step,
                      Error *error);
