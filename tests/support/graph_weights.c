/* Weights files for graph files, made on the spot. */
#include "tests/support/graph_weights.h"

#include "core/base/random.h"
#include "core/format/gguf_writer.h"
#include "core/format/quant.h"

#include <math.h>

static Tensor describe(const TestWeight *weight)
{
    int rank = 0;
    while (weight->shape[rank])
        rank++;
    return tensor_view(weight->type, rank, weight->shape, NULL, NULL);
}

static void append_encoded(Buffer *bytes, const TestWeight *weight)
{
    Tensor tensor = describe(weight);
    size_t count = (size_t)tensor_count(&tensor);
    Random random = {0};
    for (const char *letter = weight->name; *letter; letter++)
        random.state = random.state * 131 + (uint8_t)*letter;
    double scale = tensor.rank > 1 ? sqrt(3.0 / (double)tensor_columns(&tensor)) : 1;
    float *values = memory_zeroed(count, sizeof *values);
    for (size_t i = 0; i < count; i++)
        values[i] = (float)((2 * random_unit(&random) - 1) * scale);
    void *encoded = memory_zeroed(1, tensor_bytes(&tensor));
    quant_encode(weight->type, values, encoded, count);
    buffer_append(bytes, encoded, tensor_bytes(&tensor));
    free(encoded);
    free(values);
}

float *test_weight_values(const TestWeight *weight)
{
    Tensor tensor = describe(weight);
    Buffer bytes = {0};
    append_encoded(&bytes, weight);
    float *values = memory_zeroed((size_t)tensor_count(&tensor), sizeof *values);
    quant_decode(weight->type, bytes.data, values, (size_t)tensor_count(&tensor));
    buffer_free(&bytes);
    return values;
}

/* The header is not padded, so the tensors lie at any alignment. */
void test_weights_safetensors(const TestWeight *weights, Buffer *file)
{
    Buffer header = {0};
    Buffer data = {0};
    buffer_append_text(&header, "{\"__metadata__\":{}");
    for (const TestWeight *weight = weights; weight->name; weight++) {
        size_t start = data.length;
        append_encoded(&data, weight);
        buffer_format(&header, ",\"%s\":{\"dtype\":\"%s\",\"shape\":%s,\"data_offsets\":[%zu,%zu]}",
                      weight->name, type_info[weight->type].name,
                      shape_text(describe(weight).rank, weight->shape).text, start, data.length);
    }
    buffer_append_byte(&header, '}');
    uint64_t length = header.length;
    buffer_append(file, &length, sizeof length);
    buffer_append(file, header.data, header.length);
    buffer_append(file, buffer_text(&data), data.length);
    buffer_free(&header);
    buffer_free(&data);
}

void test_weights_gguf(const TestWeight *weights, Buffer *file)
{
    GgufWriter writer = {0};
    for (const TestWeight *weight = weights; weight->name; weight++) {
        Tensor tensor = describe(weight);
        gguf_write_tensor(&writer, weight->name, &tensor);
    }
    gguf_write_head(&writer, file);
    for (const TestWeight *weight = weights; weight->name; weight++) {
        append_encoded(file, weight);
        while (file->length % GGUF_WRITER_ALIGNMENT)
            buffer_append_byte(file, 0);
    }
}
