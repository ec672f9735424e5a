/* Rendering a conversation in a built-in format, and encoding it. */
#include "core/text/chat_format.h"

#include "core/text/vocabulary.h"

#include <string.h>

typedef struct {
    const char *choice, *name, *sign;
    const char *before[3], *after[3]; /* by role */
} Builtin;

static const Builtin builtins[] = {
    {"chatml",
     "ChatML",
     "<|im_start|>",
     {"<|im_start|>system\n", "<|im_start|>user\n", "<|im_start|>assistant\n"},
     {"<|im_end|>\n", "<|im_end|>\n", "<|im_end|>\n"}},
    {"llama3",
     "Llama 3",
     "<|start_header_id|>",
     {"<|start_header_id|>system<|end_header_id|>\n\n",
      "<|start_header_id|>user<|end_header_id|>\n\n",
      "<|start_header_id|>assistant<|end_header_id|>\n\n"},
     {"<|eot_id|>", "<|eot_id|>", "<|eot_id|>"}},
    {"llama2",
     "Llama 2",
     "<<SYS>>",
     {"[INST] <<SYS>>\n", "[INST] ", ""},
     {"\n<</SYS>>\n\n", " [/INST]", " </s><s>"}},
    {"mistral", "Mistral", "[INST]", {"[INST] ", "[INST] ", ""}, {"\n\n", " [/INST]", "</s>"}},
};

struct ChatFormat {
    const Tokenizer *tokenizer;
    const Builtin *builtin;
};

const char *role_name(Role role)
{
    static const char *const names[] = {"system", "user", "assistant"};
    return names[role];
}

ChatFormat *chat_format_load(const Checkpoint *checkpoint, const Tokenizer *tokenizer,
                             const char *choice, Error *error)
{
    Buffer source = {0};
    if (!vocabulary_read_template(checkpoint, &source, error))
        return NULL;
    bool chosen = choice && *choice;
    const Builtin *builtin = NULL;
    for (size_t i = 0; i < COUNT_OF(builtins) && !builtin; i++)
        if (chosen ? !strcmp(choice, builtins[i].choice)
                   : !!strstr(buffer_text(&source), builtins[i].sign))
            builtin = &builtins[i];
    buffer_free(&source);
    if (!builtin && chosen) {
        error_format(error, "no chat format is called %s", choice);
        return NULL;
    }
    ChatFormat *format = memory_zeroed(1, sizeof *format);
    *format = (ChatFormat){tokenizer, builtin ? builtin : &builtins[0]};
    return format;
}

void chat_format_free(ChatFormat *format)
{
    free(format);
}

const char *chat_format_name(const ChatFormat *format)
{
    return format->builtin->name;
}

const char *chat_format_notice(const ChatFormat *format)
{
    (void)format;
    return NULL;
}

bool chat_format_can_think(const ChatFormat *format)
{
    (void)format;
    return false;
}

static void append(Buffer *text, Buffer *marks, const char *more, char mark)
{
    buffer_append_text(text, more);
    while (marks->length < text->length)
        buffer_append_byte(marks, mark);
}

bool chat_format_encode(const ChatFormat *format, const PromptMessage *messages, size_t count,
                        PromptOptions options, Prompt *prompt, Error *error)
{
    (void)error;
    *prompt = (Prompt){0};
    const Builtin *builtin = format->builtin;
    bool instruct = !*builtin->before[ROLE_ASSISTANT];
    size_t turn = 0;
    for (size_t i = 0; i < count; i++)
        turn = messages[i].role == ROLE_USER ? i : turn;
    Buffer text = {0}, marks = {0}, token_marks = {0};
    for (size_t i = 0; i < count; i++) {
        Role role = messages[i].role;
        if (!instruct || i == 0 || messages[i - 1].role != ROLE_SYSTEM)
            append(&text, &marks, builtin->before[role], 0);
        append(&text, &marks, messages[i].content, role == ROLE_SYSTEM ? 1 : i < turn ? 2 : 3);
        if (i + 1 < count || !options.unfinished)
            append(&text, &marks, builtin->after[role], 0);
    }
    if (!options.unfinished)
        append(&text, &marks, builtin->before[ROLE_ASSISTANT], 0);
    if (tokenizer_adds_bos(format->tokenizer)) {
        tokens_append(&prompt->tokens, tokenizer_bos(format->tokenizer));
        buffer_append_byte(&token_marks, 0);
    }
    tokenizer_encode_marked(format->tokenizer, text.data, (const uint8_t *)marks.data, text.length,
                            &prompt->tokens, &token_marks);
    size_t *parts[] = {&prompt->system_tokens, &prompt->system_tokens, &prompt->history_tokens,
                       &prompt->turn_tokens};
    for (size_t i = 0, part = 0; i < token_marks.length; i++) {
        part = MAX(part, (size_t)token_marks.data[i]);
        ++*parts[part];
    }
    prompt->drops_space = instruct && !options.unfinished;
    buffer_free(&text);
    buffer_free(&marks);
    buffer_free(&token_marks);
    return true;
}

void prompt_free(Prompt *prompt)
{
    tokens_free(&prompt->tokens);
    free(prompt->notice);
    *prompt = (Prompt){0};
}
