/* The SQLite file behind the store: its schema, and each thing done to it. */
#pragma once

#include "core/chat/store.h"
#include "core/chat/store/changes.h"

#include <sqlite3.h>

typedef struct {
    const char *path;
    sqlite3 *connection; /* NULL when closed, or when there is nothing to read */
    bool refused;        /* the last failure will not pass: the file is newer, foreign or damaged */
} Database;

/* Creates nothing and changes nothing. With no saved chats it succeeds, and stays closed. */
bool database_open_to_read(Database *database, Error *error);

/* Creates the file if need be. Does nothing if it is open. */
bool database_open_to_write(Database *database, Error *error);
void database_close(Database *database);

/* All or nothing. `vanished` is set to a chat that was deleted while in use, and so now lacks its
 * earlier messages. */
bool database_write(Database *database, const Changes *changes, int64_t *vanished, Error *error);
bool database_delete(Database *database, int64_t id, Error *error);

/* As store_load and store_search, on an open database. */
bool database_load(Database *database, int64_t id, Conversation *conversation, Error *error);
bool database_search(Database *database, const char *query, int limit, SavedChats *found,
                     Error *error);

/* For those two: a statement with `number` as its ?1, or NULL, which sqlite3_step takes as a
 * failure; a column as valid UTF-8, which the caller frees; and SQLite's last failure. */
sqlite3_stmt *database_prepare(Database *database, const char *sql, int64_t number);
char *database_text(sqlite3_stmt *row, int column) NEVER_NULL;
bool database_fail(Database *database, const char *action, Error *error);
