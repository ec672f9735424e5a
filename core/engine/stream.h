/* A reply's bytes, as they come, turned into whole UTF-8 text that is reasoning or answer. The
 * result does not depend on how the bytes are cut up. */
#pragma once

#include "core/text/chat_format.h"
#include "core/text/utf8.h"

typedef enum {
    SECTION_OPENING, /* it is not yet known whether the reply starts with <think> */
    SECTION_REASONING,
    SECTION_ANSWER
} Section;

/* Fill in the first group and zero the rest. */
typedef struct {
    Section section;
    bool skips_blanks;  /* leave out white space until the section's text begins */
    bool drops_space;   /* leave out one space at the very start */
    char *const *stops; /* they end the answer, and mean nothing in reasoning */
    int stop_count;
    void (*emit)(void *context, const char *text, size_t length, bool reasoning);
    void *context;

    bool stopped; /* by a stop string; what follows is ignored */
    Utf8Stream characters;
    Buffer held;
} TextStream;

void text_stream_push(TextStream *stream, const char *bytes, size_t length);

/* Emits what is still held, and frees the stream. */
void text_stream_finish(TextStream *stream);
