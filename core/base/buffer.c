/* A growing run of bytes. */
#include "core/base/buffer.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void buffer_reserve(Buffer *buffer, size_t length)
{
    buffer->data = array_reserve(buffer->data, &buffer->capacity, length + 1, 1);
}

void buffer_splice(Buffer *buffer, size_t offset, size_t removed, const void *bytes, size_t length)
{
    size_t tail = buffer->length - offset - removed;
    buffer_reserve(buffer, offset + length + tail);
    if (tail > 0)
        memmove(buffer->data + offset + length, buffer->data + offset + removed, tail);
    if (length > 0)
        memcpy(buffer->data + offset, bytes, length);
    buffer->length = offset + length + tail;
    buffer->data[buffer->length] = '\0';
}

void buffer_append(Buffer *buffer, const void *bytes, size_t length)
{
    buffer_splice(buffer, buffer->length, 0, bytes, length);
}

void buffer_append_text(Buffer *buffer, const char *text)
{
    buffer_append(buffer, text, strlen(text));
}

void buffer_append_byte(Buffer *buffer, char byte)
{
    buffer_append(buffer, &byte, 1);
}

void buffer_format(Buffer *buffer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    if (length < 0)
        return;
    buffer_reserve(buffer, buffer->length + (size_t)length);
    va_start(arguments, format);
    vsnprintf(buffer->data + buffer->length, (size_t)length + 1, format, arguments);
    va_end(arguments);
    buffer->length += (size_t)length;
}

void buffer_truncate(Buffer *buffer, size_t length)
{
    if (length < buffer->length) {
        buffer->length = length;
        buffer->data[length] = '\0';
    }
}

const char *buffer_text(const Buffer *buffer)
{
    return buffer->data ? buffer->data : "";
}

char *buffer_take(Buffer *buffer)
{
    char *text = buffer->data ? buffer->data : string_copy("");
    *buffer = (Buffer){0};
    return text;
}

void buffer_free(Buffer *buffer)
{
    free(buffer->data);
    *buffer = (Buffer){0};
}
