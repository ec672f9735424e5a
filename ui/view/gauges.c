/* Small drawings that several parts of the screen share. They all read without colour. */
#include "ui/view/frame.h"

#include <inttypes.h>
#include <math.h>

CountText gauge_count(int64_t count)
{
    char digits[24];
    int length = snprintf(digits, sizeof digits, "%" PRId64, count);
    CountText grouped = {""};
    for (int from = 0, to = 0; from < length; from++) {
        if (from && (length - from) % 3 == 0)
            grouped.text[to++] = ',';
        grouped.text[to++] = digits[from];
    }
    return grouped;
}

void gauge_bar(Line *line, Style style, double share, int cells)
{
    int start = line->width;
    line_fill(line, style, "█", start + (int)ceil(fmin(fmax(share, 0), 1) * cells));
    line_fill(line, STYLE_FAINT, "░", start + cells);
}

void gauge_sparkline(Line *line, Style style, const double *values, int count)
{
    static const char *const levels[] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇"};
    const int top = COUNT_OF(levels) - 1;
    double highest = 0;
    for (int index = 0; index < count; index++)
        highest = fmax(highest, values[index]);
    for (int index = 0; index < count; index++) {
        double share = fmin(fmax(values[index] / highest, 0), 1);
        line_add(line, style, levels[lround(share * top)]);
    }
}

void gauge_title(Line *line, const char *title, const char *right, int width)
{
    line_add(line, STYLE_FAINT, "─ ");
    line_add(line, STYLE_ACCENT | STYLE_BOLD, title);
    line_add(line, STYLE_FAINT, " ");
    Line end = {0};
    if (*right)
        line_format(&end, STYLE_FAINT, " %s ─", right);
    line_end_with(line, &end, "─", width);
    line_fill(line, STYLE_FAINT, "─", width);
}
