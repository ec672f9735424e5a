/* The families that tellm runs. */
#pragma once

#include "core/family.h"

/* Ends with NULL. */
extern const Family *const model_families[];
