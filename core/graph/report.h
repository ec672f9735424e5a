/* The tables of `tellm plan` and --timings. They hold names from files, so filter them before
 * they reach a terminal. */
#pragma once

#include "core/graph/profile.h"

/* Appends each node with its kernels for one sample and for the largest step, its shapes and its
 * arena offsets, then the peak bytes with and without reuse. */
void report_plan(Buffer *text, const Plan *plan, const Device *device, const Program *program);

/* Appends time, share, GB/s and Gop/s for each node, then the allocation counts. A model split
 * between devices has a profile for each of its plans. */
void report_timings(Buffer *text, const Profile *profiles, int count);
