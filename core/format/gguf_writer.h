/* Composing the head of a GGUF file: its metadata and its directory. Start from {0}. */
#pragma once

#include "core/base/buffer.h"
#include "core/format/gguf.h"

/* The caller writes each tensor's bytes after the head, padded with zeros to a multiple of it. */
enum { GGUF_WRITER_ALIGNMENT = 32 };

typedef struct {
    Buffer metadata;
    Buffer directory;
    uint64_t keys;
    uint64_t tensors;
    uint64_t data_bytes;
} GgufWriter;

void gguf_write_u32(GgufWriter *writer, const char *key, uint32_t value);
void gguf_write_f32(GgufWriter *writer, const char *key, float value);
void gguf_write_bool(GgufWriter *writer, const char *key, bool value);
void gguf_write_string(GgufWriter *writer, const char *key, const char *text);
void gguf_write_value(GgufWriter *writer, const GgufValue *value);

/* Starts an array; exactly `count` items must follow. An item is a string's or a number's bytes. */
void gguf_write_array(GgufWriter *writer, const char *key, GgufType type, size_t count);
void gguf_write_item(GgufWriter *writer, GgufType type, const void *bytes, size_t length);

/* Lists the next tensor. Only its type and shape are read. */
void gguf_write_tensor(GgufWriter *writer, const char *name, const Tensor *tensor);

/* Appends the padded head to the empty `head`, and frees the writer. */
void gguf_write_head(GgufWriter *writer, Buffer *head);
