/* Saving a trace as Chrome trace events. Recording is in probe.c, which needs no library. */
#include "core/graph/trace.h"

#include "core/text/utf8.h"

#include <errno.h>
#include <jansson.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

static void write_span(FILE *file, const Span *span, double origin)
{
    Buffer valid = {0};
    utf8_append_valid(&valid, span->name, strlen(span->name));
    json_t *name = json_string(buffer_text(&valid));
    buffer_free(&valid);
    /* Both ends are rounded before subtracting, so that spans which nest still do. */
    double start = round((span->start - origin) * 1e9);
    double end = round((span->end - origin) * 1e9);
    fputs("{\"name\":", file);
    json_dumpf(name, file, JSON_ENCODE_ANY);
    fprintf(file, ",\"cat\":\"tellm\",\"ph\":\"X\",\"ts\":%.3f,\"dur\":%.3f,\"pid\":1,\"tid\":%d}",
            start / 1e3, (end - start) / 1e3, span->lane);
    json_decref(name);
}

static bool write_events(FILE *file, const Trace *trace)
{
    size_t added = atomic_load(&trace->added);
    size_t kept = MIN(added, TRACE_MAX_SPANS);
    double origin = INFINITY;
    for (size_t i = 0; i < kept; i++)
        origin = MIN(origin, trace->spans[i].start);
    fprintf(file, "{\"displayTimeUnit\":\"ms\",\"otherData\":{\"dropped_events\":%zu},",
            added - kept);
    fputs("\"traceEvents\":[", file);
    for (size_t i = 0; i < kept; i++) {
        fputs(i ? ",\n" : "\n", file);
        write_span(file, &trace->spans[i], origin);
    }
    fputs("\n]}\n", file);
    bool failed = ferror(file);
    return fclose(file) == 0 && !failed;
}

bool trace_write(const Trace *trace, const char *path, Error *error)
{
    FILE *file = fopen(path, "we");
    if (!file || !write_events(file, trace))
        return error_set(error, "cannot write the trace %s: %s", path, strerror(errno));
    return true;
}
