/* A growing run of bytes. Start from {0}. Once written to, it is always followed by a NUL. */
#pragma once

#include "core/base/memory.h"

typedef struct {
    char *data;
    size_t length;
    size_t capacity;
} Buffer;

/* Makes room for contents of this length, which saves moving them as they grow. */
void buffer_reserve(Buffer *buffer, size_t length);

void buffer_append(Buffer *buffer, const void *bytes, size_t length);
void buffer_append_text(Buffer *buffer, const char *text);
void buffer_append_byte(Buffer *buffer, char byte);
void buffer_format(Buffer *buffer, const char *format, ...) PRINTF_LIKE(2);

/* Replaces `removed` bytes at `offset` with `length` new ones, which must lie elsewhere. */
void buffer_splice(Buffer *buffer, size_t offset, size_t removed, const void *bytes, size_t length);
void buffer_truncate(Buffer *buffer, size_t length);

/* The contents as a string, valid until the next change. */
const char *buffer_text(const Buffer *buffer) NEVER_NULL;

/* Hands the string to the caller, who frees it, and leaves the buffer empty. */
char *buffer_take(Buffer *buffer) NEVER_NULL;
void buffer_free(Buffer *buffer);
