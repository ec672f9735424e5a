/* Writing a model's weights as GGUF.
 *
 * They come from the family's graph, which has checked their shapes and given them their GGUF
 * names. So what can be converted is exactly what can be run. */
#include "core/engine/convert.h"

#include "core/format/quant.h"

#include <errno.h>
#include <float.h>
#include <math.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* One tensor of the new file. */
typedef struct {
    char name[112];
    Tensor source; /* the first, when experts are stacked */
    const Weight *experts;
    Tensor target; /* only its type and shape */
    bool interleave;
} Item;

typedef struct {
    const Checkpoint *checkpoint;
    const Family *family;
    Hyperparameters model;
    Graph graph;
    DataType type;
    Item *items;
    int item_count;
    float divisors[MAX_HEAD_SIZE / 2];
    FILE *output;
    const Progress *progress;
    ConvertResult *result;
    uint64_t total_bytes;
} Conversion;

/* Vectors and routers are small and sensitive. So, at four bits, are the logits. */
static DataType choose_type(Conversion *conversion, const Weight *weight)
{
    if (weight->tensor.rank == 1 || strstr(weight->name, "ffn_gate_inp"))
        return TYPE_F32;
    conversion->result->matrices++;
    int64_t columns = tensor_columns(&weight->tensor);
    if (columns % type_info[conversion->type].block_length != 0) {
        conversion->result->fallbacks++;
        return columns % type_info[TYPE_Q8_0].block_length == 0 ? TYPE_Q8_0 : TYPE_F16;
    }
    const char *head = conversion->model.tied ? "token_embd.weight" : "output.weight";
    bool gives_logits = strcmp(weight->name, head) == 0;
    return conversion->type == TYPE_Q4_K && gives_logits ? TYPE_Q6_K : conversion->type;
}

/* A GGUF's own divisors, or those that give llama3 scaling. False when there are none. */
static bool find_divisors(Conversion *conversion, Tensor *tensor)
{
    const CatalogEntry *own = catalog_find(&conversion->checkpoint->catalog, "rope_freqs.weight");
    if (own && conversion->checkpoint->format == CHECKPOINT_GGUF) {
        *tensor = own->tensor;
        return true;
    }
    RopeSettings plain = conversion->model.rope;
    plain.kind = ROPE_PLAIN;
    rope_frequencies(&plain, conversion->divisors);
    const float *scaled = (const float *)tensor->data;
    for (int pair = 0; pair < plain.dimensions / 2; pair++)
        conversion->divisors[pair] /= scaled[pair];
    tensor->data = (uint8_t *)conversion->divisors;
    return conversion->model.rope.kind == ROPE_LLAMA3;
}

static void list_items(Conversion *conversion)
{
    const Graph *graph = &conversion->graph;
    bool interleave = conversion->family->interleaved_gguf &&
                      conversion->checkpoint->format == CHECKPOINT_SAFETENSORS;
    conversion->items = memory_zeroed((size_t)graph->weight_count, sizeof(Item));
    for (WeightId id = 1; id < graph->weight_count; id++) {
        const Weight *weight = &graph->weights[id];
        Item item = {.source = weight->tensor, .target = weight->tensor};
        item.target.type = choose_type(conversion, weight);
        item.interleave =
            interleave && (strstr(weight->name, ".attn_q.") || strstr(weight->name, ".attn_k."));
        snprintf(item.name, sizeof item.name, "%s", weight->name);
        char *first_expert = strstr(item.name, ".0.weight");
        if (first_expert) {
            memcpy(first_expert, "_exps.weight", sizeof "_exps.weight");
            int64_t shape[] = {conversion->model.experts, item.source.shape[0],
                               item.source.shape[1]};
            item.target = tensor_view(item.target.type, 3, shape, NULL, NULL);
            item.experts = weight;
            id += conversion->model.experts - 1;
        } else if (strcmp(item.name, FAMILY_ROPE_WEIGHT) == 0) {
            snprintf(item.name, sizeof item.name, "rope_freqs.weight");
            if (!find_divisors(conversion, &item.source))
                continue;
        }
        conversion->items[conversion->item_count++] = item;
    }
}

static bool emit(Conversion *conversion, const void *bytes, size_t length, Error *error)
{
    if (fwrite(bytes, 1, length, conversion->output) != length)
        return error_set(error, "cannot write the new file: %s", strerror(errno));
    conversion->result->bytes += length;
    return progress_report(conversion->progress, "converting", conversion->result->bytes,
                           conversion->total_bytes, error);
}

/* Inside each head, new row 2j is old row j, and new row 2j + 1 is old row j + size / 2. */
static int64_t source_row(const Conversion *conversion, const Item *item, int64_t row)
{
    int64_t size = conversion->model.head_size;
    return item->interleave ? row / size * size + row % size / 2 + row % 2 * (size / 2) : row;
}

static bool fits(const float *values, size_t count, DataType type)
{
    /* The scales of blocks are half floats too. */
    float limit = type == TYPE_F32 || type == TYPE_BF16 ? FLT_MAX : 65504;
    bool all = true;
    for (size_t i = 0; i < count; i++)
        all &= fabsf(values[i]) <= limit;
    return all;
}

/* Matrices lie in mapped files, whose pages would otherwise stay resident. */
static void forget_pages(const Tensor *matrix, size_t bytes)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    size_t before = (uintptr_t)matrix->data % page;
    madvise(matrix->data - before, before + bytes, MADV_DONTNEED);
}

/* A vector goes as rows of one, so that a bias is reordered like its matrix. */
static bool emit_rows(Conversion *conversion, const Item *item, const Tensor *source, Error *error)
{
    DataType type = item->target.type;
    size_t columns = source->rank == 1 ? 1 : (size_t)tensor_columns(source);
    size_t row_bytes = type_bytes(source->type, columns);
    int64_t rows = tensor_count(source) / (int64_t)columns;
    float *values = memory_zeroed(columns, sizeof *values);
    void *blocks = memory_zeroed(type_bytes(type, columns), 1);
    bool done = true;
    for (int64_t row = 0; done && row < rows; row++) {
        const uint8_t *old = source->data + (size_t)source_row(conversion, item, row) * row_bytes;
        quant_decode(source->type, old, values, columns);
        if (type != source->type)
            quant_encode(type, values, blocks, columns);
        if (fits(values, columns, type))
            done = emit(conversion, type == source->type ? old : blocks, type_bytes(type, columns),
                        error);
        else
            done = error_set(error, "tensor %s has a number that is not finite or too large for %s",
                             item->name, type_info[type].name);
        if (source->rank == 2 && (row % 1024 == 1023 || row == rows - 1))
            forget_pages(source, (size_t)(row + 1) * row_bytes);
    }
    free(values);
    free(blocks);
    return done;
}

static bool emit_item(Conversion *conversion, const Item *item, Error *error)
{
    static const uint8_t zeros[GGUF_WRITER_ALIGNMENT];
    for (int part = 0; part < (item->experts ? conversion->model.experts : 1); part++)
        if (!emit_rows(conversion, item,
                       item->experts ? &item->experts[part].tensor : &item->source, error))
            return false;
    size_t bytes = tensor_bytes(&item->target);
    return emit(conversion, zeros, round_up(bytes, sizeof zeros) - bytes, error);
}

static bool emit_head(Conversion *conversion, ConvertOptions options, Error *error)
{
    GgufWriter writer = {0};
    bool described = convert_metadata(conversion->checkpoint, conversion->family,
                                      &conversion->model, options, &writer, error);
    for (int i = 0; i < conversion->item_count; i++)
        gguf_write_tensor(&writer, conversion->items[i].name, &conversion->items[i].target);
    Buffer head = {0};
    gguf_write_head(&writer, &head);
    conversion->total_bytes = head.length + writer.data_bytes;
    bool done = described && emit(conversion, head.data, head.length, error);
    buffer_free(&head);
    return done;
}

bool convert_model(const Checkpoint *checkpoint, ConvertOptions options, FILE *output,
                   const Progress *progress, ConvertResult *result, Error *error)
{
    *result = (ConvertResult){0};
    Conversion conversion = {.checkpoint = checkpoint,
                             .type = options.type,
                             .output = output,
                             .progress = progress,
                             .result = result};
    conversion.family = family_identify(options.families, checkpoint, &conversion.model, error);
    if (!conversion.family ||
        !family_build(conversion.family, checkpoint, &conversion.model, &conversion.graph, error))
        return false;
    list_items(&conversion);
    bool done = emit_head(&conversion, options, error);
    for (int i = 0; done && i < conversion.item_count; i++)
        done = emit_item(&conversion, &conversion.items[i], error);
    free(conversion.items);
    graph_free(&conversion.graph);
    return done;
}
