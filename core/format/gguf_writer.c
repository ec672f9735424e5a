/* Composing the head of a GGUF file. gguf.c describes the layout. */
#include "core/format/gguf_writer.h"

#include <string.h>

static void put_number(Buffer *buffer, uint64_t number, size_t bytes)
{
    buffer_append(buffer, &number, bytes);
}

static void put_string(Buffer *buffer, const void *bytes, size_t length)
{
    put_number(buffer, length, 8);
    buffer_append(buffer, bytes, length);
}

void gguf_write_value(GgufWriter *writer, const GgufValue *value)
{
    writer->keys++;
    put_string(&writer->metadata, value->key.data, value->key.length);
    if (value->is_array)
        put_number(&writer->metadata, GGUF_ARRAY, 4);
    put_number(&writer->metadata, value->type, 4);
    if (value->is_array)
        put_number(&writer->metadata, value->count, 8);
    if (value->bytes > 0)
        buffer_append(&writer->metadata, value->data, value->bytes);
}

static void write_lone(GgufWriter *writer, const char *key, GgufType type, const void *bytes,
                       size_t length)
{
    gguf_write_value(writer, &(GgufValue){.key = {key, strlen(key)}, .type = type});
    gguf_write_item(writer, type, bytes, length);
}

void gguf_write_u32(GgufWriter *writer, const char *key, uint32_t value)
{
    write_lone(writer, key, GGUF_U32, &value, sizeof value);
}

void gguf_write_f32(GgufWriter *writer, const char *key, float value)
{
    write_lone(writer, key, GGUF_F32, &value, sizeof value);
}

void gguf_write_bool(GgufWriter *writer, const char *key, bool value)
{
    write_lone(writer, key, GGUF_BOOL, &value, 1);
}

void gguf_write_string(GgufWriter *writer, const char *key, const char *text)
{
    write_lone(writer, key, GGUF_STRING, text, strlen(text));
}

void gguf_write_array(GgufWriter *writer, const char *key, GgufType type, size_t count)
{
    GgufValue array = {.key = {key, strlen(key)}, .type = type, .is_array = true, .count = count};
    gguf_write_value(writer, &array);
}

void gguf_write_item(GgufWriter *writer, GgufType type, const void *bytes, size_t length)
{
    if (type == GGUF_STRING)
        put_string(&writer->metadata, bytes, length);
    else
        buffer_append(&writer->metadata, bytes, length);
}

void gguf_write_tensor(GgufWriter *writer, const char *name, const Tensor *tensor)
{
    writer->tensors++;
    put_string(&writer->directory, name, strlen(name));
    put_number(&writer->directory, (uint64_t)tensor->rank, 4);
    for (int axis = tensor->rank - 1; axis >= 0; axis--)
        put_number(&writer->directory, (uint64_t)tensor->shape[axis], 8);
    put_number(&writer->directory, (uint64_t)type_info[tensor->type].gguf_id, 4);
    put_number(&writer->directory, writer->data_bytes, 8);
    writer->data_bytes += round_up(tensor_bytes(tensor), GGUF_WRITER_ALIGNMENT);
}

void gguf_write_head(GgufWriter *writer, Buffer *head)
{
    buffer_append_text(head, "GGUF");
    put_number(head, 3, 4);
    put_number(head, writer->tensors, 8);
    put_number(head, writer->keys, 8);
    buffer_append(head, buffer_text(&writer->metadata), writer->metadata.length);
    buffer_append(head, buffer_text(&writer->directory), writer->directory.length);
    while (head->length % GGUF_WRITER_ALIGNMENT != 0)
        buffer_append_byte(head, 0);
    buffer_free(&writer->metadata);
    buffer_free(&writer->directory);
}
