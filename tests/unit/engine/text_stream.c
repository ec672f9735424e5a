/* A reply's bytes as text: characters, think tags and stop strings, however they are cut up. */
#include "core/engine/stream.h"

#include <criterion/criterion.h>
#include <string.h>

typedef struct {
    const char *bytes;
    const char *reasoning;
    const char *answer;
    char *stops[2];
    Section section;
    bool stopped;
} Case;

static void collect(void *context, const char *text, size_t length, bool reasoning)
{
    cr_assert_eq(utf8_valid_length(text, length), length);
    buffer_append((Buffer *)context + reasoning, text, length);
}

static void check(const Case *wanted, size_t step)
{
    Buffer texts[2] = {0};
    TextStream stream = {.section = wanted->section,
                         .stops = wanted->stops,
                         .stop_count = (wanted->stops[0] != NULL) + (wanted->stops[1] != NULL),
                         .emit = collect,
                         .context = texts};
    size_t length = strlen(wanted->bytes);
    for (size_t start = 0; start < length; start += step)
        text_stream_push(&stream, wanted->bytes + start, MIN(step, length - start));
    text_stream_finish(&stream);
    cr_assert_str_eq(buffer_text(&texts[0]), wanted->answer, "'%s' by %zu gave '%s'", wanted->bytes,
                     step, buffer_text(&texts[0]));
    cr_assert_str_eq(buffer_text(&texts[1]), wanted->reasoning, "'%s' by %zu", wanted->bytes, step);
    cr_assert_eq(stream.stopped, wanted->stopped, "'%s' by %zu", wanted->bytes, step);
    buffer_free(&texts[0]);
    buffer_free(&texts[1]);
}

Test(text_stream, streamed_text_equals_whole_text)
{
    static const Case cases[] = {
        {.bytes = "你好 🌧", "", "你好 🌧"},
        {.bytes = "a\xffz", "", "a\ufffdz"},
        {.bytes = "cut \xe4", "", "cut \ufffd"},
        {.bytes = "one END two", "", "one ", {"END"}, .stopped = true},
        {.bytes = "one EN", "", "one EN", {"END"}},
        {.bytes = "aaab!", "", "a", {"aab"}, .stopped = true},
        {.bytes = "xabcd", "", "xa", {"abcd", "bc"}, .stopped = true},
        {.bytes = "好。再见", "", "好", {"。"}, .stopped = true},
        {.bytes = "\n<think>\nwhy\n</think>\n\nso", "why", "so"},
        {.bytes = "<think>END</think>a END", "END", "a ", {"END"}, .stopped = true},
        {.bytes = "<think>\n\n</think>\n\nso", "", "so"},
        {.bytes = "<think>a </b> c</thi", "a </b> c</thi", ""},
        {.bytes = "why</think>so", "why", "so", .section = SECTION_REASONING},
        {.bytes = "use <think>x</think>", "", "use <think>x</think>"},
        {.bytes = " <thin", "", " <thin"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        for (size_t step = 1; step <= strlen(cases[i].bytes); step++)
            check(&cases[i], step);
}

Test(text_stream, only_what_could_begin_a_stop_string_is_held)
{
    Buffer texts[2] = {0};
    TextStream stream = {
        .stops = (char *[]){"END"}, .stop_count = 1, .emit = collect, .context = texts};
    text_stream_push(&stream, "go EN", 5);
    cr_assert_str_eq(texts[0].data, "go ");
    text_stream_push(&stream, "T", 1);
    cr_assert_str_eq(texts[0].data, "go ENT");
    text_stream_finish(&stream);
    buffer_free(&texts[0]);
}
