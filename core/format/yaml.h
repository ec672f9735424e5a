/* A YAML file as a tree whose nodes know their line, with aliases and merge keys resolved. */
#pragma once

#include "core/base/error.h"

#include <stddef.h>

/* The node limit counts an alias as all that it stands for, so walking the tree is bounded. */
enum { YAML_MAX_BYTES = 4 * 1024 * 1024, YAML_MAX_DEPTH = 32, YAML_MAX_NODES = 500000 };

typedef enum { YAML_NULL, YAML_SCALAR, YAML_LIST, YAML_MAP } YamlKind;

/* Nodes live as long as their file. */
typedef struct YamlNode YamlNode;
struct YamlNode {
    YamlKind kind;
    int line;         /* from 1 */
    const char *path; /* of the file */
    const char *text; /* of a scalar, quoted or not; "" for the other kinds */
    size_t count;
    const YamlNode **items; /* of a list; a map's values */
    const YamlNode **keys;  /* of a map: scalars, all different */
};

typedef struct YamlFile YamlFile;

/* One document in UTF-8 or, with a byte order mark, UTF-16. An empty one has a YAML_NULL root.
 * Messages start "PATH:LINE: ". */
YamlFile *yaml_file_load(const char *path, Error *error);
YamlFile *yaml_file_parse(const char *path, const char *bytes, size_t length, Error *error);
const YamlNode *yaml_file_root(const YamlFile *file);
void yaml_file_free(YamlFile *file);

/* A map's value for `key`, or NULL. */
const YamlNode *yaml_get(const YamlNode *map, const char *key);

/* Fails with "PATH:LINE: WHAT must be a list, not text", and the like. */
bool yaml_expect(const YamlNode *node, YamlKind kind, const char *what, Error *error);

/* Fails on a key that is not in the NULL-ended list, and names the nearest one that is. */
bool yaml_check_keys(const YamlNode *map, const char *const *known, Error *error);

/* Like error_set and error_prefix, with the node's "PATH:LINE: " in front. */
#define yaml_locate(error, node) error_prefix(error, "%s:%d", (node)->path, (node)->line)
#define yaml_fail(error, node, ...) (error_format(error, __VA_ARGS__), yaml_locate(error, node))
