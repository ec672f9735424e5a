/* Any text as a JSON string, which jansson would refuse if it were not valid UTF-8. */
#pragma once

#include "core/text/utf8.h"

#include <jansson.h>
#include <string.h>

static inline json_t *json_text(const char *text)
{
    Buffer valid = {0};
    utf8_append_valid(&valid, text, strlen(text));
    json_t *string = json_string(buffer_text(&valid));
    buffer_free(&valid);
    return string;
}
