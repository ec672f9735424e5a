/* The whole screen as rows of styled text, and the parts that it is made of. */
#pragma once

#include "ui/chat/chat.h"

typedef struct {
    Lines rows;
    int cursor_row;
    int cursor_column;
} Frame;

/* The caller frees the rows. It also keeps the chat's scroll positions in range. */
Frame frame_compose(Chat *chat, int width, int height);

/* bars.c: the header, the rule above the composer and the meters. */
void bars_header(const Chat *chat, Line *line, int width);
void bars_activity(const Chat *chat, Line *line, int width);
void bars_meters(const Chat *chat, Line *line, int width);

/* Each of these adds at most `height` rows. */
void layers_lay_out(Chat *chat, Lines *lines, int width, int height);
void sheet_lay_out(Chat *chat, Lines *lines, int width, int height);
void list_lay_out_picker(Picker *picker, Lines *lines, int width, int height);
void list_lay_out_hints(const Choices *hints, Lines *lines, int width, int height);

/* gauges.c */
typedef struct {
    char text[32];
} CountText;
CountText gauge_count(int64_t count); /* "1,204" */
void gauge_bar(Line *line, Style style, double share, int cells);
void gauge_sparkline(Line *line, Style style, const double *values, int count);

/* A rule with a title in it, and more on the right if that fits. */
void gauge_title(Line *line, const char *title, const char *right, int width);
