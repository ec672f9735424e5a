/* Checking a file against Chrome's trace-event format. */
#include "tests/support/trace_file.h"

#include "core/base/memory.h"
#include "core/graph/trace.h"

#include <criterion/criterion.h>
#include <math.h>

typedef struct {
    int lane;
    long long start; /* in nanoseconds */
    long long end;
} Interval;

static Interval read_event(json_t *event)
{
    const char *name = NULL;
    const char *category = NULL;
    const char *phase = NULL;
    double start = 0;
    double duration = 0;
    int process = 0;
    int lane = 0;
    if (json_unpack(event, "{ss ss ss sF sF si si !}", "name", &name, "cat", &category, "ph",
                    &phase, "ts", &start, "dur", &duration, "pid", &process, "tid", &lane) != 0 ||
        !*name || strcmp(phase, "X") != 0 || start < 0 || duration < 0)
        cr_assert_fail("not a complete event: %s", json_dumps(event, 0));
    return (Interval){lane, llround(start * 1e3), llround((start + duration) * 1e3)};
}

static int outer_first(const void *left, const void *right)
{
    const Interval *a = left;
    const Interval *b = right;
    long long order = a->start != b->start ? a->start - b->start : b->end - a->end;
    return a->lane != b->lane ? a->lane - b->lane : (order > 0) - (order < 0);
}

/* Viewers drop an event that starts inside another of its lane and ends after it. */
static void assert_nested(Interval *intervals, size_t count)
{
    qsort(intervals, count, sizeof *intervals, outer_first);
    size_t open = 0; /* the front of the array is the stack of enclosing events */
    for (size_t i = 0; i < count; i++) {
        Interval next = intervals[i];
        while (open &&
               (intervals[open - 1].lane != next.lane || intervals[open - 1].end <= next.start))
            open--;
        if (open && intervals[open - 1].end < next.end)
            cr_assert_fail("events cross on lane %d at %lld ns", next.lane, next.start);
        intervals[open++] = next;
    }
}

json_t *trace_file_check(const char *path)
{
    json_error_t problem;
    json_t *trace = json_load_file(path, JSON_REJECT_DUPLICATES, &problem);
    cr_assert(json_is_object(trace), "%s: %s", path, problem.text);
    json_t *events = json_object_get(trace, "traceEvents");
    size_t count = json_array_size(events);
    cr_assert(count > 0 && count <= TRACE_MAX_SPANS, "%zu events", count);
    Interval *intervals = memory_zeroed(count, sizeof *intervals);
    for (size_t i = 0; i < count; i++)
        intervals[i] = read_event(json_array_get(events, i));
    assert_nested(intervals, count);
    free(intervals);
    return trace;
}

int trace_file_count(const json_t *trace, const char *name, int lane)
{
    const json_t *events = json_object_get(trace, "traceEvents");
    int count = 0;
    for (size_t i = 0; i < json_array_size(events); i++) {
        const json_t *event = json_array_get(events, i);
        count += (!name || strcmp(json_string_value(json_object_get(event, "name")), name) == 0) &&
                 (lane < 0 || json_integer_value(json_object_get(event, "tid")) == lane);
    }
    return count;
}

int trace_file_dropped(const json_t *trace)
{
    const json_t *other = json_object_get(trace, "otherData");
    return (int)json_integer_value(json_object_get(other, "dropped_events"));
}
