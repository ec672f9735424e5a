/* The tables of `tellm plan` and --timings. */
#include "core/graph/report.h"

#include "core/graph/node.h"

#include <string.h>

enum { MAX_COLUMNS = 8 };

static int characters(const char *text, size_t length)
{
    int count = 0;
    for (size_t i = 0; i < length; i++)
        count += (text[i] & 0xc0) != 0x80;
    return count;
}

/* Lines up rows of tab-separated cells, and frees them. `sides` has l or r for each column. A
 * column with nothing under its heading is left out. */
static void append_table(Buffer *text, Buffer *rows, const char *sides)
{
    int widths[MAX_COLUMNS] = {0};
    bool filled[MAX_COLUMNS] = {0};
    size_t columns = strlen(sides);
    const char *cell = buffer_text(rows);
    for (size_t index = 0; *cell; index++) {
        size_t length = strcspn(cell, "\t\n");
        widths[index % columns] = MAX(widths[index % columns], characters(cell, length));
        filled[index % columns] |= index >= columns && length > 0;
        cell += length + 1;
    }
    int gap = 0; /* spaces are held back, so that no line ends in them */
    cell = buffer_text(rows);
    for (size_t index = 0; *cell; index++) {
        size_t column = index % columns;
        size_t length = strcspn(cell, "\t\n");
        int padding = widths[column] - characters(cell, length);
        int before = sides[column] == 'r' ? padding : 0;
        if (filled[column] && length > 0) {
            buffer_format(text, "%*s%.*s", gap + before, "", (int)length, cell);
            gap = padding - before + 2;
        } else if (filled[column]) {
            gap += padding + 2;
        }
        if (column + 1 == columns) {
            buffer_append_byte(text, '\n');
            gap = 0;
        }
        cell += length + 1;
    }
    buffer_free(rows);
}

static void append_node(Buffer *rows, const Node *node)
{
    if (node->layer >= 0)
        buffer_format(rows, "%d", node->layer);
    buffer_format(rows, "\t%s\t", node->name);
}

static void append_values(Buffer *rows, const Plan *plan, const ValueId *ids, int count)
{
    for (int i = 0; i < count; i++) {
        int width = plan->graph.values[ids[i]].width;
        size_t height = plan_value_bytes(plan, ids[i]) / sizeof(float) / (size_t)width;
        buffer_format(rows, "%s%zux%d@%zu", i ? " " : "", height, width, plan->offsets[ids[i]]);
    }
}

void report_plan(Buffer *text, const Plan *plan, const Device *device, const Program *program)
{
    int samples = plan->limits.max_samples;
    Buffer rows = {0};
    buffer_format(&rows, "wave\tlayer\tnode\tkernel\tkernel for %d\treads\twrites\n", samples);
    for (int index = 0; index < plan->graph.node_count; index++) {
        const Node *node = &plan->graph.nodes[index];
        char single[64];
        char batched[64];
        device->name_kernel(program, index, 1, single, sizeof single);
        device->name_kernel(program, index, samples, batched, sizeof batched);
        buffer_format(&rows, "%d\t", plan->waves[index]);
        append_node(&rows, node);
        buffer_format(&rows, "%s\t%s\t", single, strcmp(single, batched) != 0 ? batched : "");
        ValueId reads[NODE_MAX_READS];
        append_values(&rows, plan, reads, node_reads(node, reads));
        buffer_append_byte(&rows, '\t');
        append_values(&rows, plan, node->outputs, node_output_count(node));
        buffer_append_byte(&rows, '\n');
    }
    append_table(text, &rows, "rrlllll");
    buffer_format(text, "\n%d nodes; values are ROWSxCOLUMNS@OFFSET in a step of %d\n",
                  plan->graph.node_count, samples);
    buffer_format(text, "peak activations: %zu bytes with reuse, %zu without\n", plan->arena_bytes,
                  plan->unshared_bytes);
}

typedef struct {
    const char *name;
    double seconds;
    NodeCost cost;
} Timing;

static void add_timing(Timing *sum, const Profile *profile, int index)
{
    sum->seconds += profile->seconds[index];
    sum->cost.bytes += profile->costs[index].bytes;
    sum->cost.operations += profile->costs[index].operations;
}

static void append_figures(Buffer *rows, Timing timing, double total)
{
    double per_nanosecond = timing.seconds > 0 ? 1e-9 / timing.seconds : 0;
    buffer_format(rows, "%.3f\t%.1f%%\t%.1f\t%.1f\n", timing.seconds * 1e3,
                  total > 0 ? 100 * timing.seconds / total : 0, timing.cost.bytes * per_nanosecond,
                  timing.cost.operations * per_nanosecond);
}

/* The nodes that every layer repeats, summed by name. */
static void append_layer_sums(Buffer *rows, const Profile *profiles, int count, double total)
{
    Timing *sums = NULL;
    size_t kinds = 0;
    size_t capacity = 0;
    for (const Profile *profile = profiles; profile < profiles + count; profile++)
        for (int index = 0; index < profile->plan->graph.node_count; index++) {
            const Node *node = &profile->plan->graph.nodes[index];
            if (node->layer < 0)
                continue;
            size_t kind = 0;
            while (kind < kinds && strcmp(sums[kind].name, node->name) != 0)
                kind++;
            sums = array_reserve(sums, &capacity, kind + 1, sizeof *sums);
            if (kind == kinds)
                sums[kinds++] = (Timing){.name = node->name};
            add_timing(&sums[kind], profile, index);
        }
    for (size_t kind = 0; kind < kinds; kind++) {
        buffer_format(rows, "all\t%s\t", sums[kind].name);
        append_figures(rows, sums[kind], total);
    }
    free(sums);
}

void report_timings(Buffer *text, const Profile *profiles, int count)
{
    Timing total = {0};
    Allocations during = {0};
    double run_seconds = 0;
    for (const Profile *profile = profiles; profile < profiles + count; profile++) {
        for (int index = 0; index < profile->plan->graph.node_count; index++)
            add_timing(&total, profile, index);
        during.count += profile->during_runs.count;
        during.bytes += profile->during_runs.bytes;
        run_seconds += profile->run_seconds;
    }
    Buffer rows = {0};
    buffer_append_text(&rows, "layer\tnode\tms\tshare\tGB/s\tGop/s\n");
    for (const Profile *profile = profiles; profile < profiles + count; profile++)
        for (int index = 0; index < profile->plan->graph.node_count; index++) {
            Timing timing = {0};
            add_timing(&timing, profile, index);
            append_node(&rows, &profile->plan->graph.nodes[index]);
            append_figures(&rows, timing, total.seconds);
        }
    append_layer_sums(&rows, profiles, count, total.seconds);
    buffer_append_text(&rows, "\ttotal\t");
    append_figures(&rows, total, total.seconds);
    append_table(text, &rows, "rlrrrr");

    buffer_format(text, "runs: %d in %.3f ms\n", profiles->runs, run_seconds * 1e3);
    buffer_format(
        text, "allocations: %zu (%zu bytes) before the first run, %zu (%zu bytes) in runs\n",
        profiles->before_runs.count, profiles->before_runs.bytes, during.count, during.bytes);
}
