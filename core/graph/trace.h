/* A bounded record of what each thread did when, saved in Chrome's trace-event format.
 * trace_add, in probe.h, fills it; nothing else here may run while a thread can be adding. */
#pragma once

#include "core/base/error.h"
#include "core/graph/probe.h"

#include <stdatomic.h>

/* Spans past this many are counted and dropped, and the file says how many were. */
enum { TRACE_MAX_SPANS = 200000 };

typedef struct {
    double start;
    double end;
    int lane;
    char name[76];
} Span;

struct Trace {
    atomic_size_t added; /* the dropped ones too */
    Span spans[TRACE_MAX_SPANS];
};

/* Takes memory only as it fills. trace_free takes NULL. */
Trace *trace_create(void);
void trace_clear(Trace *trace);
void trace_free(Trace *trace);

bool trace_write(const Trace *trace, const char *path, Error *error);
