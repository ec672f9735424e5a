/* Places in ASCII text where the usual split patterns are sure to end a piece, and where the two
 * sides split alone just as they do together. What lies between two cuts can thus be remembered,
 * which saves running the pattern on it again. Private to core/text. */
#pragma once

#include "core/base/memory.h"

enum { CUTS_AT_ONCE = 512, CUT_CLASS_BITS = 3 };

typedef struct {
    uint8_t classes[256];
    bool is_cut[1 << 3 * CUT_CLASS_BITS]; /* by the classes of one byte before and two after */
} CutRules;

void cuts_make_rules(CutRules *rules);

/* Writes the cuts among the CUTS_AT_ONCE offsets from `start`, which is at least 1, and returns
 * how many there are. */
size_t cuts_find(const CutRules *rules, const char *text, size_t length, size_t start,
                 uint32_t cuts[CUTS_AT_ONCE]);
