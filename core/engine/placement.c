/* Making a decoder: choosing devices, splitting layers, and checking memory before taking it. */
#include "core/engine/decoder.h"

#include "core/graph/passes.h"

#include <stdio.h>
#include <string.h>

/* The open devices. Each has only `device`, `processor` and `info`, or is zeroed. */
typedef struct {
    const Graph *graph;
    const DecoderOptions *options;
    Part host;
    Part gpu;
} Placement;

static bool open_device(Part *part, const Device *device, const DecoderOptions *options,
                        Error *error)
{
    Processor *processor = device->open(&options->device_options, error);
    if (processor)
        *part =
            (Part){.device = device, .processor = processor, .info = device->describe(processor)};
    return processor != NULL;
}

static const Device *first_device(const Device *const *devices, bool copies_weights)
{
    while (*devices && (*devices)->copies_weights != copies_weights)
        devices++;
    return *devices;
}

static bool is_automatic(const DecoderOptions *options)
{
    return !options->device || !strcmp(options->device, "auto");
}

static bool open_chosen(Placement *placement, const Device *const *devices, Decoder *decoder,
                        Error *error)
{
    const DecoderOptions *options = placement->options;
    if (is_automatic(options)) {
        const Device *gpu = options->gpu_layers ? first_device(devices, true) : NULL;
        if (gpu && !open_device(&placement->gpu, gpu, options, error))
            snprintf(decoder->note, sizeof decoder->note, "on the CPU: %.240s", error->message);
        return true;
    }
    for (; *devices; devices++) {
        if (strcmp((*devices)->name, options->device) != 0)
            continue;
        Part *part = (*devices)->copies_weights ? &placement->gpu : &placement->host;
        return open_device(part, *devices, options, error) ||
               error_prefix(error, "cannot use --device %s", options->device);
    }
    return error_set(error, "--device %s cannot run a local model", options->device);
}

static bool open_host(Placement *placement, const Device *const *devices, Error *error)
{
    if (placement->host.processor)
        return true;
    const Device *host = first_device(devices, false);
    return host ? open_device(&placement->host, host, placement->options, error)
                : error_set(error, "there is no device for the layers that the GPU does not take");
}

static size_t block_bytes(const Part *part)
{
    const Graph *graph = &part->plan.graph;
    return cache_block_bytes(graph->head_shape, graph->layer_count, part->plan.limits.cache_type);
}

static size_t cache_bytes(const Part *part)
{
    return block_bytes(part) * cache_blocks_for(part->plan.limits.max_positions);
}

static size_t weight_bytes(const Part *part)
{
    if (part->device->copies_weights)
        return part->device->weight_bytes(&part->plan);
    size_t bytes = 0;
    for (WeightId weight = 1; weight < part->plan.graph.weight_count; weight++)
        bytes += tensor_bytes(graph_tensor(&part->plan.graph, weight));
    return bytes;
}

static size_t needed_bytes(const Part *part)
{
    return weight_bytes(part) + cache_bytes(part) + part->workspace_bytes;
}

static bool check_fit(const Part *part, Error *error)
{
    if (needed_bytes(part) <= part->info.free_bytes)
        return true;
    size_t mib = 1 << 20;
    const char *advice = "choose a smaller model or quantisation";
    if (weight_bytes(part) < part->info.free_bytes)
        advice = "lower --max-ctx, or use --kv-type q8_0";
    else if (part->device->copies_weights && part->plan.graph.layer_count > 1)
        advice = "lower --gpu-layers";
    return error_set(error,
                     "not enough memory on %s: %zu MiB are needed (weights %zu, KV cache for %d "
                     "tokens %zu, working space %zu) and %zu MiB are free; %s",
                     part->device->name, divide_up(needed_bytes(part), mib),
                     divide_up(weight_bytes(part), mib), part->plan.limits.max_positions,
                     divide_up(cache_bytes(part), mib), divide_up(part->workspace_bytes, mib),
                     part->info.free_bytes / mib, advice);
}

/* Takes `graph` over. */
static bool plan_part(Part *part, Graph *graph, const DecoderOptions *options, int batch,
                      Error *error)
{
    batch = MIN(batch, options->context);
    int outputs = options->max_outputs ? options->max_outputs : DECODER_OUTPUTS;
    PlanLimits limits = {.max_samples = batch,
                         .rounds_to_bf16 = true,
                         .max_outputs = MIN(outputs, batch),
                         .cache_type = options->cache_type,
                         .max_positions = options->context};
    if (!options->unfused)
        graph_fuse(graph, part->device);
    if (!plan_create(&part->plan, graph, limits, error))
        return false;
    part->workspace_bytes = part->device->workspace_bytes(part->processor, &part->plan);
    if (!part->device->copies_weights)
        part->info.free_bytes = memory_available_with(weight_bytes(part));
    return true;
}

/* Replaces the decoder's plans. The GPU takes the last layers, and with them the output matrix,
 * which costs the host far more than the embedding does. */
static bool plan_parts(Decoder *decoder, const Placement *placement, int gpu_layers, Error *error)
{
    for (int i = 0; i < decoder->part_count; i++)
        plan_free(&decoder->parts[i].plan);
    bool split = gpu_layers > 0 && gpu_layers < decoder->layers;
    decoder->gpu_layers = gpu_layers;
    decoder->part_count = split ? 2 : 1;
    decoder->parts[0] = gpu_layers == decoder->layers ? placement->gpu : placement->host;
    decoder->parts[1] = split ? placement->gpu : (Part){0};

    Graph graphs[MAX_PARTS] = {0};
    int batch = decoder->parts[0].info.best_batch;
    bool ok = true;
    if (split) {
        batch = MIN(batch, placement->gpu.info.best_batch);
        ok = graph_cut(placement->graph, decoder->layers - gpu_layers, graphs, graphs + 1, error);
    } else {
        graphs[0] = graph_copy(placement->graph);
    }
    for (int i = 0; i < decoder->part_count; i++) {
        ok = ok && plan_part(&decoder->parts[i], &graphs[i], placement->options, batch, error);
        graph_free(&graphs[i]);
    }
    return ok;
}

/* Plans for the most layers that the GPU can hold, given that it cannot hold them all. */
static bool plan_fitted(Decoder *decoder, const Placement *placement, Error *error)
{
    int fits = 0;
    int too_many = decoder->layers;
    while (too_many - fits > 1) {
        int layers = (fits + too_many) / 2;
        if (!plan_parts(decoder, placement, layers, error))
            return false;
        if (check_fit(&decoder->parts[1], error))
            fits = layers;
        else
            too_many = layers;
    }
    if (!fits && !is_automatic(placement->options))
        return false; /* with the numbers for one layer */
    if (!fits)
        snprintf(decoder->note, sizeof decoder->note,
                 "on the CPU: not even one layer fits in the GPU's %zu MiB of free memory",
                 placement->gpu.info.free_bytes >> 20);
    return plan_parts(decoder, placement, fits, error);
}

static bool plan_decoder(Decoder *decoder, Placement *placement, const Device *const *devices,
                         Error *error)
{
    int wanted = placement->gpu.processor ? placement->options->gpu_layers : 0;
    if (wanted >= 0 && wanted < decoder->layers)
        return open_host(placement, devices, error) &&
               plan_parts(decoder, placement, wanted, error);
    if (!plan_parts(decoder, placement, decoder->layers, error))
        return false;
    if (wanted >= 0 || check_fit(&decoder->parts[0], error))
        return true;
    return open_host(placement, devices, error) && plan_fitted(decoder, placement, error);
}

static void close_if_unused(const Decoder *decoder, const Part *part)
{
    if (part->processor && part->processor != decoder->parts[0].processor &&
        part->processor != decoder->parts[1].processor)
        part->device->close(part->processor);
}

static bool create_cache(Decoder *decoder, const DecoderOptions *options, Error *error)
{
    /* Other chats may keep as much again as one context, within half of the memory left over. */
    size_t spare_blocks = cache_blocks_for(options->context);
    CacheSource sources[MAX_PARTS];
    for (int i = 0; i < decoder->part_count; i++) {
        const Part *part = &decoder->parts[i];
        sources[i] = (CacheSource){part->device, part->processor, block_bytes(part)};
        size_t left = part->info.free_bytes - needed_bytes(part);
        spare_blocks = MIN(spare_blocks, left / 2 / block_bytes(part));
    }
    return cache_create(&decoder->cache, options->layout, options->context, (int)spare_blocks,
                        sources, decoder->part_count, error);
}

static bool compile_parts(Decoder *decoder, const Progress *progress, Error *error)
{
    for (int i = 0; i < decoder->part_count; i++)
        if (!check_fit(&decoder->parts[i], error))
            return false;
    for (int i = 0; i < decoder->part_count; i++) {
        Part *part = &decoder->parts[i];
        part->program = part->device->compile(part->processor, &part->plan, progress, error);
        if (!part->program)
            return false;
        part->workspace = part->device->alloc(part->processor, part->workspace_bytes, error);
        if (!part->workspace)
            return false;
        profile_start(&decoder->profiles[i], &part->plan);
    }
    return true;
}

static size_t output_width(const Part *part)
{
    return part->plan.graph.values[part->plan.graph.output].width;
}

static void finish(Decoder *decoder)
{
    const Part *first = &decoder->parts[0];
    const Part *last = &decoder->parts[decoder->part_count - 1];
    decoder->vocabulary = (int)output_width(last);
    decoder->batch = last->plan.limits.max_samples;
    decoder->max_outputs = last->plan.limits.max_outputs;
    decoder->logits = memory_zeroed(decoder->max_outputs * output_width(last), sizeof(float));
    decoder->activations = memory_zeroed(decoder->layers, sizeof *decoder->activations);
    if (first == last) {
        snprintf(decoder->description, sizeof decoder->description, "%s", first->info.description);
        return;
    }
    decoder->handover = memory_zeroed(decoder->batch * output_width(first), sizeof(float));
    snprintf(decoder->description, sizeof decoder->description, "%.95s %d/%d layers + %.95s",
             last->info.description, decoder->gpu_layers, decoder->layers, first->info.description);
}

Decoder *decoder_create(const Graph *graph, const Device *const *devices,
                        const DecoderOptions *options, const Progress *progress, Error *error)
{
    Decoder *decoder = memory_zeroed(1, sizeof *decoder);
    decoder->layers = graph->layer_count;
    Placement placement = {.graph = graph, .options = options};
    bool ok = open_chosen(&placement, devices, decoder, error) &&
              plan_decoder(decoder, &placement, devices, error);
    close_if_unused(decoder, &placement.gpu);
    close_if_unused(decoder, &placement.host);
    if (!ok || !compile_parts(decoder, progress, error) || !create_cache(decoder, options, error)) {
        decoder_free(decoder);
        return NULL;
    }
    finish(decoder);
    return decoder;
}

void decoder_free(Decoder *decoder)
{
    if (!decoder)
        return;
    cache_free(&decoder->cache);
    for (int i = 0; i < decoder->part_count; i++) {
        Part *part = &decoder->parts[i];
        profile_free(&decoder->profiles[i]);
        if (part->workspace)
            part->device->release(part->processor, part->workspace, part->workspace_bytes);
        if (part->program)
            part->device->discard(part->program);
        plan_free(&part->plan);
        part->device->close(part->processor);
    }
    free(decoder->logits);
    free(decoder->handover);
    free(decoder->activations);
    free(decoder);
}
