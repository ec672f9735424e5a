/* Taking weights from a checkpoint of either format, for the layer that is being built. Each
 * function returns 0 after a failure. */
#pragma once

#include "models/blocks.h"

/* `kind` is "weight" or "bias". */
bool weights_has(const Network *network, Purpose purpose, const char *kind);

WeightId weights_matrix(Network *network, Purpose purpose, int rows, int columns);

/* Converted to F32. */
WeightId weights_vector(Network *network, Purpose purpose, const char *kind, int length);

/* The first of the GATE, UP or DOWN matrices of all the experts, however they are stored. */
WeightId weights_experts(Network *network, Purpose purpose, int rows, int columns);

/* The table of RoPE frequencies, with a GGUF's divisors applied. */
WeightId weights_rope(Network *network);

/* Fails if a tensor of the model was not taken: to ignore it would run the model wrongly. */
void weights_check_all_taken(Network *network);
