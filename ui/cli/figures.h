/* The figures that one-shot mode writes to standard error. */
#pragma once

#include "core/chat/worker.h"

/* Replaces `table` with that of --debug. */
void figures_format_layers(Buffer *table, const LayerRow *rows, int count);

/* Appends the model and device, then counts, latencies and speeds. */
void figures_format_reply(Buffer *text, const ModelFacts *model, const ReplyStats *stats);
