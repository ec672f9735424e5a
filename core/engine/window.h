/* Choosing which turns of a conversation the model sees, when they do not all fit. */
#pragma once

#include "core/text/chat_format.h"

/* A turn starts at a user's message. The system message, if any, is first and always stays. */
typedef struct {
    const ChatFormat *format;
    const PromptMessage *messages;
    size_t count;
    PromptOptions options;
    int context;
    int generated;     /* tokens of the reply so far, which follow the prompt */
    int left_out_last; /* Window.turns_left_out of the reply before */
} WindowRequest;

typedef struct {
    Prompt prompt;
    int turns_left_out;
    size_t messages_left_out;
} Window;

/* Leaves out as many of the oldest turns as it must, and then some, so that the next turns find
 * their prefix in the cache. The last turn always stays, so the prompt may still be too long.
 * The caller frees window->prompt, which is empty after a failure. */
bool window_fit(const WindowRequest *request, Window *window, Error *error);
