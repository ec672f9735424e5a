/* How a failure travels: a function returns false or NULL and fills the caller's Error. */
#pragma once

#include <stdbool.h>

#define PRINTF_LIKE(format_index)                                                                  \
    __attribute__((format(printf, (format_index), (format_index) + 1)))

/* One line that names the cause and what to do. It may quote untrusted text, so whoever shows
 * it filters it first. */
typedef struct {
    char message[1024];
} Error;

void error_format(Error *error, const char *format, ...) PRINTF_LIKE(2);

/* Puts "CONTEXT: " before the message that is already there. */
void error_format_prefix(Error *error, const char *format, ...) PRINTF_LIKE(2);

static inline bool error_failure(void)
{
    return false;
}

/* Both yield false, for `return error_set(...)`. They are macros so that the compiler and the
 * static analyser see that value. */
#define error_set(...) (error_format(__VA_ARGS__), error_failure())
#define error_prefix(...) (error_format_prefix(__VA_ARGS__), error_failure())
