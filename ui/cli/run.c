/* tellm run: samples through a graph file. */
#include "core/base/clock.h"
#include "core/base/file.h"
#include "core/graph/report.h"
#include "core/graph/trace.h"
#include "ui/cli/graph.h"

#include <math.h>
#include <string.h>

enum { MAX_PIPED_BYTES = 256 << 20 };

typedef struct {
    const Options *options;
    LoadedGraph graph;
    Storage *mapped; /* the input is in this or in `piped` */
    Buffer piped;
    Storage *output;
    Profile profile;
    Batch batch;
    double seconds;
} Job;

static bool read_input(Job *job, Error *error)
{
    const char *path = job->options->arguments[1];
    if (path_is_file(path) ? !(job->mapped = storage_map(path, error))
                           : !file_read(path, MAX_PIPED_BYTES, &job->piped, error))
        return false;
    const void *bytes = job->mapped ? (char *)storage_data(job->mapped) : job->piped.data;
    size_t size = job->mapped ? storage_size(job->mapped) : job->piped.length;
    /* Its header would pass for samples whenever they are small. */
    if (size >= 6 && memcmp(bytes, "\x93NUMPY", 6) == 0)
        return error_set(error, "%s is a .npy file; write the bare numbers with tofile()", path);

    const GraphFile *file = &job->graph.file;
    size_t sample = tensor_bytes(&file->input);
    if (size == 0 || size % sample != 0)
        return error_set(error,
                         "%s:%d: input '%s': expected one or more samples of %zu bytes (FP32 of "
                         "shape %s), found %zu bytes in %s",
                         job->options->arguments[0], file->input_line, file->input_name, sample,
                         shape_text(file->input.rank, file->input.shape).text, size, path);
    job->batch.input = bytes;
    job->batch.samples = size / sample;
    return true;
}

static bool allocate_output(Job *job, Error *error)
{
    size_t sample = tensor_bytes(&job->graph.file.output);
    size_t free_bytes = memory_available();
    if (job->batch.samples > free_bytes / sample)
        return error_set(error,
                         "not enough memory: the output of %zu samples needs %.0f MiB, and "
                         "%zu are free; split the input",
                         job->batch.samples,
                         ceil((double)job->batch.samples * (double)sample / (1 << 20)),
                         free_bytes >> 20);
    job->output = storage_allocate(job->batch.samples * sample, error);
    job->batch.output = job->output ? (float *)storage_data(job->output) : NULL;
    return job->output != NULL;
}

static bool run_batch(Job *job, Error *error)
{
    if (job->options->timings) {
        profile_start(&job->profile, &job->graph.runner.plan);
        job->batch.profile = &job->profile;
    }
    double start = clock_seconds();
    if (!runner_run(&job->graph.runner, &job->batch, error))
        return error_prefix(error, "%s", job->options->arguments[0]);
    job->seconds = clock_seconds() - start;
    trace_add(job->batch.trace, 0, "run", start, start + job->seconds);
    return true;
}

/* As in NumPy: the first of equals, and a NaN before any number. */
static size_t argmax(const float *row, size_t count)
{
    size_t best = 0;
    for (size_t i = 1; i < count && !isnan(row[best]); i++)
        if (!(row[i] <= row[best]))
            best = i;
    return best;
}

static size_t output_columns(const Job *job)
{
    return (size_t)tensor_columns(&job->graph.file.output);
}

static size_t output_rows(const Job *job)
{
    return job->batch.samples * (size_t)tensor_rows(&job->graph.file.output);
}

static void print_shape(const Job *job)
{
    const Tensor *output = &job->graph.file.output;
    printf("[%zu, %s", job->batch.samples, shape_text(output->rank, output->shape).text + 1);
}

/* Written as it goes: a tree of JSON values would take ten times the memory of the output. */
static void print_json(const Job *job)
{
    size_t columns = output_columns(job);
    fputs("{\"shape\": ", stdout);
    print_shape(job);
    fputs(", \"output\": [", stdout);
    for (size_t i = 0; i < output_rows(job) * columns; i++) {
        fputs(i % columns ? ", " : i ? "], [" : "[", stdout);
        if (isfinite(job->batch.output[i]))
            printf("%.9g", job->batch.output[i]);
        else
            fputs("null", stdout);
    }
    fputs("]], \"argmax\": [", stdout);
    for (size_t row = 0; row < output_rows(job); row++)
        printf("%s%zu", row ? ", " : "", argmax(job->batch.output + row * columns, columns));
    const Plan *plan = &job->graph.runner.plan;
    printf("], \"latency_ms\": %.4f, \"peak_activation_bytes\": %zu}\n", job->seconds * 1e3,
           plan->arena_bytes);
}

static void print_text(const Job *job)
{
    size_t columns = output_columns(job);
    fputs("argmax  output ", stdout);
    print_shape(job);
    for (size_t row = 0; row < output_rows(job); row++) {
        const float *numbers = job->batch.output + row * columns;
        printf("\n%6zu ", argmax(numbers, columns));
        for (size_t i = 0; i < columns; i++)
            printf(" %10.4g", numbers[i]);
    }
    printf("\nlatency: %.3f ms", job->seconds * 1e3);
    if (job->batch.samples > 1)
        printf(" for %zu samples, %.3g ms each", job->batch.samples,
               job->seconds * 1e3 / (double)job->batch.samples);
    printf("\npeak activations: %zu bytes\n", job->graph.runner.plan.arena_bytes);
}

static void print_timings(const Job *job)
{
    Buffer text = {0};
    report_timings(&text, &job->profile, 1);
    fflush(stdout);
    cli_print_filtered(stderr, buffer_text(&text), text.length, true);
    buffer_free(&text);
}

int cli_run(const Invocation *invocation)
{
    const Options *options = invocation->options;
    Job job = {.options = options, .batch.trace = options->trace ? trace_create() : NULL};
    Error error;
    double start = clock_seconds();
    bool done = cli_graph_load(&job.graph, invocation, &error) && read_input(&job, &error) &&
                cli_graph_prepare(&job.graph, options, job.batch.samples, &error) &&
                allocate_output(&job, &error);
    trace_add(job.batch.trace, 0, "load", start, clock_seconds());
    done = done && run_batch(&job, &error);
    if (done)
        (options->json ? print_json : print_text)(&job);
    if (done && options->timings)
        print_timings(&job);
    done = done && (!options->trace || trace_write(job.batch.trace, options->trace, &error));

    trace_free(job.batch.trace);
    profile_free(&job.profile);
    storage_release(job.output);
    storage_release(job.mapped);
    buffer_free(&job.piped);
    cli_graph_free(&job.graph);
    return done ? STATUS_OK : cli_fail(&error);
}
