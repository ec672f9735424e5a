/* The conversation as rows: laid out only where it is looked at, and scrolled by message, so that
 * no work grows with its length. */
#pragma once

#include "core/chat/conversation.h"
#include "ui/chat/line.h"

/* A text's rows. While it grows, only what follows the settled part is laid out again. */
typedef struct {
    Lines lines;
    int width;
    size_t length;
    bool final;
    size_t settled_bytes;
    size_t settled_lines;
    int settled_code_blocks;
} Flow;

typedef struct {
    Flow reasoning;
    Flow text;
} MessageFlows;

/* A remark of the program's own. It is neither saved nor shown to the model. */
typedef struct {
    size_t place; /* the number of messages above it */
    Style style;
    char *text;
} Note;

typedef struct {
    size_t passage; /* a message with the notes above it; the last has only notes */
    size_t row;
} Place;

/* Start from {0} with `conversation` set. */
typedef struct {
    const Conversation *conversation;
    bool shows_reasoning;
    bool streaming;       /* the last message is growing */
    size_t first_in_view; /* messages before it have left the model's view */

    bool held; /* scrolled up; else it follows the end */
    Place top;
    size_t top_rows; /* how many its passage had, to keep the place through a reflow */
    int width;
    int height;

    MessageFlows *flows; /* by ChatMessage.number */
    size_t flow_count, flow_capacity;
    Note *notes;
    size_t note_count, note_capacity;
} Transcript;

/* Adds at most `height` rows. */
void transcript_lay_out(Transcript *transcript, Lines *lines, int width, int height);

/* Up for a negative count; INT32_MIN and INT32_MAX go all the way. At the end it follows the
 * conversation again. */
void transcript_scroll(Transcript *transcript, int rows);

void transcript_note(Transcript *transcript, Style style, const char *text);

/* Call it when the path has changed from message `place` on. */
void transcript_rewind(Transcript *transcript, size_t place);

/* Frees everything; call it too when the conversation is replaced. */
void transcript_clear(Transcript *transcript);

/* From passage.c: the rows of one passage, in parts. It is valid until the next one is made. */
enum { PASSAGE_PARTS = 5 };
typedef struct {
    Lines head, middle, tail;
    const Lines *parts[PASSAGE_PARTS];
    size_t rows;
} Passage;

void passage_make(Passage *passage, Transcript *transcript, size_t index);
void passage_copy_row(const Passage *passage, const Transcript *transcript, Place place,
                      Line *line);
void passage_free(Passage *passage);
