/* Searching, stripping and building marked strings. */
#include "core/text/jinja/text.h"

#include "core/text/utf8.h"

#include <stdarg.h>
#include <stdio.h>
#include <utf8proc.h>

size_t text_find(Machine *machine, Text text, size_t start, Text part)
{
    const char *found = memmem(text.data + start, text.length - start, part.data, part.length);
    size_t end = found ? (size_t)(found - text.data) : text.length;
    machine_spend(machine, 1 + (end - start + part.length) / 16);
    return found ? end : SIZE_MAX;
}

size_t text_next(Text text, size_t start, int32_t *code)
{
    int32_t ignored = 0;
    return start + utf8_decode(text.data + start, text.length - start, code ? code : &ignored);
}

static bool is_stripped(Machine *machine, Text character, int32_t code, const Text *characters)
{
    machine_spend(machine, 1);
    if (characters)
        return text_find(machine, *characters, 0, character) != SIZE_MAX;
    /* Python counts the four separator controls as white space too. */
    return utf8_is_space(code) || (code >= 0x1c && code <= 0x1f);
}

Text text_strip(Machine *machine, Text text, const Text *characters, bool left, bool right)
{
    int32_t code = 0;
    while (left && text.length) {
        size_t end = text_next(text, 0, &code);
        if (!is_stripped(machine, text_part(text, 0, end), code, characters))
            break;
        text = text_part(text, end, text.length);
    }
    while (right && text.length) {
        size_t start = utf8_previous(text.data, text.length, &code);
        if (!is_stripped(machine, text_part(text, start, text.length), code, characters))
            break;
        text.length = start;
    }
    return text;
}

void write_text(Writer *writer, Text text)
{
    if (!text.length)
        return;
    if (writer->length + text.length > writer->capacity) {
        Text before = written(writer);
        writer->capacity = MAX(2 * writer->length, writer->length + text.length + 16);
        writer->data = machine_allocate(writer->machine, writer->capacity, 2);
        writer->marks = (uint8_t *)writer->data + writer->capacity;
        writer->length = 0;
        write_text(writer, before);
    }
    memcpy(writer->data + writer->length, text.data, text.length);
    if (text.marks)
        memcpy(writer->marks + writer->length, text.marks, text.length);
    writer->length += text.length;
}

void write_string(Writer *writer, const char *string)
{
    write_text(writer, text_of(string));
}

void write_format(Writer *writer, const char *format, ...)
{
    char string[64];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(string, sizeof string, format, arguments);
    va_end(arguments);
    write_string(writer, string);
}

void write_character(Writer *writer, int32_t code)
{
    uint8_t bytes[4];
    size_t length = (size_t)utf8proc_encode_char(code, bytes);
    write_text(writer, (Text){(const char *)bytes, NULL, length});
}

void write_mark(Writer *writer, size_t start, Text source, size_t at)
{
    if (source.marks && writer->length > start)
        memset(writer->marks + start, source.marks[at], writer->length - start);
}

Text written(const Writer *writer)
{
    return (Text){writer->data ? writer->data : "", writer->marks, writer->length};
}
