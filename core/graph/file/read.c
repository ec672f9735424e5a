/* The outline of a graph file: its input, its names, and the order that its nodes need. */
#include "core/base/file.h"
#include "core/base/nearest.h"
#include "core/graph/file/ops.h"
#include "core/graph/node.h"
#include "core/text/utf8.h"

#include <stdio.h>
#include <string.h>

const char *const graph_file_keys[] = {"weights", "input", "nodes", "output", NULL};
const char *const graph_file_input_keys[] = {"name", "shape", NULL};

enum { USE_WEIGHT = 2, USE_BIAS, USE_COUNT }; /* after the two inputs */

/* The input, a node, or a tensor of the weights file. */
typedef struct Named Named;
struct Named {
    Operand operand;
    const YamlNode *key; /* this and the rest are a node's */
    const YamlNode *spec;
    const FileOp *op;
    Named *uses[USE_COUNT];
    Named *wanted_by; /* while it waits for what it uses */
    bool waiting;
    bool ready;
};

typedef struct {
    GraphFile *file;
    const Checkpoint *weights;
    Named *named; /* with room for every name that the file can hold */
    size_t count;
    json_t *numbers; /* name to index in `named` */
    Lowering lowering;
    Error *error;
} Reader;

/* Puts the place and the node before the message. `node` is NULL for the graph's output. */
static bool blame(const Reader *reader, const Named *node, const YamlNode *place)
{
    if (node)
        error_format_prefix(reader->error, "node '%s'", node->operand.name);
    else
        error_format_prefix(reader->error, "output");
    return yaml_locate(reader->error, place);
}

#define fail(reader, node, place, ...)                                                             \
    (error_format((reader)->error, __VA_ARGS__), blame(reader, node, place), false)

static const YamlNode *require(const YamlNode *map, const char *key, YamlKind kind, Error *error)
{
    const YamlNode *value = yaml_get(map, key);
    if (!value)
        (void)yaml_fail(error, map, "expected the key %s, found none", key);
    return value && yaml_expect(value, kind, key, error) ? value : NULL;
}

static Named *add_name(Reader *reader, const YamlNode *name)
{
    json_object_set_new(reader->numbers, name->text, json_integer((json_int_t)reader->count));
    Named *named = &reader->named[reader->count++];
    named->operand = (Operand){.name = name->text, .line = name->line};
    return named;
}

static Named *declare(Reader *reader, const YamlNode *name)
{
    char *shown = utf8_safe_line(name->text);
    bool plain = strcmp(shown, name->text) == 0 && !strchr(shown, '\t');
    free(shown);
    if (!plain || !*name->text || strlen(name->text) > GRAPH_FILE_MAX_NAME)
        (void)yaml_fail(reader->error, name,
                        "expected a printable name of 1 to %d bytes, found \"%.80s\"",
                        GRAPH_FILE_MAX_NAME, name->text);
    else if (json_object_get(reader->numbers, name->text))
        (void)yaml_fail(reader->error, name, "'%s' already names the input", name->text);
    else if (reader->weights && catalog_find(&reader->weights->catalog, name->text))
        (void)yaml_fail(reader->error, name, "'%s' already names a tensor of the weights",
                        name->text);
    else
        return add_name(reader, name);
    return NULL;
}

static const char *nearest_name(const Reader *reader, const char *typed)
{
    Nearest nearest = {.typed = typed};
    for (size_t i = 0; i < reader->count; i++)
        nearest_offer(&nearest, reader->named[i].operand.name);
    for (size_t i = 0; reader->weights && i < reader->weights->catalog.count; i++)
        nearest_offer(&nearest, reader->weights->catalog.entries[i].name);
    return nearest.name;
}

static bool look_up(Reader *reader, const Named *user, const YamlNode *name, Named **found)
{
    if (name->kind != YAML_SCALAR)
        return fail(reader, user, name, "expected a name, found %s",
                    name->kind == YAML_NULL ? "nothing" : "a list or keys");
    const json_t *number = json_object_get(reader->numbers, name->text);
    if (number) {
        *found = &reader->named[json_integer_value(number)];
        return true;
    }
    const CatalogEntry *entry =
        reader->weights ? catalog_find(&reader->weights->catalog, name->text) : NULL;
    if (!entry)
        return fail(reader, user, name,
                    "expected the input, a node or a tensor of the weights%s, found '%.80s'; the "
                    "nearest is '%s'",
                    reader->weights ? "" : " (no file is named)", name->text,
                    nearest_name(reader, name->text));
    if (*entry->foreign_type)
        return fail(
            reader, user, name,
            "expected '%s' to be F32, F16, BF16 or a quantised type that tellm reads, found %s",
            name->text, entry->foreign_type);
    if (tensor_count(&entry->tensor) == 0)
        return fail(reader, user, name, "expected numbers in '%s', found none", name->text);
    *found = add_name(reader, name);
    (*found)->operand.view = entry->tensor;
    (*found)->ready = true;
    storage_retain(entry->tensor.storage);
    return true;
}

static bool read_op(const Reader *reader, Named *node)
{
    const YamlNode *name = yaml_get(node->spec, "op");
    if (!name)
        return fail(reader, node, node->key, "expected the keys op and inputs, found no op");
    for (node->op = file_ops; node->op->name; node->op++)
        if (strcasecmp(node->op->name, name->text) == 0)
            return true;
    Buffer known = {0};
    for (const FileOp *op = file_ops; op->name; op++)
        buffer_format(&known, "%s%s", op == file_ops ? "" : op[1].name ? ", " : " or ", op->name);
    error_format(reader->error, "expected the op %s, found \"%.80s\"", known.data, name->text);
    buffer_free(&known);
    return blame(reader, node, name);
}

static bool check_keys(const Reader *reader, const Named *node)
{
    if (yaml_check_keys(node->spec, node->op->keys, reader->error))
        return true;
    Error cause = *reader->error;
    return error_set(reader->error, "%s (in the %s node '%s')", cause.message, node->op->name,
                     node->operand.name);
}

static bool read_node(Reader *reader, Named *node)
{
    if (!read_op(reader, node) || !check_keys(reader, node))
        return false;
    const YamlNode *inputs = yaml_get(node->spec, "inputs");
    bool list = inputs && inputs->kind == YAML_LIST;
    int count = list ? (int)inputs->count : inputs != NULL;
    if (count != node->op->inputs)
        return fail(reader, node, inputs ? inputs : node->key, "expected %s in inputs, found %d",
                    node->op->inputs == 1 ? "one name" : "a list of two names", count);
    const YamlNode *names[USE_COUNT] = {
        [USE_WEIGHT] = yaml_get(node->spec, "weight"), [USE_BIAS] = yaml_get(node->spec, "bias")};
    for (int i = 0; i < count; i++)
        names[i] = list ? inputs->items[i] : inputs;
    if (node->op->needs_weight && !names[USE_WEIGHT])
        return fail(reader, node, node->key, "expected the key weight, found none");
    for (int i = 0; i < USE_COUNT; i++)
        if (names[i] && !look_up(reader, node, names[i], &node->uses[i]))
            return false;
    return true;
}

static bool check_builder(const Reader *reader, const YamlNode *place)
{
    const GraphBuilder *builder = reader->lowering.builder;
    return !builder->failed || yaml_fail(reader->error, place, "%s", builder->error.message);
}

static bool lower(Reader *reader, Named *node)
{
    Operand *operands[USE_COUNT];
    for (int i = 0; i < USE_COUNT; i++) {
        operands[i] = node->uses[i] ? &node->uses[i]->operand : NULL;
        if (i >= USE_WEIGHT && operands[i] && operands[i]->value)
            return fail(reader, node, node->key,
                        "expected a constant as its %s, found '%s', which depends on the input",
                        i == USE_WEIGHT ? "weight" : "bias", operands[i]->name);
    }
    Lowering *lowering = &reader->lowering;
    lowering->spec = node->spec;
    lowering->inputs[0] = operands[0];
    lowering->inputs[1] = operands[1];
    lowering->weight = operands[USE_WEIGHT];
    lowering->bias = operands[USE_BIAS];
    lowering->result = &node->operand;
    file_op_apply(node->op, lowering);
    node->ready = true;
    reader->file->dead_nodes += lowering->dead;
    reader->file->folded_nodes += !lowering->dead && !node->operand.value;
    return check_builder(reader, node->key);
}

/* `first` waits, through others, for `last`, which uses it. */
static bool fail_cycle(const Reader *reader, const Named *first, const Named *last)
{
    Buffer path = {0};
    for (const Named *node = last; node != first; node = node->wanted_by)
        buffer_format(&path, "%s -> ", node->operand.name);
    error_format(reader->error, "expected no cycle, found %s -> %s%s", first->operand.name,
                 buffer_text(&path), first->operand.name);
    buffer_free(&path);
    return blame(reader, first, first->key);
}

/* Lowers a node after all that it uses. Chains are long, so the stack is in the nodes. */
static bool lower_with_uses(Reader *reader, Named *node)
{
    while (node && !node->ready) {
        node->waiting = true;
        Named *next = NULL;
        for (int i = USE_COUNT - 1; i >= 0; i--)
            next = node->uses[i] && !node->uses[i]->ready ? node->uses[i] : next;
        if (next && next->waiting)
            return fail_cycle(reader, next, node);
        if (next)
            next->wanted_by = node;
        else if (!lower(reader, node))
            return false;
        node = next ? next : node->wanted_by;
    }
    return true;
}

static bool read_input(Reader *reader, const YamlNode *spec)
{
    Error *error = reader->error;
    const YamlNode *name = yaml_check_keys(spec, graph_file_input_keys, error)
                               ? require(spec, "name", YAML_SCALAR, error)
                               : NULL;
    Named *input = name ? declare(reader, name) : NULL;
    if (!input)
        return false;
    const YamlNode *given = yaml_get(spec, "shape");
    int64_t shape[TENSOR_MAX_RANK];
    int rank = 0;
    if (!given)
        return yaml_fail(error, spec, "expected the key shape, found none");
    if (!file_read_numbers(given, "shape", shape, &rank, error))
        return yaml_locate(error, given);
    int64_t room = VALUE_MAX_FLOATS;
    for (int axis = 0; axis < rank; axis++)
        room = shape[axis] > 0 ? room / shape[axis] : 0;
    if (room == 0)
        return yaml_fail(error, given,
                         "expected the shape of one sample, of 1 to %d numbers, found %s",
                         VALUE_MAX_FLOATS, shape_text(rank, shape).text);
    GraphFile *file = reader->file;
    file->input = tensor_view(TYPE_F32, rank, shape, NULL, NULL);
    file->input_line = given->line;
    snprintf(file->input_name, sizeof file->input_name, "%s", name->text);
    input->operand.view = file->input;
    input->operand.value = graph_input(reader->lowering.builder, (int)tensor_rows(&file->input),
                                       (int)tensor_columns(&file->input));
    input->ready = true;
    return true;
}

/* What the output needs comes first, so that whatever is left is known to be dead. */
static bool read_nodes(Reader *reader, const YamlNode *nodes, const YamlNode *output_name,
                       ValueId *output_value)
{
    Named *first = reader->named + reader->count;
    for (size_t i = 0; i < nodes->count; i++) {
        if (!declare(reader, nodes->keys[i]))
            return false;
        first[i].key = nodes->keys[i];
        first[i].spec = nodes->items[i];
    }
    for (size_t i = 0; i < nodes->count; i++)
        if (!read_node(reader, &first[i]))
            return false;
    Named *output = NULL;
    if (!look_up(reader, NULL, output_name, &output) || !lower_with_uses(reader, output))
        return false;
    reader->lowering.result = &output->operand;
    reader->lowering.builder->name = output->operand.name;
    *output_value = operand_value(&reader->lowering, &output->operand);
    const Tensor *view = &output->operand.view;
    reader->file->output = tensor_view(TYPE_F32, view->rank, view->shape, NULL, NULL);
    if (!check_builder(reader, output_name))
        return false;
    reader->lowering.dead = true;
    for (size_t i = 0; i < nodes->count; i++)
        if (!lower_with_uses(reader, &first[i]))
            return false;
    return true;
}

static bool check_root(const YamlNode *root, Error *error)
{
    return yaml_expect(root, YAML_MAP, "a graph file", error) &&
           yaml_check_keys(root, graph_file_keys, error);
}

/* `*constant_bytes` is what the constants take, or would if `lowering` did more than count. */
static bool read_graph(GraphFile *file, const YamlNode *root, const Checkpoint *weights,
                       Lowering lowering, size_t *constant_bytes, Error *error)
{
    *file = (GraphFile){0};
    const YamlNode *input =
        check_root(root, error) ? require(root, "input", YAML_MAP, error) : NULL;
    const YamlNode *nodes = input ? require(root, "nodes", YAML_MAP, error) : NULL;
    const YamlNode *output = nodes ? require(root, "output", YAML_SCALAR, error) : NULL;
    if (!output)
        return false;
    if (nodes->count > GRAPH_FILE_MAX_NODES)
        return yaml_fail(error, nodes, "%zu nodes are more than the limit of %d", nodes->count,
                         GRAPH_FILE_MAX_NODES);
    GraphBuilder builder;
    lowering.builder = graph_start(&builder);
    Reader reader = {.file = file,
                     .weights = weights,
                     .named = memory_zeroed(2 + nodes->count * (1 + USE_COUNT), sizeof(Named)),
                     .numbers = json_object(),
                     .lowering = lowering,
                     .error = error};
    ValueId value = 0;
    if (!read_input(&reader, input) || !read_nodes(&reader, nodes, output, &value)) {
        builder.failed = true;
        builder.error = *error;
    }
    for (size_t i = 0; i < reader.count; i++)
        storage_release(reader.named[i].operand.view.storage);
    free(reader.named);
    json_decref(reader.numbers);
    *constant_bytes = reader.lowering.constant_bytes;
    return graph_finish(&builder, value, &file->graph, error);
}

/* The first reading computes nothing, so a faulty or oversized file is refused at once. */
bool graph_file_build(GraphFile *file, const YamlNode *root, const Checkpoint *weights,
                      Target target, Error *error)
{
    size_t constant_bytes = 0;
    if (!read_graph(file, root, weights, (Lowering){.only_counts = true}, &constant_bytes, error))
        return false;
    if (constant_bytes == 0)
        return true;
    graph_free(&file->graph);
    return read_graph(file, root, weights, (Lowering){.target = target}, &constant_bytes, error);
}

/* A relative path starts at the graph file's folder. */
static bool open_weights(const YamlNode *name, Checkpoint **weights, Error *error)
{
    if (!name)
        return true;
    if (!yaml_expect(name, YAML_SCALAR, "weights", error))
        return false;
    char *given = path_expand(name->text);
    const char *slash = *given == '/' ? NULL : strrchr(name->path, '/');
    char *path =
        string_format("%.*s%s", slash ? (int)(slash + 1 - name->path) : 0, name->path, given);
    *weights = checkpoint_open(path, error);
    free(path);
    free(given);
    return *weights || yaml_locate(error, name);
}

bool graph_file_load(GraphFile *file, const char *path, Target target, Error *error)
{
    *file = (GraphFile){0};
    YamlFile *yaml = yaml_file_load(path, error);
    if (!yaml)
        return false;
    const YamlNode *root = yaml_file_root(yaml);
    Checkpoint *weights = NULL;
    bool built = check_root(root, error) &&
                 open_weights(yaml_get(root, "weights"), &weights, error) &&
                 graph_file_build(file, root, weights, target, error);
    checkpoint_close(weights);
    yaml_file_free(yaml);
    return built;
}
