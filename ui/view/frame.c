/* Dividing the screen: header, layer pane, conversation or sheet, lists, composer, meters. */
#include "ui/view/frame.h"

enum {
    PROMPT_WIDTH = 3,
    MOST_HINTS = 8,
    MOST_WAITING = 3,
    SMALLEST_WIDTH = 20,
    SMALLEST_HEIGHT = 6
};

/* Moves the rows of `part` to the frame, each after `margin`. */
static void add_part(Frame *frame, Lines *part, const char *margin)
{
    for (size_t index = 0; index < part->count; index++) {
        Line *row = lines_add(&frame->rows);
        line_add(row, STYLE_PLAIN, margin);
        line_add_line(row, &part->items[index]);
    }
    lines_free(part);
}

static void add_rule(Lines *lines, int width)
{
    line_fill(lines_add(lines), STYLE_FAINT, "─", width);
}

static void add_welcome(const Chat *chat, Lines *lines)
{
    static const char *const tips[][2] = {
        {"Enter", "sends, and Ctrl-J adds a line"},
        {"/model", "switches the model, and /profile the settings"},
        {"/chats", "reopens a saved chat"},
        {"F1", "lists every command and key"}};
    if (chat->conversation.count || chat->picker.kind)
        return;
    lines_add(lines);
    for (size_t index = 0; index < COUNT_OF(tips); index++) {
        Line *line = lines_add(lines);
        line_format(line, STYLE_ACCENT, "  %-8s", tips[index][0]);
        line_add(line, STYLE_FAINT, tips[index][1]);
    }
}

static void add_conversation(Frame *frame, Chat *chat, int width, int end_row)
{
    int room = end_row - (int)frame->rows.count;
    if (chat->shows_layers && room >= 6) {
        layers_lay_out(chat, &frame->rows, width, room * 2 / 3);
        chat->layers_end_row = (int)frame->rows.count;
    }
    if (room > 1)
        add_rule(&frame->rows, width);
    Lines rows = {0};
    room = end_row - (int)frame->rows.count;
    if (room > 0)
        transcript_lay_out(&chat->transcript, &rows, width - 2, room);
    add_welcome(chat, &rows);
    add_part(frame, &rows, " ");
}

/* What sits just above the composer's rule. */
static void lay_out_lists(Chat *chat, Lines *lines, int width, int height)
{
    if (chat->picker.kind) {
        list_lay_out_picker(&chat->picker, lines, width, height > 12 ? height * 2 / 3 : height);
        return;
    }
    if (height < 4 || (!chat->hints.count && !chat->waiting.count))
        return;
    add_rule(lines, width);
    for (size_t index = 0; index < MIN(chat->waiting.count, MOST_WAITING); index++)
        line_format(lines_add(lines), STYLE_FAINT, " waiting: %.1000s",
                    chat->waiting.items[index].label);
    list_lay_out_hints(&chat->hints, lines, width, MIN(MOST_HINTS, height / 2));
    lines_truncate(lines, (size_t)height - 1);
}

static void add_composer(Frame *frame, const Chat *chat, Lines *rows, EditorView view)
{
    frame->cursor_row = (int)frame->rows.count + view.row;
    frame->cursor_column = PROMPT_WIDTH + view.column;
    for (size_t index = 0; index < rows->count; index++) {
        Line *row = lines_add(&frame->rows);
        if (!index && !view.more_above)
            line_add(row, STYLE_USER | STYLE_BOLD, " › ");
        else
            line_add(row, STYLE_FAINT,
                     !index                                        ? " ↑ "
                     : index + 1 == rows->count && view.more_below ? " ↓ "
                                                                   : "   ");
        line_add_line(row, &rows->items[index]);
        if (chat->picker.kind && !chat->picker.query.text.length)
            line_add(row, STYLE_FAINT, "type to filter");
    }
    lines_free(rows);
}

Frame frame_compose(Chat *chat, int width, int height)
{
    Frame frame = {0};
    if (width < SMALLEST_WIDTH || height < SMALLEST_HEIGHT) {
        line_add(lines_add(&frame.rows), STYLE_PLAIN, "too small");
        return frame;
    }
    Lines composer = {0};
    EditorView view = editor_lay_out(chat->picker.kind ? &chat->picker.query : &chat->editor,
                                     &composer, width - PROMPT_WIDTH - 2, height / 3);
    int body_end = height - (int)composer.count - 2;
    Lines lists = {0};
    lay_out_lists(chat, &lists, width, body_end - 1);
    body_end -= (int)lists.count;

    bars_header(chat, lines_add(&frame.rows), width);
    chat->layers_end_row = 0;
    if (chat->sheet)
        sheet_lay_out(chat, &frame.rows, width, body_end - 1);
    else
        add_conversation(&frame, chat, width, body_end);
    while ((int)frame.rows.count < body_end)
        lines_add(&frame.rows);
    lines_truncate(&frame.rows, (size_t)body_end);
    add_part(&frame, &lists, "");
    bars_activity(chat, lines_add(&frame.rows), width);
    add_composer(&frame, chat, &composer, view);
    bars_meters(chat, lines_add(&frame.rows), width);
    for (size_t row = 0; row < frame.rows.count; row++)
        line_limit(&frame.rows.items[row], width);
    return frame;
}
