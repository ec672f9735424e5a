/* The families that tellm runs. */
#pragma once

#include "core/family.h"

extern const Family llama_family, mistral_family, mixtral_family;
extern const Family qwen2_family;
extern const Family qwen3_family, qwen3_moe_family;

/* Ends with NULL. */
extern const Family *const model_families[];
