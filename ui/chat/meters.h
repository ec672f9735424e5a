/* The values behind the meters, apart from how they are drawn. */
#pragma once

#include "core/chat/worker.h"

enum { SPEED_SAMPLES = 16 };

/* Start from {0}. */
typedef struct {
    ReplyStats reply; /* the latest, or the one under way */
    CacheUse cache;
    double speeds[SPEED_SAMPLES]; /* tokens a second, oldest first */
    int speed_count;
    int sampled_tokens; /* where the next sample starts */
    double sampled_seconds;

    bool in_progress;
    Phase phase;
    char what[160];
    uint64_t done, total;
    uint64_t first_done; /* with `started`, for a download's speed */
    double started;

    LayerRow *layers;
    int layer_count;
} Meters;

void meters_start_reply(Meters *meters);
void meters_take_stats(Meters *meters, const ReplyStats *stats);
void meters_take_progress(Meters *meters, const Event *event);
void meters_take_layers(Meters *meters, const Event *event);

/* Leaves them as new. */
void meters_free(Meters *meters);
