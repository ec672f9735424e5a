/* A template's strings: bytes that never change, each with the mark of where it came from. */
#pragma once

#include "core/text/jinja/machine.h"

#include <string.h>

typedef struct {
    const char *data;     /* never NULL, and not ended by a NUL */
    const uint8_t *marks; /* NULL when all are 0 */
    size_t length;
} Text;

/* For "%.*s" in a message. */
#define TEXT_SHOWN(text) (int)MIN((text).length, 60), (text).data

static inline Text text_of(const char *string)
{
    return (Text){string, NULL, strlen(string)};
}

static inline Text text_part(Text text, size_t start, size_t end)
{
    return (Text){text.data + start, text.marks ? text.marks + start : NULL, end - start};
}

static inline bool text_equals(Text left, Text right)
{
    return left.length == right.length && memcmp(left.data, right.data, left.length) == 0;
}

static inline bool text_is(Text text, const char *string)
{
    return text_equals(text, text_of(string));
}

/* Where `part` next starts, from `start` on; else SIZE_MAX. */
size_t text_find(Machine *machine, Text text, size_t start, Text part);

/* Where the character that starts at `start` ends. `code` may be NULL. */
size_t text_next(Text text, size_t start, int32_t *code);

/* Without any of `characters`, or white space if that is NULL, at the chosen ends. */
Text text_strip(Machine *machine, Text text, const Text *characters, bool left, bool right);

/* Start from {machine}. */
typedef struct {
    Machine *machine;
    char *data;
    uint8_t *marks;
    size_t length;
    size_t capacity;
} Writer;

void write_text(Writer *writer, Text text);
void write_string(Writer *writer, const char *string);
void write_format(Writer *writer, const char *format, ...) PRINTF_LIKE(2); /* up to 63 bytes */
void write_character(Writer *writer, int32_t code);

/* Gives all that was written from `start` on the mark of source's byte `at`. */
void write_mark(Writer *writer, size_t start, Text source, size_t at);
Text written(const Writer *writer);
