/* Cutting a template into lexemes, and trimming the white space around its tags. */
#include "core/text/jinja/syntax.h"

#include <ctype.h>
#include <errno.h>

typedef struct {
    Machine *machine;
    Text source; /* followed by a NUL */
    size_t at;
    size_t counted; /* the machine's line is that of this byte */
    Lexeme **last;
} Lexer;

static bool sees(const Lexer *lexer, const char *text)
{
    return strncmp(lexer->source.data + lexer->at, text, strlen(text)) == 0;
}

static bool takes(Lexer *lexer, const char *text)
{
    bool seen = sees(lexer, text);
    lexer->at += seen ? strlen(text) : 0;
    return seen;
}

static void skip(Lexer *lexer, const char *bytes)
{
    lexer->at += strspn(lexer->source.data + lexer->at, bytes);
}

static void count_lines(Lexer *lexer)
{
    for (; lexer->counted < lexer->at; lexer->counted++)
        lexer->machine->line += lexer->source.data[lexer->counted] == '\n';
}

static Lexeme *add(Lexer *lexer, LexemeKind kind, size_t start, size_t end)
{
    Lexeme *lexeme = machine_allocate(lexer->machine, 1, sizeof *lexeme);
    *lexeme =
        (Lexeme){kind, lexer->machine->line, text_part(lexer->source, start, end), .next = lexeme};
    *lexer->last = lexeme;
    lexer->last = &lexeme->next;
    return lexeme;
}

static int32_t read_hexadecimal(Lexer *lexer, size_t length)
{
    char digits[9] = "";
    for (size_t i = 0; i < length; i++) {
        digits[i] = lexer->source.data[lexer->at++];
        if (!isxdigit((unsigned char)digits[i]))
            machine_fail(lexer->machine, "an escape needs %zu hexadecimal digits", length);
    }
    long code = strtol(digits, NULL, 16);
    return code > 0x10ffff || (code >= 0xd800 && code < 0xe000) ? 0xfffd : (int32_t)code;
}

static void read_escape(Lexer *lexer, Writer *writer)
{
    static const char letters[] = "nrtabfv0\\'\"";
    char letter = lexer->source.data[lexer->at];
    const char *known = letter ? strchr(letters, letter) : NULL;
    if (known) {
        lexer->at++;
        write_character(writer, "\n\r\t\a\b\f\v\0\\'\""[known - letters]);
    } else if (takes(lexer, "x") || takes(lexer, "u") || takes(lexer, "U")) {
        write_character(writer, read_hexadecimal(lexer, letter == 'x' ? 2 : letter == 'u' ? 4 : 8));
    } else if (!takes(lexer, "\n")) {
        write_character(writer, '\\');
    }
}

static Datum read_string(Lexer *lexer)
{
    char quote[] = {lexer->source.data[lexer->at++], 0};
    Writer writer = {.machine = lexer->machine};
    while (!takes(lexer, quote)) {
        if (lexer->at == lexer->source.length)
            machine_fail(lexer->machine, "a string is not closed");
        if (takes(lexer, "\\")) {
            read_escape(lexer, &writer);
        } else {
            write_text(&writer, text_part(lexer->source, lexer->at, lexer->at + 1));
            lexer->at++;
        }
    }
    return datum_string(written(&writer));
}

static Datum read_number(Lexer *lexer)
{
    const char *start = lexer->source.data + lexer->at;
    char *end = NULL;
    errno = 0;
    Datum number = datum_integer(strtoll(start, &end, 10));
    /* In a.0.1 the digits are indexes. */
    bool fraction = end[0] == '.' && isdigit((unsigned char)end[1]) && start[-1] != '.';
    if (fraction || end[0] == 'e' || end[0] == 'E')
        number = datum_real(strtod(start, &end));
    else if (errno)
        machine_fail(lexer->machine, "a number is too large");
    lexer->at += (size_t)(end - start);
    return number;
}

static bool is_word_byte(char byte)
{
    return isalnum((unsigned char)byte) || byte == '_' || byte & 0x80;
}

static void read_lexeme(Lexer *lexer, int *open_braces)
{
    static const char *const pairs[] = {"==", "!=", "<=", ">=", "//", "**"};
    size_t start = lexer->at;
    char byte = lexer->source.data[start];
    if (byte == '\'' || byte == '"' || isdigit((unsigned char)byte)) {
        Datum literal = isdigit((unsigned char)byte) ? read_number(lexer) : read_string(lexer);
        add(lexer, LEXEME_LITERAL, start, lexer->at)->literal = literal;
        return;
    }
    while (is_word_byte(lexer->source.data[lexer->at]))
        lexer->at++;
    bool word = lexer->at > start;
    for (size_t i = 0; i < COUNT_OF(pairs) && lexer->at == start; i++)
        takes(lexer, pairs[i]);
    lexer->at = MAX(lexer->at, start + 1);
    *open_braces += (byte == '{') - (byte == '}');
    add(lexer, word ? LEXEME_WORD : LEXEME_SIGN, start, lexer->at);
}

/* Takes the end of a tag, such as "-%}", and the white space that goes with it. */
static bool takes_close(Lexer *lexer, const char *close)
{
    size_t start = lexer->at;
    bool trims = takes(lexer, "-");
    bool block = close[0] != '}';
    bool keeps = !trims && block && takes(lexer, "+");
    if (!takes(lexer, close)) {
        lexer->at = start;
        return false;
    }
    if (trims) {
        Text rest = text_part(lexer->source, lexer->at, lexer->source.length);
        lexer->at += rest.length - text_strip(lexer->machine, rest, NULL, true, false).length;
    } else if (block && !keeps) {
        takes(lexer, "\n");
    }
    return true;
}

static void read_tag(Lexer *lexer, bool prints)
{
    add(lexer, prints ? LEXEME_PRINT : LEXEME_STATEMENT, lexer->at, lexer->at);
    for (int open_braces = 0;;) {
        skip(lexer, " \t\n\f\v");
        count_lines(lexer);
        size_t start = lexer->at;
        if (open_braces <= 0 && takes_close(lexer, prints ? "}}" : "%}")) {
            add(lexer, LEXEME_CLOSE, start, start + 2);
            return;
        }
        if (start == lexer->source.length)
            machine_fail(lexer->machine, "a tag is not closed");
        read_lexeme(lexer, &open_braces);
    }
}

/* Takes the rest of a tag that holds only `word`, from just after its "{%". */
static bool takes_bare_tag(Lexer *lexer, const char *word)
{
    size_t start = lexer->at;
    skip(lexer, "-+");
    skip(lexer, " \t\n");
    bool found = takes(lexer, word);
    skip(lexer, " \t\n");
    found = found && takes_close(lexer, "%}");
    lexer->at = found ? lexer->at : start;
    return found;
}

/* Adds the text from `start` to the tag at `end`. */
static void add_text(Lexer *lexer, size_t start, size_t end)
{
    const char *data = lexer->source.data;
    bool tag = end < lexer->source.length;
    if (tag && data[end + 2] == '-') {
        Text text = text_part(lexer->source, start, end);
        end = start + text_strip(lexer->machine, text, NULL, false, true).length;
    } else if (tag && data[end + 1] != '{' && data[end + 2] != '+') {
        size_t line = end;
        while (line > start && (data[line - 1] == ' ' || data[line - 1] == '\t'))
            line--;
        end = line == 0 || data[line - 1] == '\n' ? line : end;
    }
    if (end > start)
        add(lexer, LEXEME_TEXT, start, end);
}

static void read_raw(Lexer *lexer)
{
    size_t start = lexer->at;
    size_t end = 0;
    do {
        end = text_find(lexer->machine, lexer->source, lexer->at, text_of("{%"));
        if (end == SIZE_MAX)
            machine_fail(lexer->machine, "raw has no endraw");
        lexer->at = end + 2;
    } while (!takes_bare_tag(lexer, "endraw"));
    add_text(lexer, start, end);
}

static void skip_comment(Lexer *lexer)
{
    for (; !takes_close(lexer, "#}"); lexer->at++)
        if (lexer->at == lexer->source.length)
            machine_fail(lexer->machine, "a comment is not closed");
}

/* With LF line ends, no last line break, and a NUL after it. */
static Text normalise(Machine *machine, Text source)
{
    char *data = machine_allocate(machine, source.length + 1, 1);
    size_t length = 0;
    for (size_t i = 0; i < source.length; i++)
        if (i == 0 || source.data[i] != '\n' || source.data[i - 1] != '\r')
            data[length++] = source.data[i] == '\r' ? '\n' : source.data[i];
    if (length && data[length - 1] == '\n')
        data[--length] = 0;
    return (Text){data, NULL, length};
}

const Lexeme *lex_template(Machine *machine, Text source)
{
    Lexeme *first = NULL;
    Lexer lexer = {machine, normalise(machine, source), .last = &first};
    const char *data = lexer.source.data;
    while (lexer.at < lexer.source.length) {
        size_t start = lexer.at;
        while (lexer.at < lexer.source.length && !sees(&lexer, "{{") && !sees(&lexer, "{%") &&
               !sees(&lexer, "{#"))
            lexer.at++;
        add_text(&lexer, start, lexer.at);
        count_lines(&lexer);
        if (!takes(&lexer, "{"))
            break;
        char kind = data[lexer.at++];
        if (!takes(&lexer, "-"))
            takes(&lexer, "+");
        if (kind == '#')
            skip_comment(&lexer);
        else if (kind == '%' && takes_bare_tag(&lexer, "raw"))
            read_raw(&lexer);
        else
            read_tag(&lexer, kind == '{');
    }
    add(&lexer, LEXEME_END, 0, 0);
    return first;
}
