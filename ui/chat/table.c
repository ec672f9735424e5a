/* Column widths and rows of a table. */
#include "ui/chat/table.h"

#include "ui/chat/wrap.h"

enum { NARROWEST_COLUMN = 6, GAP = 3 };

/* Narrows the widest column until all fit. */
static bool fit_columns(const Table *table, int *widths, int width)
{
    int total = GAP * ((int)table->columns - 1);
    for (size_t index = 0; index < table->cells.count; index++) {
        int *column = &widths[index % table->columns];
        *column = MAX(*column, MIN(table->cells.items[index].width, width));
    }
    for (size_t column = 0; column < table->columns; column++)
        total += widths[column];
    for (; total > width; total--) {
        int *widest = widths;
        for (size_t column = 1; column < table->columns; column++)
            widest = widths[column] > *widest ? &widths[column] : widest;
        if (*widest <= NARROWEST_COLUMN)
            return false;
        --*widest;
    }
    return true;
}

static void add_row(const Table *table, const Line *cells, const int *widths, Lines *lines)
{
    Lines *wrapped = memory_zeroed(table->columns, sizeof *wrapped);
    size_t height = 0;
    for (size_t column = 0; column < table->columns; column++) {
        wrap_line(&wrapped[column], &cells[column], NULL, NULL, widths[column]);
        height = MAX(height, wrapped[column].count);
    }
    for (size_t row = 0; row < height; row++) {
        Line *line = lines_add(lines);
        int left = 0;
        for (size_t column = 0; column < table->columns; column++) {
            if (column) {
                line_fill(line, STYLE_PLAIN, " ", left - GAP);
                line_add(line, STYLE_FAINT, " │ ");
            }
            if (row < wrapped[column].count) {
                const Line *part = &wrapped[column].items[row];
                int spare = widths[column] - part->width;
                line_fill(line, STYLE_PLAIN, " ",
                          left + spare * (int)table->alignments[column] / 2);
                line_add_line(line, part);
            }
            left += widths[column] + GAP;
        }
    }
    for (size_t column = 0; column < table->columns; column++)
        lines_free(&wrapped[column]);
    free(wrapped);
}

static void add_rule(const Table *table, const int *widths, Line *line)
{
    for (size_t column = 0; column < table->columns; column++) {
        if (column)
            line_add(line, STYLE_FAINT, "─┼─");
        line_fill(line, STYLE_FAINT, "─", line->width + widths[column]);
    }
}

static void lay_out_as_list(const Table *table, Lines *lines, int width)
{
    bool has_body = table->cells.count > table->columns;
    for (size_t index = has_body ? table->columns : 0; index < table->cells.count; index++) {
        if (index > table->columns && index % table->columns == 0)
            lines_add(lines);
        Line entry = {0};
        line_add_line(&entry, &table->cells.items[index % table->columns]);
        if (has_body) {
            line_add(&entry, STYLE_FAINT, ": ");
            line_add_line(&entry, &table->cells.items[index]);
        }
        wrap_line(lines, &entry, NULL, NULL, width);
        line_free(&entry);
    }
}

void table_lay_out(const Table *table, Lines *lines, int width)
{
    int widths[TABLE_MAX_COLUMNS] = {0};
    if (!table->columns)
        return;
    if (!fit_columns(table, widths, width)) {
        lay_out_as_list(table, lines, width);
        return;
    }
    for (size_t first = 0; first + table->columns <= table->cells.count; first += table->columns) {
        add_row(table, table->cells.items + first, widths, lines);
        if (!first)
            add_rule(table, widths, lines_add(lines));
    }
}
