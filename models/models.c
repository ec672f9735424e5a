/* The list of families. */
#include "models/models.h"

const Family *const model_families[] = {
    &llama_family, &mistral_family, &mixtral_family,
    &qwen2_family, &qwen3_family,   &qwen3_moe_family,
    NULL,
};
