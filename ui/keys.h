/* The table of keys. It drives what they do and the help. */
#pragma once

#include "ui/chat/chat.h"

typedef struct {
    const char *names;
    Key keys[4];
    const char *help;
    Edit edit; /* it edits the composer or a picker's query, or else it acts */
    void (*act)(Chat *chat, Key key);
} KeyBinding;

extern const KeyBinding key_table[];
extern const size_t key_count;

/* NULL for a key that does nothing. */
const KeyBinding *key_find(Key key);
