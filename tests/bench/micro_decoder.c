/* The focused benchmarks on a chat model: the profiler, the two caches and prefix sharing. */
#include "core/base/random.h"
#include "core/engine/model.h"
#include "core/graph/trace.h"
#include "cpu/cpu.h"
#include "models/models.h"
#include "tests/bench/micro.h"

#include <stdio.h>

enum { SHALLOW = 40, DEEP = 1500, SHARED = 512, OWN = 128 };
static const double SECONDS = 3;
static const double MOST_RATIO = 1.03;

static Error error;
static int32_t chats[2][DEEP]; /* alike for their first SHARED tokens */

typedef struct {
    Decoder *decoder;
    bool measure;
    Trace *trace;
    int chat; /* the current one */
} Case;

Model *load_model(const char *path, CacheLayout layout, ModelScope scope)
{
    static const Device *const devices[] = {&cpu_device, NULL};
    ModelOptions options = {.devices = devices,
                            .families = model_families,
                            .scope = scope,
                            .decoder = {.layout = layout, .cache_type = TYPE_F16, .context = 2048}};
    Model *model = model_load(path, &options, NULL, &error);
    require(model, &error);
    return model;
}

static void prefill(Decoder *decoder, int chat, int count)
{
    require(decoder_prefill(decoder, chats[chat], count, NULL, &error) == RUN_DONE, &error);
}

/* The token is taken out again, so that every step is at one depth. */
static void decode(void *context)
{
    const Case *how = context;
    Decoder *decoder = how->decoder;
    decoder->measure = how->measure;
    decoder->trace = how->trace;
    if (how->trace)
        trace_clear(how->trace);
    require(decoder_step(decoder, chats[0], 1, 1, &error) == RUN_DONE, &error);
    cache_truncate(&decoder->cache, decoder->cache.length - 1);
    decoder->measure = false;
    decoder->trace = NULL;
}

static Comparison compare_decoding(Case first, Case second)
{
    return compare((Side){decode, &first}, (Side){decode, &second}, SECONDS);
}

static void print_bounded(const char *label, Comparison times)
{
    print_row(label, times, "at most %.2f: %s", MOST_RATIO, verdict(times.ratio <= MOST_RATIO));
}

/* Off has no other side to be timed against, so its work is counted. */
static void measure_profiler(Decoder *decoder)
{
    print_heading("Profiler, one token", "off", "on");
    prefill(decoder, 0, SHALLOW);
    Case off = {.decoder = decoder};
    Trace *trace = trace_create();
    print_bounded("timings and layer statistics",
                  compare_decoding(off, (Case){.decoder = decoder, .measure = true}));
    print_bounded("trace", compare_decoding(off, (Case){.decoder = decoder, .trace = trace}));
    trace_free(trace);

    long reads = clock_reads();
    size_t allocations = memory_allocations().count;
    decode(&off);
    reads = clock_reads() - reads;
    allocations = memory_allocations().count - allocations;
    print_row("off again (the noise)", compare_decoding(off, off),
              "%ld clock reads, %zu allocations: %s", reads, allocations,
              verdict(reads == 0 && allocations == 0));
}

static void measure_layouts(Decoder *contiguous, Decoder *paged, int depth)
{
    prefill(contiguous, 0, depth);
    prefill(paged, 0, depth);
    char label[32];
    snprintf(label, sizeof label, "one token after %d", depth);
    print_bounded(label, compare_decoding((Case){.decoder = contiguous}, (Case){.decoder = paged}));
}

static void switch_chat(void *context)
{
    Case *how = context;
    how->chat = !how->chat;
    prefill(how->decoder, how->chat, SHARED + OWN);
}

static void measure_sharing(Decoder *contiguous, Decoder *paged)
{
    Case cases[] = {{.decoder = contiguous}, {.decoder = paged}};
    prefill(paged, 0, SHARED + OWN);
    Comparison times = compare((Side){switch_chat, cases}, (Side){switch_chat, cases + 1}, 0);
    double mebibyte = 1 << 20;
    print_row("back to a second chat", times, "both held in %.1f MiB, %.1f unshared",
              (double)cache_held_bytes(&paged->cache) / mebibyte,
              2.0 * (SHARED + OWN) * (double)cache_token_bytes(&paged->cache) / mebibyte);
}

void measure_decoder(const char *model_path)
{
    Model *contiguous = load_model(model_path, CACHE_CONTIGUOUS, MODEL_WEIGHTS);
    Model *paged = load_model(model_path, CACHE_PAGED, MODEL_WEIGHTS);
    Random random = {1};
    for (int i = 0; i < DEEP; i++) {
        chats[0][i] = random_below(&random, paged->decoder->vocabulary);
        chats[1][i] = i < SHARED ? chats[0][i] : random_below(&random, paged->decoder->vocabulary);
    }
    const Plan *plan = &paged->decoder->parts[0].plan;
    printf("\n%s: %d nodes; a step of %d takes %zu bytes with reuse, %zu without\n", model_path,
           plan->graph.node_count, plan->limits.max_samples, plan->arena_bytes,
           plan->unshared_bytes);
    measure_profiler(contiguous->decoder);
    print_heading("Caches", "contiguous", "paged");
    measure_layouts(contiguous->decoder, paged->decoder, SHALLOW);
    measure_sharing(contiguous->decoder, paged->decoder);
    measure_layouts(contiguous->decoder, paged->decoder, DEEP);
    model_free(contiguous);
    model_free(paged);
}
