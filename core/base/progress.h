/* How long work (a download, a load, a conversion) reports its progress and is cancelled. */
#pragma once

#include "core/base/error.h"

#include <stdint.h>

typedef struct {
    /* Returns false to cancel. `total` is 0 when it is not known. */
    bool (*report)(void *context, const char *what, uint64_t done, uint64_t total);
    void *context;
} Progress;

/* False, with the error "cancelled", when the work should stop. `progress` may be NULL. */
static inline bool progress_report(const Progress *progress, const char *what, uint64_t done,
                                   uint64_t total, Error *error)
{
    if (!progress || progress->report(progress->context, what, done, total))
        return true;
    return error_set(error, "cancelled");
}
