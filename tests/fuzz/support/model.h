/* What the fuzzers of both model formats do with a file. */
#pragma once

/* Opens the model, builds its graph and converts it, as far as each succeeds. Aborts if a tensor
 * leaves its file, or if what was converted is not the same model. */
void fuzz_model(const char *path);
