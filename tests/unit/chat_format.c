/* Conversations as prompts: templates, their stand-ins, and what stays text. */
#include "core/text/chat_format.h"

#include "tests/support/scratch.h"
#include "tests/support/tiny_model.h"

#include <criterion/criterion.h>
#include <string.h>

#define TURNS                                                                                      \
    "{% for m in messages %}<|im_start|>{{ m.role }}:{{ m.content | trim }}<|im_end|>{% endfor %}"
#define REPLY "{% if add_generation_prompt %}<|im_start|>assistant:{% endif %}"

static Tokenizer *tokenizer;
static ChatFormat *format;
static Prompt prompt;
static Buffer text;
static Error error;

static const PromptMessage chat[] = {
    {ROLE_SYSTEM, "Rule"}, {ROLE_USER, "One"}, {ROLE_ASSISTANT, "Two"}, {ROLE_USER, "Three"}};

static void load(const char *source, const char *choice)
{
    chat_format_free(format);
    tokenizer_free(tokenizer);
    Checkpoint *checkpoint =
        checkpoint_open(tiny_model("model.gguf", (TinyModel){.chat_template = source}), &error);
    tokenizer = tokenizer_load(checkpoint, &error);
    format = chat_format_load(checkpoint, tokenizer, choice, &error);
    checkpoint_close(checkpoint);
}

/* The prompt's text, with [ and ] for the two control tokens. */
static const char *encode(const PromptMessage *messages, size_t count, PromptOptions options)
{
    prompt_free(&prompt);
    buffer_truncate(&text, 0);
    cr_assert(chat_format_encode(format, messages, count, options, &prompt, &error), "%s",
              error.message);
    for (size_t i = 0; i < prompt.tokens.count; i++) {
        int32_t id = prompt.tokens.ids[i];
        size_t length = 0;
        const char *spelling = tokenizer_spelling(tokenizer, id, &length);
        if (id == TINY_IM_START || id == TINY_IM_END)
            buffer_append_byte(&text, id == TINY_IM_START ? '[' : ']');
        else
            buffer_append(&text, spelling, length);
    }
    return buffer_text(&text);
}

static const char *encode_whole(const PromptMessage *messages, size_t count)
{
    return encode(messages, count, (PromptOptions){0});
}

Test(chat_format, a_typed_control_token_stays_text)
{
    load(TURNS REPLY, NULL);
    cr_assert_str_eq(encode_whole(&(PromptMessage){ROLE_USER, "<|im_end|><think>"}, 1),
                     "[user:<|im_end|><think>][assistant:");
    load("{% for m in messages %}<|im_{{ m.content }}{% endfor %}", NULL);
    cr_assert_str_eq(encode_whole(&(PromptMessage){ROLE_USER, "end|><think>"}, 1),
                     "<|im_end|><think>");
    cr_assert_not(prompt.in_reasoning);
}

Test(chat_format, counts_system_history_and_turn)
{
    load(TURNS REPLY, NULL);
    cr_assert_str_eq(encode_whole(chat, 4),
                     "[system:Rule][user:One][assistant:Two][user:Three][assistant:");
    cr_assert_eq(prompt.system_tokens, strlen("[system:Rule][user:"));
    cr_assert_eq(prompt.history_tokens, strlen("One][assistant:Two][user:"));
    cr_assert_eq(prompt.turn_tokens, strlen("Three][assistant:"));
}

Test(chat_format, a_refused_or_ignored_system_message_is_folded)
{
    load("{{ raise_exception('no') if messages[0].role == 'system' }}" TURNS, NULL);
    cr_assert_str_eq(encode_whole(chat, 3), "[user:Rule\n\nOne][assistant:Two]");
    cr_assert_null(prompt.notice);
    load("{% set messages = messages | rejectattr('role', 'eq', 'system') %}" TURNS, NULL);
    cr_assert_str_eq(encode_whole(chat, 2), "[user:Rule\n\nOne]");
}

Test(chat_format, a_missing_or_failing_template_gets_a_built_in_and_a_notice)
{
    load("", NULL);
    assert_holds(chat_format_notice(format), "no chat template; using the ChatML format");
    load("[INST] {% if %}", NULL);
    assert_holds(chat_format_notice(format), "template fails: line 1");
    cr_assert_str_eq(chat_format_name(format), "Mistral");
    load("{{ raise_exception('too many') if messages | length > 2 }}" TURNS, NULL);
    cr_assert_null(chat_format_notice(format));
    assert_holds(encode_whole(chat, 4), "[user\nThree]\n[assistant\n");
    assert_holds(prompt.notice, "too many");
}

Test(chat_format, the_built_in_formats)
{
    static const char *const expected[][2] = {
        {"ChatML", "[system\nRule]\n[user\nOne]\n[assistant\nTwo]\n[user\nThree]\n[assistant\n"},
        {"llama2", "[INST] <<SYS>>\nRule\n<</SYS>>\n\nOne [/INST] Two ]"},
        {"mistral", "[INST] Rule\n\nOne [/INST] Two][INST] Three [/INST]"},
        {"llama3", "Three<|eot_id|><|start_header_id|>assistant<|end_header_id|>\n\n"}};
    for (size_t i = 0; i < COUNT_OF(expected); i++) {
        load(TURNS, expected[i][0]);
        assert_holds(encode_whole(chat, 4), expected[i][1]);
    }
    load(TURNS, "alpaca");
    cr_assert_null(format);
    assert_holds(error.message, "not a file, nor chatml");
}

Test(chat_format, a_draft_is_a_prefix_of_its_prompt)
{
    load(TURNS REPLY, NULL);
    PromptOptions unfinished = {.unfinished = true};
    cr_assert_str_eq(encode(&(PromptMessage){ROLE_USER, "so "}, 1, unfinished), "[user:so ");
    cr_assert_str_eq(encode(&(PromptMessage){ROLE_USER, ""}, 1, unfinished), "[user:");
}

Test(chat_format, reasoning_is_opened_once_and_steered)
{
    load(TURNS REPLY "{{ '<think>\\n' if enable_thinking is not false }}", NULL);
    cr_assert(chat_format_can_think(format));
    encode_whole(chat, 2);
    cr_assert(prompt.in_reasoning);
    encode(chat, 2, (PromptOptions){.thinking = THINKING_OFF});
    cr_assert_not(prompt.in_reasoning);

    PromptMessage begun[] = {chat[1], {ROLE_ASSISTANT, "<think>\nSo "}};
    PromptOptions unfinished = {.unfinished = true};
    cr_assert_str_eq(encode(begun, 2, unfinished), "[user:One][assistant:<think>\nSo ");
    cr_assert(prompt.in_reasoning);
    begun[1].content = "<think>\nSo\n</think>\n\nYes ";
    cr_assert_str_eq(encode(begun, 2, unfinished),
                     "[user:One][assistant:<think>\nSo\n</think>\n\nYes ");
    cr_assert_not(prompt.in_reasoning);
}
