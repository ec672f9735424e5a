/* One small kernel, with a choice of faults. */
#pragma once

#include <stdbool.h>

typedef enum {
    NO_FAULT,
    DROPPED_BARRIER,
    DIVERGENT_BARRIER,
    MISALIGNED_LOAD,
    WRITE_PAST_THE_END,
    WRITE_BEFORE_THE_START
} PlantedFault;

#ifdef __cplusplus
extern "C"
#endif
    bool
    planted_kernel_is_right(PlantedFault fault);
