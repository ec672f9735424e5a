/* The ops of graph files. */
#pragma once

#include "core/graph/file/operand.h"

typedef struct {
    const char *name;
    const char *keys[6]; /* NULL-ended */
    /* An op has one of these. Both start with the result in the shape of the first input. */
    ValueId (*compute)(Lowering *lowering);
    void (*change_view)(Lowering *lowering);
    int inputs;
    bool needs_weight;
} FileOp;

/* Ends with a row that has no name. */
extern const FileOp file_ops[];

/* Fills lowering->result. An op whose inputs are all constants is computed now. */
void file_op_apply(const FileOp *op, Lowering *lowering);

/* Up to TENSOR_MAX_RANK whole numbers, or a lone one. The message has no location. */
bool file_read_numbers(const YamlNode *node, const char *key, int64_t *numbers, int *count,
                       Error *error);
