/* Holding back whatever could still become a character, a think tag or a stop string. */
#include "core/engine/stream.h"

#include <string.h>

#define BLANKS " \t\r\n"

static void drop(TextStream *stream, size_t length)
{
    if (length)
        buffer_splice(&stream->held, 0, length, "", 0);
}

static void release(TextStream *stream, size_t length)
{
    if (length)
        stream->emit(stream->context, stream->held.data, length,
                     stream->section == SECTION_REASONING);
    drop(stream, length);
}

static void enter(TextStream *stream, Section section, size_t tag_length)
{
    drop(stream, tag_length);
    stream->section = section;
    stream->skips_blanks = true;
}

/* Where `text` ends in something that `word` begins with; else its length. */
static size_t unfinished_start(const Buffer *text, const char *word)
{
    size_t start = text->length - MIN(text->length, strlen(word));
    while (start < text->length && strncmp(text->data + start, word, text->length - start) != 0)
        start++;
    return start;
}

/* Each of these returns true when it has moved on to another section. */

static bool scan_opening(TextStream *stream, bool last)
{
    const char *text = stream->held.data;
    size_t blanks = strspn(text, BLANKS);
    size_t length = MIN(stream->held.length - blanks, strlen(THINK_OPEN));
    bool could_open = strncmp(text + blanks, THINK_OPEN, length) == 0;
    if (could_open && length == strlen(THINK_OPEN))
        enter(stream, SECTION_REASONING, blanks + length);
    else if (!could_open || last)
        stream->section = SECTION_ANSWER;
    return stream->section != SECTION_OPENING;
}

static bool scan_reasoning(TextStream *stream, bool last)
{
    const char *text = stream->held.data;
    const char *tag = strstr(text, THINK_CLOSE);
    if (!tag && last) {
        release(stream, stream->held.length);
        return false;
    }
    size_t tag_start = tag ? (size_t)(tag - text) : unfinished_start(&stream->held, THINK_CLOSE);
    size_t end = tag_start;
    while (end && strchr(BLANKS, text[end - 1]))
        end--;
    release(stream, end);
    if (tag)
        enter(stream, SECTION_ANSWER, tag_start - end + strlen(THINK_CLOSE));
    return tag != NULL;
}

/* Of several stop strings, the one that is complete first wins. */
static bool scan_answer(TextStream *stream, bool last)
{
    const char *text = stream->held.data;
    size_t safe = stream->held.length;
    size_t stop_start = 0;
    size_t stop_end = SIZE_MAX;
    for (int i = 0; i < stream->stop_count; i++) {
        const char *stop = stream->stops[i];
        const char *found = *stop ? strstr(text, stop) : NULL;
        if (found && found - text + strlen(stop) < stop_end) {
            stop_start = found - text;
            stop_end = stop_start + strlen(stop);
        }
        size_t unfinished = last ? safe : unfinished_start(&stream->held, stop);
        safe = MIN(safe, unfinished);
    }
    stream->stopped = stop_end != SIZE_MAX;
    release(stream, stream->stopped ? stop_start : safe);
    return false;
}

static void scan(TextStream *stream, bool last)
{
    static bool (*const scanners[])(TextStream *, bool) = {scan_opening, scan_reasoning,
                                                           scan_answer};
    if (stream->drops_space && stream->held.length) {
        drop(stream, stream->held.data[0] == ' ');
        stream->drops_space = false;
    }
    do {
        if (stream->skips_blanks)
            drop(stream, strspn(buffer_text(&stream->held), BLANKS));
        if (!stream->held.length)
            return;
        stream->skips_blanks = false;
    } while (scanners[stream->section](stream, last));
}

void text_stream_push(TextStream *stream, const char *bytes, size_t length)
{
    if (stream->stopped)
        return;
    utf8_stream_push(&stream->characters, bytes, length, &stream->held);
    scan(stream, false);
}

void text_stream_finish(TextStream *stream)
{
    if (!stream->stopped) {
        utf8_stream_finish(&stream->characters, &stream->held);
        scan(stream, true);
    }
    buffer_free(&stream->held);
}
