/* Reading safetensors files. */
#pragma once

#include "core/format/catalog.h"

enum { SAFETENSORS_MAX_HEADER_BYTES = 8 << 20 };

bool safetensors_has_magic(const Storage *file);

/* Adds the file's tensors to `catalog`. */
bool safetensors_parse(Storage *file, Catalog *catalog, Error *error);
