/* Laying out a Markdown table. */
#pragma once

#include "ui/chat/line.h"

enum { TABLE_MAX_COLUMNS = 128 }; /* md4c makes none wider */

typedef enum { ALIGN_LEFT, ALIGN_CENTRE, ALIGN_RIGHT } Alignment;

typedef struct {
    Lines cells; /* by row, the heading first */
    size_t columns;
    Alignment alignments[TABLE_MAX_COLUMNS];
} Table;

/* Cells wrap to fit. A table too wide even for that becomes a list of "heading: cell" rows. */
void table_lay_out(const Table *table, Lines *lines, int width);
