/* tellm tokenize and tellm template, with vocabularies made for each known trap. */
#include "tests/support/scratch.h"
#include "tests/support/tiny_model.h"

#include <criterion/criterion.h>
#include <string.h>

#define BYTE_LEVEL "\"pre_tokenizer\": {\"type\": \"ByteLevel\", \"add_prefix_space\": false}"
#define ABC "\"vocab\": {\"a\": 0, \"b\": 1, \"c\": 2, \"ab\": 3, \"abc\": 4, \"\\u0120\": 5}"

/* `model` and `rest` are members of the BPE model and of the whole file. */
static Outcome tokenize(const char *model, const char *rest, const char *text)
{
    char *json = string_format("{\"model\": {\"type\": \"BPE\", %s}, %s}", model, rest);
    scratch_write_text("words/tokenizer.json", json);
    free(json);
    return run_tellm(text, "tokenize", "-m", scratch_path("words"), "--special");
}

static void assert_prints(Outcome outcome, const char *output)
{
    cr_assert_str_eq(outcome.output, output, "%s%s", outcome.output, outcome.errors);
    cr_assert_eq(outcome.status, 0);
}

Test(tokenize, merges_are_strings_or_pairs_and_nothing_else)
{
    assert_prints(tokenize(ABC ", \"merges\": [\"a b\"]", BYTE_LEVEL, "abc ab"), "3 2 5 3\n");
    assert_prints(tokenize(ABC ", \"merges\": [[\"a\", \"b\"]]", BYTE_LEVEL, "abc"), "3 2\n");
    assert_fails(tokenize(ABC ", \"merges\": [7]", BYTE_LEVEL, "abc"), 1, "merge");
}

Test(tokenize, ignore_merges_takes_a_whole_word)
{
    assert_prints(
        tokenize(ABC ", \"merges\": [\"a b\"], \"ignore_merges\": true", BYTE_LEVEL, "abc"), "4\n");
}

Test(tokenize, a_byte_with_no_token_is_left_out)
{
    assert_prints(tokenize(ABC ", \"merges\": []", BYTE_LEVEL,
                           "a\x04"
                           "c"),
                  "0 2\n");
}

Test(tokenize, unknown_tokens_fuse_however_often_they_come)
{
    assert_prints(tokenize("\"vocab\": {\"<unk>\": 0, \"a\": 1}, \"merges\": [],"
                           "\"unk_token\": \"<unk>\", \"fuse_unk\": true",
                           "\"pre_tokenizer\": null", "axaxyaxxya"),
                  "1 0 1 0 1 0 1\n");
}

Test(tokenize, the_models_own_pattern_splits)
{
    assert_prints(
        tokenize("\"vocab\": {\"3\": 0, \"33\": 1, \"333\": 2, \"3333\": 3},"
                 "\"merges\": [\"3 3\", \"33 33\", \"33 3\"]",
                 "\"pre_tokenizer\": {\"type\": \"Sequence\", \"pretokenizers\": ["
                 "{\"type\": \"Split\", \"pattern\": {\"Regex\": \"\\\\p{N}{1,3}\"},"
                 " \"behavior\": \"Isolated\"},"
                 "{\"type\": \"ByteLevel\", \"add_prefix_space\": false, \"use_regex\": false}]}",
                 "3333"),
        "2 0\n");
}

Test(tokenize, nfc_only_where_the_model_wants_it)
{
    const char *model =
        "\"vocab\": {\"e\": 0, \"Ì\": 1, \"ģ\": 2, \"Ã\": 3, \"©\": 4}, \"merges\": []";
    assert_prints(tokenize(model, BYTE_LEVEL, "e\xcc\x81"), "0 1 2\n");
    assert_prints(tokenize(model, BYTE_LEVEL ", \"normalizer\": {\"type\": \"NFC\"}", "e\xcc\x81"),
                  "3 4\n");
}

Test(tokenize, sentencepiece_follows_its_own_prefix_rule)
{
    static const char *const rules[][2] = {{"first", "2 0 1 3\n"}, {"always", "2 0 2 3\n"}};
    for (size_t i = 0; i < COUNT_OF(rules); i++) {
        char *rest = string_format(
            "\"added_tokens\": [{\"id\": 0, \"content\": \"<s>\", \"special\": true}],"
            "\"pre_tokenizer\": {\"type\": \"Metaspace\", \"replacement\": \"▁\","
            " \"prepend_scheme\": \"%s\", \"split\": false}",
            rules[i][0]);
        assert_prints(
            tokenize("\"vocab\": {\"<s>\": 0, \"a\": 1, \"▁a\": 2, \"<0x21>\": 3, \"▁\": 4},"
                     "\"merges\": [\"▁ a\"], \"byte_fallback\": true",
                     rest, "a<s>a!"),
            rules[i][1]);
        free(rest);
    }
}

Test(tokenize, takes_any_bytes_and_control_tokens_only_when_asked)
{
    const char *model = tiny_model("model.gguf", (TinyModel){0});
    assert_prints(run_tellm("\xe6\xad\r\n", "tokenize", "-m", model), "230 173 13 10\n");
    assert_prints(run_tellm("", "tokenize", "-m", model), "\n");
    assert_prints(run_tellm("<|im_end|>", "tokenize", "-m", model, "--special"), "258\n");
    assert_holds(run_tellm("<|im_end|>", "tokenize", "-m", model).output, "60 124 105");
}

Test(template, renders_a_models_own_or_a_file_as_people_save_it)
{
    const char *context =
        "\xef\xbb\xbf{\"messages\": [{\"role\": \"user\", \"content\": \"é\"}]}\r\n";
    const char *model = tiny_model(
        "model.gguf", (TinyModel){.chat_template = "{{ messages[0].content + eos_token }}"});
    assert_prints(run_tellm(context, "template", "-m", model), "é<|im_end|>");
    const char *file =
        scratch_write_text("t.jinja", "\xef\xbb\xbf{{ strftime_now('%d %b %Y') }}\r\nx\r\n");
    setenv("SOURCE_DATE_EPOCH", "86400", 1);
    assert_prints(run_tellm(context, "template", "--template", file), "02 Jan 1970\nx");
}

Test(template, failures_name_their_cause)
{
    const char *file = scratch_write_text("t.jinja", "a{{ raise_exception('Not today') }}");
    Outcome raised = run_tellm("{}", "template", "--template", file);
    assert_fails(raised, 1, "Not today");
    cr_assert_str_empty(raised.output);
    assert_fails(run_tellm("{", "template", "--template", file), 1, "not JSON");
    assert_fails(run_tellm("[]", "template", "--template", file), 1, "JSON object");
    assert_fails(run_tellm("{}", "template"), 2, "--template");
    assert_fails(run_tellm_capped(256, 1, "{}", "template", "--template", "/dev/zero"), 1, "limit");
    file = scratch_write_text("t.jinja", "{% for a in range(99999) %}{{ 'a' * 9999 }}{% endfor %}");
    assert_fails(run_tellm_capped(256, 1, "{}", "template", "--template", file), 1, "limit");
}
