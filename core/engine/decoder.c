/* Running token ids through a decoder's parts. */
#include "core/engine/decoder.h"

#include "core/base/clock.h"

#define PROGRESS_PERIOD 0.1

/* A step of a large model takes many seconds, so its progress is estimated while it runs. */
typedef struct {
    const Decoder *decoder;
    const Progress *progress; /* may be NULL */
    int done;                 /* tokens: before this step, in it, and in all */
    int size;
    int total;
    const Graph *graph; /* of the part that is running */
    int node;
    int last_node;
    double reported; /* when */
    bool cancelled;
} Reading;

static bool report(Reading *reading, int done)
{
    Error ignored;
    reading->reported = clock_seconds();
    reading->cancelled |=
        !progress_report(reading->progress, "Reading the prompt", done, reading->total, &ignored);
    return !reading->cancelled;
}

static bool is_cancelled(void *context)
{
    Reading *reading = context;
    const Decoder *decoder = reading->decoder;
    if (reading->progress && reading->node != reading->last_node) {
        reading->last_node = reading->node;
        int layer = reading->graph->nodes[reading->node].layer;
        if (layer > 0 && clock_seconds() - reading->reported >= PROGRESS_PERIOD)
            report(reading, reading->done + reading->size * layer / decoder->layers);
    }
    return reading->cancelled ||
           (decoder->cancelled && decoder->cancelled(decoder->cancel_context));
}

static RunResult run_part(Decoder *decoder, int index, Step step, Error *error)
{
    Part *part = &decoder->parts[index];
    Probe probe = {.layers = decoder->measure ? decoder->activations : NULL,
                   .trace = decoder->trace};
    step.input = index ? decoder->handover : NULL;
    step.output = index + 1 < decoder->part_count ? decoder->handover : decoder->logits;
    step.blocks = decoder->cache.tables[index];
    step.workspace = part->workspace;
    step.probe = probe.layers || probe.trace ? &probe : NULL;
    if (decoder->measure)
        return profile_run(&decoder->profiles[index], part->device, part->program, &step, error);
    return part->device->run(part->program, &step, error);
}

static bool check_tokens(const Decoder *decoder, const int32_t *tokens, int count, Error *error)
{
    for (int i = 0; i < count; i++)
        if (tokens[i] < 0 || tokens[i] >= decoder->vocabulary)
            return error_set(error, "token id %d is outside the model's vocabulary of %d",
                             tokens[i], decoder->vocabulary);
    return true;
}

static RunResult run_step(Decoder *decoder, const int32_t *tokens, int outputs, Reading *reading,
                          Error *error)
{
    if (!check_tokens(decoder, tokens, reading->size, error) ||
        !cache_reserve(&decoder->cache, reading->size, error))
        return RUN_FAILED;
    Step step = {.samples = reading->size,
                 .outputs = outputs,
                 .position = decoder->cache.length,
                 .tokens = tokens,
                 .cancelled = is_cancelled,
                 .cancel_context = reading,
                 .reached = &reading->node};
    for (int i = 0; i < decoder->part_count; i++) {
        reading->graph = &decoder->parts[i].plan.graph;
        reading->node = 0;
        RunResult result = run_part(decoder, i, step, error);
        if (result != RUN_DONE)
            return result;
    }
    cache_append(&decoder->cache, tokens, reading->size);
    return RUN_DONE;
}

RunResult decoder_step(Decoder *decoder, const int32_t *tokens, int count, int outputs,
                       Error *error)
{
    return run_step(decoder, tokens, outputs, &(Reading){.decoder = decoder, .size = count}, error);
}

RunResult decoder_prefill(Decoder *decoder, const int32_t *tokens, int count,
                          const Progress *progress, Error *error)
{
    /* The cache holds no logits, so the last token is always computed. */
    int cached = cache_seek(&decoder->cache, tokens, count - 1);
    Reading reading = {.decoder = decoder, .progress = progress, .total = count - cached};
    for (; reading.done < reading.total; reading.done += reading.size) {
        if (!report(&reading, reading.done))
            return RUN_CANCELLED;
        /* Even steps: a last one of a few tokens would read all the weights for little. */
        int left = reading.total - reading.done;
        reading.size = (int)divide_up(left, divide_up(left, decoder->batch));
        RunResult result = run_step(decoder, tokens + cached + reading.done, reading.size == left,
                                    &reading, error);
        if (result != RUN_DONE)
            return result;
    }
    return RUN_DONE;
}

void decoder_layer_rows(const Decoder *decoder, LayerRow *rows)
{
    for (int layer = 0; layer < decoder->layers; layer++)
        rows[layer] = (LayerRow){.activations = decoder->activations[layer]};
    for (int i = 0; i < decoder->part_count; i++) {
        const Profile *profile = &decoder->profiles[i];
        const Graph *graph = &profile->plan->graph;
        for (int index = 0; profile->runs && index < graph->node_count; index++) {
            const Node *node = &graph->nodes[index];
            if (node->layer < 0)
                continue;
            LayerRow *row = &rows[node->layer];
            double seconds = profile->seconds[index] / profile->runs;
            if (node->stage == STAGE_ATTENTION)
                row->attention_seconds += seconds;
            else
                row->feed_forward_seconds += seconds;
            row->bytes_per_second += profile->costs[index].bytes / profile->runs;
        }
    }
    for (int layer = 0; layer < decoder->layers; layer++) {
        double seconds = rows[layer].attention_seconds + rows[layer].feed_forward_seconds;
        rows[layer].bytes_per_second = seconds > 0 ? rows[layer].bytes_per_second / seconds : 0;
    }
}

void decoder_reset_profiles(Decoder *decoder)
{
    for (int i = 0; i < decoder->part_count; i++)
        profile_reset(&decoder->profiles[i]);
}

NodeCost decoder_cost(const Decoder *decoder, int position, int count, int outputs)
{
    Step step = {.samples = count, .outputs = outputs, .position = position};
    NodeCost total = {0};
    for (int i = 0; i < decoder->part_count; i++) {
        const Plan *plan = &decoder->parts[i].plan;
        for (int node = 0; node < plan->graph.node_count; node++) {
            NodeCost cost = node_cost(plan, node, &step);
            total.weight_bytes += cost.weight_bytes;
            total.bytes += cost.bytes;
            total.operations += cost.operations;
        }
    }
    return total;
}
