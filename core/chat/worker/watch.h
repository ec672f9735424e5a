/* What a reply can report about its own running: layer rows, timings and a trace. */
#pragma once

#include "core/chat/worker/request.h"

typedef struct {
    Request *request;
    Decoder *decoder;
    double layers_sent; /* when */
    Buffer timings;
} Watch;

/* Hooks the request into the decoder until watch_finish. */
Watch watch_start(Request *request, Decoder *decoder);

/* Call it between steps: it follows worker_watch_layers, and sends rows when they are due. */
void watch_tick(Watch *watch);

/* Reports the steps since the last phase ended, so that prefill and decode are not mixed. */
void watch_end_phase(Watch *watch, const char *name);
void watch_finish(Watch *watch);
