/* The arena, the limits and the failures of a template. */
#include "core/text/jinja/machine.h"

#include <stdalign.h>
#include <stdarg.h>
#include <stdio.h>

enum { CHUNK_BYTES = 64 << 10 };

struct Chunk {
    Chunk *older;
    alignas(max_align_t) char bytes[];
};

Machine *machine_create(Error *error)
{
    Machine *machine = memory_zeroed(1, sizeof *machine);
    machine->bytes_left = JINJA_BASE_BYTES;
    machine->steps_left = JINJA_BASE_STEPS;
    machine->error = error;
    machine->line = 1;
    return machine;
}

void machine_free(Machine *machine)
{
    while (machine->chunks) {
        Chunk *chunk = machine->chunks;
        machine->chunks = chunk->older;
        free(chunk);
    }
    free(machine);
}

bool machine_run(Machine *machine, void (*work)(Machine *machine, void *context), void *context)
{
    if (setjmp(machine->escape))
        return false;
    work(machine, context);
    return true;
}

void machine_fail(Machine *machine, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(machine->error->message, sizeof machine->error->message, format, arguments);
    va_end(arguments);
    error_format_prefix(machine->error, "line %d", machine->line);
    longjmp(machine->escape, 1);
}

void machine_raise(Machine *machine, const char *message, size_t length)
{
    error_format(machine->error, "%.*s", (int)MIN(length, sizeof(Error)), message);
    longjmp(machine->escape, 1);
}

void *machine_allocate(Machine *machine, size_t count, size_t size)
{
    if (count > machine->bytes_left / size)
        machine_fail(machine, "the template passes its limit on memory and output");
    size_t bytes = round_up(MAX(count * size, 1), alignof(max_align_t));
    machine->bytes_left -= MIN(bytes, machine->bytes_left);
    if (bytes > machine->room) {
        Chunk *chunk = memory_zeroed(1, sizeof *chunk + MAX(bytes, CHUNK_BYTES));
        chunk->older = machine->chunks;
        machine->chunks = chunk;
        if (bytes > CHUNK_BYTES)
            return chunk->bytes;
        machine->next = chunk->bytes;
        machine->room = CHUNK_BYTES;
    }
    machine->next += bytes;
    machine->room -= bytes;
    return machine->next - bytes;
}

void machine_spend(Machine *machine, size_t steps)
{
    if (steps > machine->steps_left)
        machine_fail(machine, "the template passes its limit on steps");
    machine->steps_left -= steps;
}

void machine_enter(Machine *machine)
{
    machine_spend(machine, 1);
    if (++machine->depth > JINJA_MAX_DEPTH)
        machine_fail(machine, "the template passes its limit of %d on depth", JINJA_MAX_DEPTH);
}

void machine_leave(Machine *machine)
{
    machine->depth--;
}
