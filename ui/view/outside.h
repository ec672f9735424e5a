/* Other programs: the user's editor and the clipboard. Text reaches them only through files. */
#pragma once

#include "core/base/buffer.h"

#include <sys/types.h>

typedef struct {
    pid_t process; /* 0 when no editor is open */
    char *path;
} OutsideEditor;

/* Starts $VISUAL, else $EDITOR, else vi, on a private file that holds `text`. */
bool outside_start_editor(OutsideEditor *editor, const Buffer *text, Error *error);

/* False while it runs. Then `text` is what it saved, unless `saved` is false and `error` says why.
 */
bool outside_editor_ended(OutsideEditor *editor, Buffer *text, bool *saved, Error *error);

/* Returns what to tell the user. */
const char *outside_copy(const Buffer *text);
