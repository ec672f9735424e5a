/* The search that listing and resolving share. */
#pragma once

#include "core/hub/hub.h"

/* Like hub_list, but it opens no model: only the names, paths and sources are filled in. */
ModelList local_scan(char *const *folders);
