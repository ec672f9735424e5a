/* Values as text: Python's str() and repr(), and its json.dumps(). */
#include "core/text/jinja/datum.h"

#include <math.h>
#include <stdio.h>
#include <utf8proc.h>

/* The fewest digits that read back as the same number. */
static void write_real(Writer *writer, double real)
{
    char digits[40];
    int precision = 0;
    machine_spend(writer->machine, 50);
    do
        snprintf(digits, sizeof digits, "%.*e", precision, real);
    while (strtod(digits, NULL) != real && ++precision < 17);
    int exponent = isfinite(real) ? (int)strtol(strchr(digits, 'e') + 1, NULL, 10) : 99;
    if (exponent < -4 || exponent >= 16)
        write_string(writer, digits);
    else
        write_format(writer, "%.*f", MAX(precision - exponent, 1), real);
}

static bool is_printable(int32_t code)
{
    const char *category = utf8proc_category_string(code);
    return code == ' ' || (category[0] != 'C' && category[0] != 'Z');
}

/* For JSON when there is a style, else for Python. False if it needs none. */
static bool write_escape(Writer *writer, int32_t code, char quote, const JsonStyle *style)
{
    const char *controls = style ? "\n\r\t\b\f" : "\n\r\t";
    const char *control = code > 0 && code < ' ' ? strchr(controls, code) : NULL;
    if (code == quote || code == '\\')
        write_format(writer, "\\%c", code);
    else if (control)
        write_format(writer, "\\%c", "nrtbf"[control - controls]);
    else if (style ? code >= ' ' && (code < 0x7f || !style->ascii) : is_printable(code))
        return false;
    else if (!style)
        write_format(writer,
                     code < 0x100     ? "\\x%02x"
                     : code < 0x10000 ? "\\u%04x"
                                      : "\\U%08x",
                     code);
    else if (code < 0x10000)
        write_format(writer, "\\u%04x", code);
    else
        write_format(writer, "\\u%04x\\u%04x", 0xd7c0 + (code >> 10), 0xdc00 + (code & 0x3ff));
    return true;
}

static void write_quoted(Writer *writer, Text text, const JsonStyle *style)
{
    bool apostrophes = memchr(text.data, '\'', text.length) && !memchr(text.data, '"', text.length);
    char quote = style || apostrophes ? '"' : '\'';
    write_character(writer, quote);
    for (size_t at = 0, end; at < text.length; at = end) {
        int32_t code = 0;
        end = text_next(text, at, &code);
        size_t start = writer->length;
        if (write_escape(writer, code, quote, style))
            write_mark(writer, start, text, at);
        else
            write_text(writer, text_part(text, at, end));
    }
    write_character(writer, quote);
}

static void write_literal(Writer *writer, Datum datum)
{
    if (datum.kind == KIND_STRING)
        write_quoted(writer, datum.text, NULL);
    else if (datum.kind == KIND_UNDEFINED)
        write_string(writer, "Undefined");
    else
        write_datum(writer, datum);
}

static void write_collection(Writer *writer, Datum datum)
{
    bool dict = datum.kind == KIND_DICT;
    const char *brackets = dict ? "{}" : datum.kind == KIND_TUPLE ? "()" : "[]";
    machine_enter(writer->machine);
    write_character(writer, brackets[0]);
    for (size_t i = 0; i < datum.list->count; i++) {
        write_string(writer, !i ? "" : dict && i % 2 ? ": " : ", ");
        write_literal(writer, datum.list->items[i]);
    }
    if (datum.kind == KIND_TUPLE && datum.list->count == 1)
        write_character(writer, ',');
    write_character(writer, brackets[1]);
    machine_leave(writer->machine);
}

void write_datum(Writer *writer, Datum datum)
{
    machine_spend(writer->machine, 1);
    if (datum.kind == KIND_STRING)
        write_text(writer, datum.text);
    else if (datum.kind == KIND_NONE)
        write_string(writer, "None");
    else if (datum.kind == KIND_BOOLEAN)
        write_string(writer, datum.integer ? "True" : "False");
    else if (datum.kind == KIND_INTEGER)
        write_format(writer, "%lld", (long long)datum.integer);
    else if (datum.kind == KIND_REAL)
        write_real(writer, datum.real);
    else if (datum_is_list(datum) || datum.kind == KIND_DICT)
        write_collection(writer, datum);
    else if (datum.kind != KIND_UNDEFINED)
        datum_refuse(writer->machine, datum, "something to print");
}

Text datum_text(Machine *machine, Datum datum)
{
    if (datum.kind == KIND_STRING)
        return datum.text;
    Writer writer = {.machine = machine};
    write_datum(&writer, datum);
    return written(&writer);
}

static void write_line_start(Writer *writer, const JsonStyle *style, int level)
{
    if (!style->indented)
        return;
    write_character(writer, '\n');
    for (int i = 0; i < level; i++)
        write_text(writer, style->indent);
}

static void write_json_at(Writer *writer, Datum datum, const JsonStyle *style, int level);

static void write_json_member(Writer *writer, const List *pair, const JsonStyle *style, int level)
{
    Datum key = pair->items[0];
    if (key.kind != KIND_STRING) {
        Writer name = {.machine = writer->machine};
        write_json(&name, key, style);
        key = datum_string(written(&name));
    }
    write_quoted(writer, key.text, style);
    write_text(writer, style->key_separator);
    write_json_at(writer, pair->items[1], style, level);
}

static void write_json_collection(Writer *writer, Datum datum, const JsonStyle *style, int level)
{
    Machine *machine = writer->machine;
    bool dict = datum.kind == KIND_DICT;
    const List *items = dict ? dict_pairs(machine, datum.list).list : datum.list;
    if (dict && style->sorted)
        items = list_sorted(machine, items, as_items(machine, datum), false).list;
    write_character(writer, dict ? '{' : '[');
    for (size_t i = 0; i < items->count; i++) {
        if (i)
            write_text(writer, style->item_separator);
        write_line_start(writer, style, level + 1);
        if (dict)
            write_json_member(writer, items->items[i].list, style, level + 1);
        else
            write_json_at(writer, items->items[i], style, level + 1);
    }
    if (items->count)
        write_line_start(writer, style, level);
    write_character(writer, dict ? '}' : ']');
}

static void write_json_at(Writer *writer, Datum datum, const JsonStyle *style, int level)
{
    machine_enter(writer->machine);
    if (datum.kind == KIND_STRING)
        write_quoted(writer, datum.text, style);
    else if (datum.kind == KIND_NONE)
        write_string(writer, "null");
    else if (datum.kind == KIND_BOOLEAN)
        write_string(writer, datum.integer ? "true" : "false");
    else if (datum_is_number(datum))
        write_datum(writer, datum);
    else if (datum_is_list(datum) || datum.kind == KIND_DICT)
        write_json_collection(writer, datum, style, level);
    else
        datum_refuse(writer->machine, datum, "something that JSON can hold");
    machine_leave(writer->machine);
}

void write_json(Writer *writer, Datum datum, const JsonStyle *style)
{
    write_json_at(writer, datum, style, 0);
}
