/* What parsing and rendering run on: an arena, the limits, and the way out on failure. */
#pragma once

#include "core/text/jinja/jinja.h"

#include <setjmp.h>
#include <stdnoreturn.h>

typedef struct Chunk Chunk;

/* Everything is allocated here and freed at once, so a failure can simply jump out. */
typedef struct {
    Chunk *chunks;
    char *next;
    size_t room;
    size_t bytes_left;
    size_t steps_left;
    int depth;
    int line;
    jmp_buf escape;
    Error *error;
} Machine;

Machine *machine_create(Error *error) NEVER_NULL;
void machine_free(Machine *machine);

/* Calls `work`. False, with the error filled, if it fails. */
bool machine_run(Machine *machine, void (*work)(Machine *machine, void *context), void *context);

/* The first puts the line's number before the message. */
noreturn void machine_fail(Machine *machine, const char *format, ...) PRINTF_LIKE(2);
noreturn void machine_raise(Machine *machine, const char *message, size_t length);

void *machine_allocate(Machine *machine, size_t count, size_t size) NEVER_NULL; /* zeroed */
void machine_spend(Machine *machine, size_t steps);

/* Around anything that recurses. */
void machine_enter(Machine *machine);
void machine_leave(Machine *machine);
