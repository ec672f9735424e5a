/* OP_ATTENTION, with an online softmax in FP32.
 *
 * The query heads that share a KV head are taken together, as the rows token * group + head of one
 * matrix, so the cache is read once for all of them. An item is a tile of those rows. With few
 * rows it is also a slice of the positions, and the slices are merged afterwards. */
#include "cpu/cache.h"

#include <math.h>
#include <string.h>

enum {
    MAX_TILE_ROWS = 128,
    SPAN = 8 * CACHE_BLOCK, /* positions between two updates of the softmax */
    SCORE_STRIDE = SPAN + 16,
    /* Up to this many rows multiply the f16 cache as it is; more share a copy widened to f32. */
    MAX_DIRECT_ROWS = 12,
    MAX_SLICED_ROWS = 64,
    MAX_SLICES = 32,
    QUERY_ROWS_AHEAD = 4,
};

/* One query's attention over some positions: the result is sums / total. */
typedef struct {
    float largest;
    float total;
} Softmax;

typedef struct {
    const Run *run;
    Matrix queries;
    Matrix output;
    int position; /* of the first query */
    int head_size;
    int stride; /* of a head in scratch space */
    int group;
    int rows; /* for each KV head */
    int tile_rows;
    int tiles;
    int slice_length;
    int slices;
    float *slice_sums; /* [KV head][slice][row][stride] */
    Softmax *slice_softmax;
} Job;

typedef struct {
    const Job *job;
    int head;
    int first_row;
    int rows;
    int end; /* of the positions */
    bool direct;
    float *queries;
    float *scores;
    float *strip;
    float *sums;
    Softmax *softmax;
} Tile;

Scratch attention_scratch(const Plan *plan)
{
    size_t head_bytes = round_up(plan->graph.head_shape.head_size, ROW_PADDING) * sizeof(float);
    size_t partial_bytes = head_bytes + sizeof(Softmax);
    return (Scratch){
        .shared = partial_bytes * plan->graph.head_shape.kv_heads * MAX_SLICES * MAX_SLICED_ROWS,
        .each = MAX_TILE_ROWS * (head_bytes + partial_bytes + SCORE_STRIDE * sizeof(float)) +
                sizeof(float) * MAX(SPAN, MAX_HEAD_SIZE) * ROW_PADDING,
    };
}

static int row_position(const Job *job, int row)
{
    return job->position + row / job->group;
}

static float *row_in(const Job *job, Matrix matrix, int head, int row)
{
    return matrix_row(matrix, row / job->group) +
           (head * job->group + row % job->group) * job->head_size;
}

static inline __attribute__((always_inline)) void prefetch_row(const Job *job, Matrix matrix,
                                                               int head, int row)
{
    prefetch_columns(matrix, row / job->group,
                     (head * job->group + row % job->group) * job->head_size, job->head_size);
}

/* The block after `position`, or else the one that the next pass starts with. */
static const uint8_t *next_block(const Tile *tile, int start, int position, bool keys)
{
    const Run *run = tile->job->run;
    int next = position + CACHE_BLOCK;
    if (next < MIN(start + SPAN, tile->end)) {
        CachedHead cached = cached_head(run, tile->head, next);
        return keys ? cached.keys : cached.values;
    }
    if (keys)
        return cached_head(run, tile->head, start).values;
    return cached_head(run, tile->head, MIN(next, row_position(tile->job, tile->job->rows - 1)))
        .keys;
}

static void score_span(const Tile *tile, int start, int count)
{
    const Job *job = tile->job;
    const FloatKernels *kernels = job->run->kernels->floats;
    Multiply work = {.left = tile->queries,
                     .left_stride = (size_t)job->stride,
                     .rows = tile->rows,
                     .right = tile->strip,
                     .depth = job->head_size,
                     .columns = tile->direct ? CACHE_BLOCK : kernels->strip_width,
                     .output_stride = SCORE_STRIDE};
    work.right_stride = (size_t)work.columns;
    for (int column = 0; column < count; column += work.columns) {
        uint8_t *keys = cached_head(job->run, tile->head, start + column).keys;
        int slot = column % CACHE_BLOCK;
        work.output = tile->scores + column;
        if (tile->direct) {
            work.right = keys;
            work.ahead = next_block(tile, start, start + column, true);
            kernels->multiply_f16(&work);
            continue;
        }
        if (job->run->plan->limits.cache_type == TYPE_F16)
            kernels->widen_f16((uint16_t *)keys + slot, CACHE_BLOCK, work.depth, tile->strip);
        else
            for (int element = 0; element < work.depth; element += 32)
                kernels->widen_bytes((int8_t *)keys + element * CACHE_BLOCK + slot, CACHE_BLOCK, 32,
                                     cached_scales(keys, work.depth, element) + slot, true,
                                     tile->strip + element * work.columns);
        kernels->multiply_f32(&work);
    }
}

/* Turns a row's scores into weights, zero where it may not look, and rescales what came before. */
static void weigh_row(const Tile *tile, int row, int start, int count)
{
    const Job *job = tile->job;
    const RowKernels *kernels = job->run->kernels->rows;
    float *scores = tile->scores + row * SCORE_STRIDE;
    int position = row_position(job, tile->first_row + row);
    int end = MAX(MIN(position + 1 - start, count), 0);
    int first = MIN(MAX(host_window_start(job->run->node, position) - start, 0), end);
    memset(scores, 0, (size_t)first * sizeof *scores);
    memset(scores + end, 0, (size_t)(count - end) * sizeof *scores);
    if (first == end)
        return;
    Softmax *softmax = &tile->softmax[row];
    float largest = kernels->maximum(scores + first, end - first);
    if (largest > softmax->largest && softmax->total != 0) {
        float shrink = expf(softmax->largest - largest);
        float *sums = tile->sums + row * job->stride;
        kernels->scale(sums, shrink, sums, job->head_size);
        softmax->total *= shrink;
    }
    softmax->largest = MAX(softmax->largest, largest);
    softmax->total +=
        kernels->exponentials(scores + first, softmax->largest, scores + first, end - first);
}

static void mix_span(const Tile *tile, int start, int count)
{
    const Job *job = tile->job;
    const FloatKernels *kernels = job->run->kernels->floats;
    int size = job->head_size;
    int width = tile->direct ? (int)round_up(size, kernels->strip_width) : kernels->strip_width;
    Multiply work = {.left_stride = SCORE_STRIDE,
                     .rows = tile->rows,
                     .right_stride = (size_t)(tile->direct ? size : width),
                     .columns = width,
                     .output_stride = (size_t)job->stride,
                     .accumulate = true};
    for (int column = 0; column < size; column += width) {
        work.output = tile->sums + column;
        for (int offset = 0; offset < count; offset += CACHE_BLOCK) {
            uint8_t *values = cached_head(job->run, tile->head, start + offset).values;
            float *strip = tile->strip + offset * kernels->strip_width;
            work.depth = MIN(CACHE_BLOCK, count - offset);
            if (tile->direct) {
                work.left = tile->scores + offset;
                work.right = values;
                work.ahead = next_block(tile, start, start + offset, false);
                kernels->multiply_f16(&work);
            } else if (job->run->plan->limits.cache_type == TYPE_F16) {
                kernels->widen_f16((uint16_t *)values + column, size, work.depth, strip);
            } else {
                kernels->widen_bytes((int8_t *)values + column, size, work.depth,
                                     cached_scales(values, size, column), false, strip);
            }
        }
        if (!tile->direct) {
            work.left = tile->scores;
            work.right = tile->strip;
            work.depth = count;
            kernels->multiply_f32(&work);
        }
    }
}

static void attend_tile(void *context, int item, int thread)
{
    const Job *job = context;
    const RowKernels *kernels = job->run->kernels->rows;
    size_t head_bytes = (size_t)job->stride * sizeof(float);
    Tile tile = {.job = job, .head = item / (job->tiles * job->slices)};
    /* Later tiles see more positions. They go first, so that threads end on small items. */
    tile.first_row = (job->tiles - 1 - item / job->slices % job->tiles) * job->tile_rows;
    tile.rows = MIN(job->tile_rows, job->rows - tile.first_row);
    tile.direct = tile.rows <= MAX_DIRECT_ROWS && job->run->plan->limits.cache_type == TYPE_F16;
    uint8_t *area = run_private(job->run, thread);
    tile.queries = scratch_take(&area, MAX_TILE_ROWS * head_bytes);
    tile.sums = scratch_take(&area, MAX_TILE_ROWS * head_bytes);
    tile.softmax = scratch_take(&area, MAX_TILE_ROWS * sizeof(Softmax));
    tile.scores = scratch_take(&area, sizeof(float) * MAX_TILE_ROWS * SCORE_STRIDE);
    tile.strip = (float *)area;

    int start = host_window_start(job->run->node, row_position(job, tile.first_row));
    start -= start % CACHE_BLOCK;
    tile.end = row_position(job, tile.first_row + tile.rows - 1) + 1;
    if (job->slices > 1) {
        start += item % job->slices * job->slice_length;
        tile.end = MIN(tile.end, start + job->slice_length);
        tile.sums = job->slice_sums + (size_t)item * job->rows * job->stride;
        tile.softmax = job->slice_softmax + (size_t)item * job->rows;
    }
    memset(tile.sums, 0, (size_t)tile.rows * head_bytes);
    for (int row = 0; row < tile.rows; row++) {
        prefetch_row(job, job->queries, tile.head, tile.first_row + row + QUERY_ROWS_AHEAD);
        tile.softmax[row] = (Softmax){-INFINITY, 0};
        kernels->scale(row_in(job, job->queries, tile.head, tile.first_row + row),
                       1 / sqrtf((float)job->head_size), tile.queries + row * job->stride,
                       job->head_size);
    }
    for (; start < tile.end; start += SPAN) {
        int count = MIN(SPAN, tile.end - start);
        score_span(&tile, start, count);
        for (int row = 0; row < tile.rows; row++) {
            if (start + SPAN >= tile.end)
                prefetch_row(job, job->output, tile.head, tile.first_row + row);
            weigh_row(&tile, row, start, count);
        }
        mix_span(&tile, start, count);
    }
    for (int row = 0; job->slices == 1 && row < tile.rows; row++)
        kernels->scale(tile.sums + row * job->stride, 1 / tile.softmax[row].total,
                       row_in(job, job->output, tile.head, tile.first_row + row), job->head_size);
}

static void merge_slices(void *context, int head, int thread)
{
    (void)thread;
    const Job *job = context;
    const RowKernels *kernels = job->run->kernels->rows;
    for (int row = 0; row < job->rows; row++) {
        size_t first = (size_t)head * job->slices * job->rows + row;
        size_t end = first + (size_t)job->slices * job->rows;
        float largest = -INFINITY;
        for (size_t index = first; index < end; index += job->rows)
            largest = MAX(largest, job->slice_softmax[index].largest);
        float *output = row_in(job, job->output, head, row);
        memset(output, 0, (size_t)job->head_size * sizeof *output);
        float total = 0;
        for (size_t index = first; index < end; index += job->rows) {
            float share = expf(job->slice_softmax[index].largest - largest);
            total += share * job->slice_softmax[index].total;
            kernels->add_scaled(job->slice_sums + index * job->stride, share, output,
                                job->head_size);
        }
        kernels->scale(output, 1 / total, output, job->head_size);
    }
}

void attention_node(const Run *run)
{
    HeadShape shape = run->graph->head_shape;
    Job job = {.run = run,
               .queries = run_value(run, run->node->inputs[0]),
               .output = run_value(run, run->node->outputs[0]),
               .head_size = shape.head_size,
               .stride = (int)round_up((size_t)shape.head_size, ROW_PADDING),
               .group = shape.heads / shape.kv_heads,
               .slices = 1};
    int end = run->step->position + run->step->samples;
    job.position = end - job.queries.rows;
    job.rows = job.queries.rows * job.group;
    /* A tall tile widens the cache less often, but wastes more where positions are masked. */
    job.tile_rows = job.position >= 512 || job.group >= 4 ? MAX_TILE_ROWS : MAX_TILE_ROWS / 2;
    job.tiles = (int)divide_up((size_t)job.rows, (size_t)job.tile_rows);
    if (job.rows <= MAX_SLICED_ROWS) {
        size_t seen = end - host_window_start(run->node, job.position) / CACHE_BLOCK * CACHE_BLOCK;
        job.slice_length = (int)round_up(divide_up(seen, MAX_SLICES), SPAN);
        job.slices = (int)divide_up(seen, (size_t)job.slice_length);
        size_t partials = (size_t)shape.kv_heads * job.slices * job.rows;
        uint8_t *area = run->shared;
        job.slice_sums = scratch_take(&area, partials * job.stride * sizeof(float));
        job.slice_softmax = (Softmax *)area;
    }
    run_items(run, shape.kv_heads * job.tiles * job.slices, attend_tile, &job);
    if (job.slices > 1)
        run_items(run, shape.kv_heads, merge_slices, &job);
}
