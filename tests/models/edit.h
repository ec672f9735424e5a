/* Copies of the reference models in the scratch folder, to change or to damage. */
#pragma once

#include "tests/support/reference_model.h"
#include "tests/support/scratch.h"

/* Makes scratch_path("model") a fresh copy of a model's folder, and returns that path. */
const char *edit_copy(const char *name);

/* These take the name of a file in the copy, and return its path. */
const char *edit_path(const char *file);
const char *edit_write(const char *file, const void *bytes, size_t length);
Buffer edit_read(const char *file);

/* Overwrites bytes that lie `distance` past the end of the first `landmark`. */
const char *edit_patch(const char *file, const char *landmark, long distance, const void *bytes,
                       size_t length);

/* Sets the keys of the JSON object `changes`, in which ' stands for ". */
void edit_json(const char *file, const char *changes);

/* How far the logits of `tellm perplexity` on `path` are from those stored for the model. */
double edit_error(const char *name, const char *path);
