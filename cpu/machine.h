/* What this processor offers. */
#pragma once

#include "core/base/error.h"
#include "cpu/simd/kernels.h"

/* The best kernels that run here, up to the instruction set `cap` (NULL or "auto" for any). */
bool machine_kernels(const char *cap, Kernels *kernels, Error *error);

/* Physical cores that the process may run on, within its cgroup's CPU quota. */
int machine_cores(void);
