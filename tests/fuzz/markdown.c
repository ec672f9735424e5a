/* Laying out a reply: any text gives rows that fit and hold no control character.
 * Needs: ui/chat/markdown.c ui/chat/markdown_source.c ui/chat/table.c ui/chat/highlight.c
 * Needs: ui/chat/line.c ui/chat/wrap.c core/text/utf8.c
 * Seeds: README.md
 */
#include "ui/chat/markdown.h"
#include "core/text/utf8.h"
#include "tests/fuzz/support/fuzz.h"

#include <locale.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    setlocale(LC_CTYPE, "C.UTF-8");
    Buffer text = {0};
    Buffer code = {0};
    Lines lines = {0};
    int width = 16 + (int)(size % 64);
    int code_blocks = 0;
    utf8_append_valid(&text, (const char *)data, size);
    markdown_lay_out(&lines, buffer_text(&text), text.length, width, &code_blocks);
    if (markdown_code_block(buffer_text(&text), text.length, 1, &code) != code_blocks ||
        markdown_settled(buffer_text(&text), text.length) > text.length)
        abort();
    for (size_t row = 0; row < lines.count; row++) {
        const Line *line = &lines.items[row];
        if (line->width > width)
            abort();
        for (size_t at = 0; at < line->text.length; at++) {
            if ((unsigned char)line->text.data[at] < ' ')
                abort();
        }
    }
    lines_free(&lines);
    buffer_free(&code);
    buffer_free(&text);
    return 0;
}
