/* md4c's callbacks: inline text gathers in one line, which is wrapped when its block ends. */
#include "ui/chat/markdown.h"

#include "ui/chat/highlight.h"
#include "ui/chat/table.h"
#include "ui/chat/wrap.h"

#include <stdio.h>
#include <string.h>

enum { MAX_DEPTH = 32, WIDEST_RULE = 72 };

/* A quote, a list or a list's item. */
typedef struct {
    MD_BLOCKTYPE type;
    char marker[16];
    bool marked; /* its first row is out */
    bool tight;
    unsigned number; /* of a list's next item */
} Container;

typedef struct {
    Lines *lines;
    int width;
    int *code_blocks;
    Container containers[MAX_DEPTH];
    int depth; /* may pass MAX_DEPTH, and the deeper ones then indent no further */
    bool wants_gap;
    Line text;
    Style block_style;
    int open_spans[MD_SPAN_U + 1];
    bool in_code;
    Highlighter highlighter;
    Table table;
} Layout;

static Container *innermost(Layout *layout)
{
    return &layout->containers[MIN(MAX(layout->depth, 1), MAX_DEPTH) - 1];
}

static Line make_prefix(Layout *layout, bool with_markers)
{
    Line prefix = {0};
    for (int index = 0; index < MIN(layout->depth, MAX_DEPTH); index++) {
        Container *container = &layout->containers[index];
        Line marker = {0};
        line_add(&marker, container->type == MD_BLOCK_LI ? STYLE_ACCENT : STYLE_FAINT,
                 container->marker);
        bool fits = prefix.width + marker.width <= layout->width / 2;
        if (fits && (container->type == MD_BLOCK_QUOTE ? with_markers || container->marked
                                                       : with_markers && !container->marked))
            line_add_line(&prefix, &marker);
        else if (fits)
            line_fill(&prefix, STYLE_PLAIN, " ", prefix.width + marker.width);
        container->marked |= with_markers;
        line_free(&marker);
    }
    return prefix;
}

static int room(Layout *layout)
{
    Line prefix = make_prefix(layout, false);
    int width = layout->width - prefix.width;
    line_free(&prefix);
    return width;
}

static void emit(Layout *layout, const Line *text)
{
    if (layout->wants_gap && layout->lines->count)
        *lines_add(layout->lines) = make_prefix(layout, false);
    layout->wants_gap = false;
    Line first = make_prefix(layout, true);
    Line rest = make_prefix(layout, false);
    wrap_line(layout->lines, text, &first, &rest, layout->width);
    line_free(&first);
    line_free(&rest);
}

static void end_row(Layout *layout)
{
    if (layout->in_code)
        highlight_line(&layout->highlighter, &layout->text);
    emit(layout, &layout->text);
    line_free(&layout->text);
}

static void flush(Layout *layout)
{
    if (layout->text.text.length)
        end_row(layout);
}

static void emit_rule(Layout *layout)
{
    line_fill(&layout->text, STYLE_FAINT, "─", MIN(room(layout), WIDEST_RULE));
    end_row(layout);
}

static void open_item(const MD_BLOCK_LI_DETAIL *detail, Container *list, int depth, Container *item)
{
    if (detail->is_task)
        snprintf(item->marker, sizeof item->marker, "[%s] ", detail->task_mark == ' ' ? " " : "✓");
    else if (list->type == MD_BLOCK_OL)
        snprintf(item->marker, sizeof item->marker, "%u. ", list->number++);
    else
        snprintf(item->marker, sizeof item->marker, "%s ", depth > 1 ? "◦" : "•");
    item->tight = list->tight;
}

static void open_container(Layout *layout, MD_BLOCKTYPE type, const void *detail)
{
    Container container = {.type = type};
    if (type == MD_BLOCK_QUOTE) {
        snprintf(container.marker, sizeof container.marker, "│ ");
    } else if (type == MD_BLOCK_UL) {
        container.tight = ((const MD_BLOCK_UL_DETAIL *)detail)->is_tight;
    } else if (type == MD_BLOCK_OL) {
        container.tight = ((const MD_BLOCK_OL_DETAIL *)detail)->is_tight;
        container.number = ((const MD_BLOCK_OL_DETAIL *)detail)->start;
    } else {
        open_item(detail, innermost(layout), layout->depth, &container);
    }
    if (layout->depth < MAX_DEPTH)
        layout->containers[layout->depth] = container;
    layout->depth++;
}

static void open_code(Layout *layout, const MD_BLOCK_CODE_DETAIL *detail)
{
    char *language = string_format("%.*s", (int)MIN(detail->lang.size, 24),
                                   detail->lang.size ? detail->lang.text : "");
    line_format(&layout->text, STYLE_FAINT, "── %s [%d] ", *language ? language : "code",
                ++*layout->code_blocks);
    emit_rule(layout);
    layout->highlighter = highlight_start(language);
    layout->in_code = true;
    free(language);
}

static int enter_block(MD_BLOCKTYPE type, void *detail, void *context)
{
    Layout *layout = context;
    flush(layout);
    bool in_table = type > MD_BLOCK_TABLE;
    layout->wants_gap |= !in_table && !(layout->depth && innermost(layout)->tight);
    if (type == MD_BLOCK_QUOTE || type == MD_BLOCK_UL || type == MD_BLOCK_OL || type == MD_BLOCK_LI)
        open_container(layout, type, detail);
    else if (type == MD_BLOCK_HR)
        emit_rule(layout);
    else if (type == MD_BLOCK_CODE)
        open_code(layout, detail);
    else if (type == MD_BLOCK_TH)
        layout->block_style = STYLE_BOLD;
    else if (type == MD_BLOCK_H)
        layout->block_style = STYLE_ACCENT | STYLE_BOLD |
                              (((MD_BLOCK_H_DETAIL *)detail)->level == 1 ? STYLE_UNDERLINE : 0);
    return 0;
}

static void end_cell(Layout *layout, MD_BLOCKTYPE type, const MD_BLOCK_TD_DETAIL *detail)
{
    Table *table = &layout->table;
    if (type == MD_BLOCK_TH && table->columns < TABLE_MAX_COLUMNS)
        table->alignments[table->columns++] = detail->align == MD_ALIGN_RIGHT    ? ALIGN_RIGHT
                                              : detail->align == MD_ALIGN_CENTER ? ALIGN_CENTRE
                                                                                 : ALIGN_LEFT;
    *lines_add(&table->cells) = layout->text;
    layout->text = (Line){0};
}

static void end_table(Layout *layout)
{
    Lines rows = {0};
    table_lay_out(&layout->table, &rows, room(layout));
    for (size_t row = 0; row < rows.count; row++)
        emit(layout, &rows.items[row]);
    lines_free(&rows);
    lines_free(&layout->table.cells);
    layout->table.columns = 0;
}

static int leave_block(MD_BLOCKTYPE type, void *detail, void *context)
{
    Layout *layout = context;
    if (type == MD_BLOCK_TH || type == MD_BLOCK_TD)
        end_cell(layout, type, detail);
    flush(layout);
    layout->block_style = STYLE_PLAIN;
    layout->in_code = false;
    if (type == MD_BLOCK_CODE)
        emit_rule(layout);
    else if (type == MD_BLOCK_TABLE)
        end_table(layout);
    else if (type == MD_BLOCK_LI && !innermost(layout)->marked) /* a reply such as "42." */
        end_row(layout);
    if (type == MD_BLOCK_QUOTE || type == MD_BLOCK_UL || type == MD_BLOCK_OL || type == MD_BLOCK_LI)
        layout->depth--;
    return 0;
}

static int enter_span(MD_SPANTYPE type, void *detail, void *context)
{
    Layout *layout = context;
    (void)detail;
    layout->open_spans[type]++;
    if (type == MD_SPAN_DEL) /* curses has no attribute for it */
        line_add(&layout->text, STYLE_FAINT, "~~");
    return 0;
}

/* A link's target is always shown, unless it is the link's own text. */
static void add_target(Line *text, const MD_ATTRIBUTE *target)
{
    size_t length = text->text.length;
    if (!target->size || (length >= target->size && memcmp(text->text.data + length - target->size,
                                                           target->text, target->size) == 0))
        return;
    line_add(text, STYLE_FAINT, " (");
    line_add_bytes(text, STYLE_FAINT, target->text, target->size);
    line_add(text, STYLE_FAINT, ")");
}

static int leave_span(MD_SPANTYPE type, void *detail, void *context)
{
    Layout *layout = context;
    layout->open_spans[type]--;
    if (type == MD_SPAN_DEL)
        line_add(&layout->text, STYLE_FAINT, "~~");
    else if (type == MD_SPAN_A)
        add_target(&layout->text, &((MD_SPAN_A_DETAIL *)detail)->href);
    else if (type == MD_SPAN_IMG)
        add_target(&layout->text, &((MD_SPAN_IMG_DETAIL *)detail)->src);
    return 0;
}

static Style current_style(const Layout *layout)
{
    const int *open = layout->open_spans;
    Style style = layout->block_style;
    if (open[MD_SPAN_CODE] || open[MD_SPAN_DEL])
        style = (style & ~STYLE_ROLE) | (open[MD_SPAN_DEL] ? STYLE_FAINT : STYLE_CODE);
    return style | (open[MD_SPAN_EM] ? STYLE_ITALIC : 0) | (open[MD_SPAN_STRONG] ? STYLE_BOLD : 0) |
           (open[MD_SPAN_A] ? STYLE_UNDERLINE : 0);
}

/* The entities that models write; any other is shown as it is. */
static const char *entity_text(const char *entity, size_t length)
{
    static const char *const known[][2] = {{"&amp;", "&"},   {"&lt;", "<"},  {"&gt;", ">"},
                                           {"&quot;", "\""}, {"&#39;", "'"}, {"&nbsp;", " "}};
    for (size_t index = 0; index < COUNT_OF(known); index++) {
        if (strncmp(entity, known[index][0], length) == 0)
            return known[index][1];
    }
    return NULL;
}

/* A single line break is kept, since models write verse and addresses with them. */
static int take_text(MD_TEXTTYPE type, const char *text, MD_SIZE length, void *context)
{
    Layout *layout = context;
    const char *entity = type == MD_TEXT_ENTITY ? entity_text(text, length) : NULL;
    if (type == MD_TEXT_BR || type == MD_TEXT_SOFTBR || (layout->in_code && *text == '\n'))
        end_row(layout);
    else if (entity)
        line_add(&layout->text, current_style(layout), entity);
    else
        line_add_bytes(&layout->text, current_style(layout), text, length);
    return 0;
}

void markdown_lay_out(Lines *lines, const char *text, size_t length, int width, int *code_blocks)
{
    Layout layout = {.lines = lines, .width = width, .code_blocks = code_blocks};
    MD_PARSER parser = {.flags = MARKDOWN_DIALECT,
                        .enter_block = enter_block,
                        .leave_block = leave_block,
                        .enter_span = enter_span,
                        .leave_span = leave_span,
                        .text = take_text};
    md_parse(text, (MD_SIZE)length, &parser, &layout);
    line_free(&layout.text);
    lines_free(&layout.table.cells);
}
