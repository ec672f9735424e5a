/* A folder of a test's own, and running commands in it. Failures end the test. */
#pragma once

#include "core/base/buffer.h"

/* The folder, made on first use and removed when the test's process ends. HOME and the XDG
 * variables then point into it, so that no test touches the user's files, and
 * HF_HUB_OFFLINE is set, so that none downloads by accident. */
const char *scratch_folder(void);

/* Paths and outputs stay valid until the test ends. */
const char *scratch_path(const char *name);
const char *scratch_write(const char *name, const void *bytes, size_t length);
const char *scratch_write_text(const char *name, const char *text);

typedef struct {
    int status; /* 128 + the signal when one ended it */
    const char *output;
    size_t output_length;
    const char *errors;
} Outcome;

/* Runs a NULL-ended argument list, with no shell. `input` may be NULL for none. */
Outcome run_program(const char *input, const char *const *arguments);

/* The program under test: $TELLM, else build/tellm. */
const char *tellm_program(void);

#define run_tellm(input, ...)                                                                      \
    run_program(input, (const char *const[]){tellm_program(), __VA_ARGS__, NULL})

/* The same under caps on address space and CPU time, so a busy machine cannot fail it. Going over
 * ends the program by a signal. With a sanitizer, only time is capped, at ten times as much. */
Outcome run_capped(int mebibytes, int seconds, const char *input, const char *const *arguments);

#define run_tellm_capped(mebibytes, seconds, input, ...)                                           \
    run_capped(mebibytes, seconds, input, (const char *const[]){tellm_program(), __VA_ARGS__, NULL})

/* For pipes and redirections. In the script "$0" is the program under test, and the arguments
 * after it, of which there is at least one, are "$1" and so on. */
#define run_shell(script, ...)                                                                     \
    run_program(NULL, (const char *const[]){"sh", "-c", script, tellm_program(), __VA_ARGS__, NULL})

void assert_holds(const char *text, const char *part);

/* The command ended with `status` and one line on standard error, which holds `cause`. */
void assert_fails(Outcome outcome, int status, const char *cause);
