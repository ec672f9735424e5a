/* Saved chats, in SQLite. One thread calls these; the writing is done by a thread of the store's
 * own, so a slow disk or another program's lock never holds the caller up. */
#pragma once

#include "core/chat/conversation.h"

typedef struct Store Store;

/* Opens chats.db under $XDG_DATA_HOME/tellm. A read-only store (--no-save) creates and changes
 * nothing: it lists and loads what there is, and store_save does nothing. A database from a
 * newer version is refused untouched. On failure the chat should warn and go on with NULL,
 * which every function below takes as an empty read-only store. */
Store *store_open(bool read_only, Error *error);

/* Writes what is left first. False if something could not be saved. */
bool store_close(Store *store, Error *error);

/* Queues whatever has changed. Call it after every change, each piece of a reply included: it
 * is cheap. The pieces reach the disk within a quarter of a second; for anything else it waits
 * until that is done, but no more than 20 ms. */
void store_save(Store *store, Conversation *conversation);

/* True once each time saving starts to fail, as on a full disk. Ask after store_save. Nothing
 * is dropped: the store tries again with each later change. */
bool store_take_warning(Store *store, Error *warning);

typedef struct {
    int64_t id;
    char *title;
    char *model;
    char *excerpt;   /* on one line: the text around the first word searched for, or "" */
    int64_t updated; /* seconds since 1970 */
    int messages;
} SavedChat;

typedef struct {
    SavedChat *items;
    size_t count;
} SavedChats;

/* The latest `limit` chats, newest first, that hold every word of `query` somewhere, in any
 * letter case; "" matches all. Free the list with saved_chats_free. */
bool store_search(Store *store, const char *query, int limit, SavedChats *found, Error *error);
void saved_chats_free(SavedChats *chats);

enum { STORE_LATEST = 0 };

/* Replaces `conversation` with the chat `id`, or STORE_LATEST. On failure, which includes there
 * being no such chat, it is left as it was. */
bool store_load(Store *store, int64_t id, Conversation *conversation, Error *error);

bool store_delete(Store *store, int64_t id, Error *error);
