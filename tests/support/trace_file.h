/* Checking a file against Chrome's trace-event format. Failures end the test. */
#pragma once

#include <jansson.h>

/* Requires complete events with every field, within the bound, that nest on each lane. Returns
 * the file's object, which the caller releases. */
json_t *trace_file_check(const char *path);

/* Events with this name on this lane. NULL and -1 stand for any. */
int trace_file_count(const json_t *trace, const char *name, int lane);
int trace_file_dropped(const json_t *trace);
