/* A chat format as text, before it becomes tokens. */
#pragma once

#include "core/text/chat_format.h"
#include "core/text/jinja/jinja.h"

/* Where a byte of a prompt came from. */
typedef enum { MARK_TEMPLATE, MARK_SYSTEM, MARK_HISTORY, MARK_TURN } Mark;

/* Appends the template that `choice` stands for, as in chat_format_load; nothing if the model has
 * none. With a choice, `checkpoint` may be NULL. */
bool chat_format_source(const Checkpoint *checkpoint, const char *choice, Buffer *source,
                        Error *error);

/* Adds bos_token and eos_token to a template's context, where it lacks them. */
void chat_format_name_tokens(const Tokenizer *tokenizer, json_t *context);

/* Here `unfinished` only leaves out the opening of the reply. Sets `notice`, which the caller
 * frees, if a built-in format had to stand in. */
bool chat_format_render(const ChatFormat *format, const PromptMessage *messages, size_t count,
                        PromptOptions options, Rendered *rendered, char **notice, Error *error);

/* Whether the template puts a space between the opening of a reply and its text. */
bool chat_format_spaces_reply(const ChatFormat *format);
const Tokenizer *chat_format_tokenizer(const ChatFormat *format);
