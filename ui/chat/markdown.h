/* Markdown to rows, through md4c. */
#pragma once

#include "ui/chat/line.h"

#include <md4c.h>

/* With no HTML, what looks like a tag is shown as it was written. */
#define MARKDOWN_DIALECT                                                                           \
    (MD_FLAG_TABLES | MD_FLAG_STRIKETHROUGH | MD_FLAG_TASKLISTS | MD_FLAG_NOHTML)

/* Adds the rows, after an empty one if `lines` has any. `code_blocks` counts them, for labels. */
void markdown_lay_out(Lines *lines, const char *text, size_t length, int width, int *code_blocks);

/* The length of the part that no further text can change: whole blocks, up to the start of one
 * that is not inside a list or a code block. */
size_t markdown_settled(const char *text, size_t length);

/* Appends code block `number`, counted from 1, as it was written. Returns how many there are. */
int markdown_code_block(const char *text, size_t length, int number, Buffer *code);
