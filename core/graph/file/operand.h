/* What a name in a graph file stands for, and how it becomes a value or a weight of the graph. */
#pragma once

#include "core/graph/build.h"
#include "core/graph/file.h"

/* A view of a constant, or of each sample of a value. It stays a view until a kernel reads it. */
typedef struct {
    const char *name;
    int line;
    Tensor view;   /* holds a reference to its storage; has data only for a live constant */
    ValueId value; /* 0 for a constant */
    size_t offset; /* in bytes, within a sample of `value` */
    bool computed; /* it is neither the input nor a view of it, so it holds no ids */
} Operand;

/* Adding one node of the file. Failures stick in `builder`, so that steps need no checks. */
typedef struct {
    GraphBuilder *builder;
    Target target;
    size_t constant_bytes; /* needed so far */
    bool only_counts;      /* constants count towards the limit, but get no data */
    bool dead;             /* the node is only checked, and its constants get no data */
    const YamlNode *spec;
    Operand *inputs[2];
    Operand *weight; /* this and the next may be NULL */
    Operand *bias;
    Operand *result;
} Lowering;

/* Records "node 'NAME': MESSAGE", unless a failure came before. */
void lowering_fail(Lowering *lowering, const char *format, ...) PRINTF_LIKE(2);

/* Makes the operand contiguous, for its later readers too. */
void operand_pack(Lowering *lowering, Operand *operand);

/* As a value whose rows lie along the last axis. */
ValueId operand_value(Lowering *lowering, Operand *operand);

/* A constant as a weight: of its own type, or widened to F32. */
WeightId operand_weight(Lowering *lowering, Operand *operand);
WeightId operand_floats(Lowering *lowering, Operand *operand);

/* Runs `graph`, which has no input and is taken over, to give the result its data. */
void operand_fold(Lowering *lowering, Graph *graph);
