/* Places in Markdown text: where it has settled, and its code blocks. */
#include "ui/chat/markdown.h"

#include <string.h>

/* md4c reports no positions, so this reads the text itself. `text` ends with a NUL. */
size_t markdown_settled(const char *text, size_t length)
{
    size_t settled = 0;
    size_t fence_length = 0;
    char fence[2] = "";
    bool after_blank = false;
    for (const char *line = text, *end; (end = memchr(line, '\n', length - (size_t)(line - text)));
         line = end + 1) {
        const char *start = line + strspn(line, " \t\r");
        if (!fence_length && after_blank && start == line && !strchr("\n-+*>0123456789", *line))
            settled = (size_t)(line - text);
        if (fence_length) {
            size_t run = strspn(start, fence);
            if (run >= fence_length && start + run + strspn(start + run, " \t\r") == end)
                fence_length = 0;
        } else if (strspn(start, "`") >= 3 || strspn(start, "~") >= 3) {
            fence[0] = *start;
            fence_length = strspn(start, fence);
        }
        after_blank = start == end;
    }
    return settled;
}

typedef struct {
    int wanted;
    int count;
    bool inside;
    const char *text;
    size_t length;
    size_t line_start; /* in `code` */
    Buffer *code;
} Search;

static int note_block(MD_BLOCKTYPE type, void *detail, void *context)
{
    Search *search = context;
    (void)detail;
    if (type == MD_BLOCK_CODE) {
        search->inside = !search->inside;
        search->count += search->inside;
    }
    return 0;
}

static int ignore_span(MD_SPANTYPE type, void *detail, void *context)
{
    (void)type;
    (void)detail;
    (void)context;
    return 0;
}

/* md4c gives a line's indentation as spaces, which would break a Makefile. */
static void restore_tabs(Search *search, const char *text)
{
    Buffer *code = search->code;
    size_t spaces = code->length - search->line_start;
    const char *start = text;
    if (strspn(buffer_text(code) + search->line_start, " ") < spaces)
        return;
    for (size_t covered = 0; covered < spaces && start > search->text; start--) {
        if (start[-1] != ' ' && start[-1] != '\t')
            return;
        covered += start[-1] == '\t' ? TAB_WIDTH : 1;
    }
    buffer_splice(code, search->line_start, spaces, start, (size_t)(text - start));
}

static int keep_code(MD_TEXTTYPE type, const char *text, MD_SIZE length, void *context)
{
    Search *search = context;
    (void)type;
    if (!search->inside || search->count != search->wanted)
        return 0;
    if ((uintptr_t)text - (uintptr_t)search->text < search->length)
        restore_tabs(search, text);
    buffer_append(search->code, text, length);
    if (*text == '\n')
        search->line_start = search->code->length;
    return 0;
}

int markdown_code_block(const char *text, size_t length, int number, Buffer *code)
{
    Search search = {
        .wanted = number, .text = text, .length = length, .line_start = code->length, .code = code};
    MD_PARSER parser = {.flags = MARKDOWN_DIALECT,
                        .enter_block = note_block,
                        .leave_block = note_block,
                        .enter_span = ignore_span,
                        .leave_span = ignore_span,
                        .text = keep_code};
    md_parse(text, (MD_SIZE)length, &parser, &search);
    return search.count;
}
