/* Weights files for graph files, made on the spot. */
#pragma once

#include "core/base/buffer.h"
#include "core/base/type.h"

/* Its numbers are noise that its name seeds, scaled so that a product with it stays near 1. */
typedef struct {
    const char *name;
    DataType type;
    int64_t shape[5]; /* ends with 0 */
} TestWeight;

/* The numbers as the file holds them, after rounding to the type. The caller frees them. */
float *test_weight_values(const TestWeight *weight);

/* Each fills an empty buffer from a list that ends with an unnamed weight. */
void test_weights_safetensors(const TestWeight *weights, Buffer *file);
void test_weights_gguf(const TestWeight *weights, Buffer *file);
