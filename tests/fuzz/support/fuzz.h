/* What every fuzz target shares. tests/fuzz/rules.mk says how a target is built and seeded. */
#pragma once

#include <stddef.h>
#include <stdint.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* A target may define this to write seed files into `folder` before the fuzzing starts. */
void fuzz_make_seeds(const char *folder) __attribute__((weak));

/* For parsers that take a path: writes the file `name` in a folder of the process's own, which
 * goes when it exits. The path is valid until the next call. */
const char *fuzz_file(const char *name, const void *bytes, size_t length);
