/* A decoder's graph made ready on its devices, with its cache: token ids in, logits out.
 * It needs only core/base and core/graph. One thread at a time uses a decoder. */
#pragma once

#include "core/engine/cache.h"
#include "core/graph/profile.h"

/* The rows of logits that speculation needs. Up to this many tokens, devices use the kernels of
 * plain decoding, so a guess gets the very logits that it would get alone. */
enum { DECODER_OUTPUTS = 8 };

typedef struct {
    const char *device; /* a device's name; NULL or "auto" for the best that works */
    DeviceOptions device_options;
    int gpu_layers; /* -1 for as many as fit */
    CacheLayout layout;
    DataType cache_type;
    int context;
    int max_outputs; /* rows of logits in one step; 0 for DECODER_OUTPUTS */
    bool unfused;
} DecoderOptions;

/* The layers that one device runs. */
typedef struct {
    const Device *device;
    Processor *processor;
    DeviceInfo info;
    Plan plan;
    Program *program;
    void *workspace;
    size_t workspace_bytes;
} Part;

typedef struct {
    ActivationStats activations; /* of the layer's result for the last token */
    double attention_seconds;    /* means over the measured steps */
    double feed_forward_seconds;
    double bytes_per_second;
} LayerRow;

/* Members are for reading, except the last group. */
typedef struct {
    Part parts[MAX_PARTS]; /* in the order that they run: the host's layers come first */
    int part_count;
    Cache cache;
    int layers;
    int gpu_layers;
    int vocabulary;
    int batch; /* the most tokens in a step */
    int max_outputs;
    char description[224]; /* "cpu avx2 ×8", or both devices and the split */
    char note[256];        /* why `auto` is on the CPU; else empty */
    float *logits;         /* [outputs][vocabulary], from the last step; the caller may change it */
    float *handover;       /* from the first part to the second */
    Profile profiles[MAX_PARTS];
    ActivationStats *activations;

    bool measure;                     /* fills `profiles` and `activations` */
    Trace *trace;                     /* may be NULL */
    bool (*cancelled)(void *context); /* may be NULL */
    void *cancel_context;
} Decoder;

/* `devices` is NULL-ended, best first. The graph is unfused and stays the caller's. Nothing large
 * is allocated until all of it is known to fit. */
Decoder *decoder_create(const Graph *graph, const Device *const *devices,
                        const DecoderOptions *options, const Progress *progress, Error *error);
void decoder_free(Decoder *decoder); /* takes NULL */

/* Appends up to `batch` tokens to the cache's current run, and leaves the logits that follow the
 * last `outputs` of them. Unless it returns RUN_DONE, the run is as it was. */
RunResult decoder_step(Decoder *decoder, const int32_t *tokens, int count, int outputs,
                       Error *error);

/* Makes `tokens` the current run, computing only what is not cached, and leaves the logits that
 * follow the last one. `progress` counts the tokens to compute, and may be NULL. */
RunResult decoder_prefill(Decoder *decoder, const int32_t *tokens, int count,
                          const Progress *progress, Error *error);

/* A row for each layer, from the steps measured since the last reset. */
void decoder_layer_rows(const Decoder *decoder, LayerRow *rows);
void decoder_reset_profiles(Decoder *decoder);

/* The least work that a step must do. */
NodeCost decoder_cost(const Decoder *decoder, int position, int count, int outputs);
