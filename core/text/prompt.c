/* From messages to the tokens of a prompt: whole, or ending inside a draft or a reply. */
#include "core/text/chat_render.h"

#include "core/text/utf8.h"

#include <string.h>

static void append(Rendered *rendered, const char *text, size_t length, Mark mark)
{
    buffer_append(&rendered->text, text, length);
    buffer_append(&rendered->marks, text, length);
    memset(rendered->marks.data + rendered->marks.length - length, mark, length);
}

/* Only the template's own tag counts, not one that a user typed. */
static bool ends_in_reasoning(const Rendered *rendered)
{
    const char *text = buffer_text(&rendered->text);
    size_t end = rendered->text.length;
    while (end && (text[end - 1] == '\n' || text[end - 1] == ' '))
        end--;
    size_t length = strlen(THINK_OPEN);
    return end >= length && !memcmp(text + end - length, THINK_OPEN, length) &&
           rendered->marks.data[end - 1] == MARK_TEMPLATE;
}

/* Puts a reply after its opening, as the model wrote it: templates would trim it, or drop its
 * reasoning. Returns whether it is still reasoning. */
static bool append_reply(const ChatFormat *format, Rendered *rendered, const char *reply)
{
    static const char opening[] = THINK_OPEN "\n";
    static const char closing[] = "\n" THINK_CLOSE "\n\n";
    bool opened = ends_in_reasoning(rendered);
    bool reasons = strncmp(reply, opening, strlen(opening)) == 0;
    if (chat_format_spaces_reply(format))
        append(rendered, " ", 1, MARK_TEMPLATE);
    if (reasons && !opened)
        append(rendered, opening, strlen(opening), MARK_TEMPLATE);
    reply += reasons ? strlen(opening) : 0;
    const char *end = reasons ? strstr(reply, closing) : NULL;
    if (end) {
        append(rendered, reply, (size_t)(end - reply), MARK_TURN);
        reply = end + strlen(closing);
    }
    if (end || (opened && !reasons))
        append(rendered, closing, strlen(closing), MARK_TEMPLATE);
    append(rendered, reply, strlen(reply), MARK_TURN);
    return reasons && !end;
}

/* A full stop stands for what is yet to be typed, so that the draft's end is found even when it
 * is empty, and is not trimmed. */
static bool render_draft(const ChatFormat *format, const PromptMessage *messages, size_t count,
                         PromptOptions options, Rendered *rendered, Prompt *prompt, Error *error)
{
    PromptMessage *copies = memory_zeroed(count, sizeof *copies);
    memcpy(copies, messages, count * sizeof *copies);
    char *draft = string_format("%s.", messages[count - 1].content);
    copies[count - 1].content = draft;
    options.unfinished = false;
    bool done =
        chat_format_render(format, copies, count, options, rendered, &prompt->notice, error);
    const char *marks = buffer_text(&rendered->marks);
    const char *stop = memrchr(marks, MARK_TURN, rendered->marks.length);
    if (stop)
        buffer_truncate(&rendered->text, (size_t)(stop - marks));
    free(draft);
    free(copies);
    return done;
}

static bool render(const ChatFormat *format, const PromptMessage *messages, size_t count,
                   PromptOptions options, Rendered *rendered, Prompt *prompt, Error *error)
{
    bool continues = options.unfinished && count > 0;
    if (continues && messages[count - 1].role != ROLE_ASSISTANT)
        return render_draft(format, messages, count, options, rendered, prompt, error);
    options.unfinished = false;
    if (!chat_format_render(format, messages, count - continues, options, rendered, &prompt->notice,
                            error))
        return false;
    if (continues) {
        prompt->in_reasoning = append_reply(format, rendered, messages[count - 1].content);
    } else if (rendered->text.length) {
        int32_t last = 0;
        utf8_previous(rendered->text.data, rendered->text.length, &last);
        prompt->drops_space = !utf8_is_space(last);
        prompt->in_reasoning = ends_in_reasoning(rendered);
    }
    return true;
}

/* The template's own tokens count with the message before them. */
static void count_parts(Prompt *prompt, const Buffer *token_marks)
{
    size_t *parts[] = {&prompt->system_tokens, &prompt->system_tokens, &prompt->history_tokens,
                       &prompt->turn_tokens};
    for (size_t i = 0, part = 0; i < token_marks->length; i++) {
        part = MAX(part, (size_t)token_marks->data[i]);
        ++*parts[part];
    }
}

bool chat_format_encode(const ChatFormat *format, const PromptMessage *messages, size_t count,
                        PromptOptions options, Prompt *prompt, Error *error)
{
    *prompt = (Prompt){0};
    Rendered rendered = {0};
    bool done = render(format, messages, count, options, &rendered, prompt, error);
    if (done && rendered.text.length > TOKENIZER_MAX_TEXT)
        done = error_set(error, "the prompt is over the limit of %d MiB", TOKENIZER_MAX_TEXT >> 20);
    if (done) {
        Buffer token_marks = {0};
        tokenizer_encode_marked(chat_format_tokenizer(format), buffer_text(&rendered.text),
                                (const uint8_t *)buffer_text(&rendered.marks), rendered.text.length,
                                &prompt->tokens, &token_marks);
        count_parts(prompt, &token_marks);
        buffer_free(&token_marks);
    } else {
        prompt_free(prompt);
    }
    rendered_free(&rendered);
    return done;
}

void prompt_free(Prompt *prompt)
{
    tokens_free(&prompt->tokens);
    free(prompt->notice);
    *prompt = (Prompt){0};
}
