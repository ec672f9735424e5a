/* Colours for code: comments, strings, numbers and the keywords that most languages share. */
#pragma once

#include "ui/chat/line.h"

typedef struct {
    const char *line_comment; /* NULL when the language is not known, and nothing is coloured */
    const char *quotes;
    const char *opens; /* a comment that may span lines; may be NULL */
    const char *closes;
    bool in_comment;
} Highlighter;

Highlighter highlight_start(const char *language);

/* Styles the next line of the block. */
void highlight_line(Highlighter *highlighter, Line *line);
