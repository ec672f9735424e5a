/* Small allocations, which cannot fail, and the arithmetic that goes with sizes.
 *
 * Running out of memory here aborts. Anything whose size a file or a user chooses is checked
 * against a limit first, or comes from a device's alloc, which can fail. Release with free(). */
#pragma once

#include "core/base/error.h"

#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/param.h> /* MIN and MAX */

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define NEVER_NULL __attribute__((returns_nonnull))

void *memory_zeroed(size_t count, size_t size) NEVER_NULL;
void *memory_resize(void *block, size_t count, size_t size) NEVER_NULL;
char *string_copy(const char *text) NEVER_NULL;
char *string_format(const char *format, ...) PRINTF_LIKE(1) NEVER_NULL;

/* Makes room for `needed` items in a growing array and returns its new address. */
void *array_reserve(void *items, size_t *capacity, size_t needed, size_t size) NEVER_NULL;

typedef struct {
    size_t count;
    size_t bytes;
} Allocations;

/* What the calling thread has allocated so far: here, as tensor storage, and wherever else
 * memory_count is called, as a device's alloc does. */
Allocations memory_allocations(void);
void memory_count(size_t bytes);

/* Bytes that this process could still take: free memory, within its cgroup and its limits. */
size_t memory_available(void);

/* The same, for a need of which `mapped` bytes are files that are mapped already: they take
 * memory once they are read, but no more of the process's limits. */
size_t memory_available_with(size_t mapped);

/* What the process's control groups leave it, by the /proc and /sys under `root`. */
size_t memory_cgroup_room(const char *root);

static inline size_t divide_up(size_t value, size_t step)
{
    return (value + step - 1) / step;
}

static inline size_t round_up(size_t value, size_t step)
{
    return divide_up(value, step) * step;
}
