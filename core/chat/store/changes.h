/* Copies of what has changed in conversations, on their way to the disk. */
#pragma once

#include "core/chat/conversation.h"

typedef struct {
    int64_t id;
    int64_t last_message; /* of the path; 0 if that is empty */
    int64_t length;       /* of the path */
    int64_t updated;      /* microseconds since 1970 */
    char *title, *system, *model, *profile;
    bool whole; /* every message of the chat is among the changes */
} ChatChange;

typedef struct {
    ChatMessage message; /* with no links to others */
    int64_t chat;
    int64_t parent; /* 0 for a first message */
} MessageChange;

/* Start from {0}. There are messages only if there are chats. */
typedef struct {
    ChatChange *chats;
    size_t chat_count, chat_capacity;
    MessageChange *messages;
    size_t message_count, message_capacity;
} Changes;

/* Adds what is unsaved, or everything if `whole`, and marks it as saved. Returns true if that was
 * no more than a piece of a reply. */
bool changes_take(Changes *changes, Conversation *conversation, bool whole);

/* Moves `later` onto the end of `changes`. */
void changes_merge(Changes *changes, Changes *later);
void changes_forget(Changes *changes, int64_t chat);
void changes_free(Changes *changes);
