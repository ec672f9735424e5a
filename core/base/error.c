/* Formatting of error messages. */
#include "core/base/error.h"

#include <stdarg.h>
#include <stdio.h>

void error_format(Error *error, const char *format, ...)
{
    /* The arguments may point into the old message. */
    Error fresh;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(fresh.message, sizeof fresh.message, format, arguments);
    va_end(arguments);
    *error = fresh;
}

void error_format_prefix(Error *error, const char *format, ...)
{
    Error context;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(context.message, sizeof context.message, format, arguments);
    va_end(arguments);
    error_format(error, "%s: %s", context.message, error->message);
}
