/* Small allocations, and how much memory is left. */
#include "core/base/memory.h"

#include "core/base/file.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

static _Thread_local Allocations allocations;

Allocations memory_allocations(void)
{
    return allocations;
}

void memory_count(size_t bytes)
{
    allocations.count++;
    allocations.bytes += bytes;
}

static void *checked(void *block, size_t bytes)
{
    memory_count(bytes);
    if (!block) {
        fputs("tellm: out of memory\n", stderr);
        abort();
    }
    return block;
}

void *memory_zeroed(size_t count, size_t size)
{
    return checked(calloc(MAX(count, 1), MAX(size, 1)), count * size);
}

void *memory_resize(void *block, size_t count, size_t size)
{
    return checked(reallocarray(block, MAX(count, 1), MAX(size, 1)), count * size);
}

char *string_copy(const char *text)
{
    return checked(strdup(text), strlen(text) + 1);
}

char *string_format(const char *format, ...)
{
    char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return checked(length < 0 ? NULL : text, (size_t)length + 1);
}

void *array_reserve(void *items, size_t *capacity, size_t needed, size_t size)
{
    if (items && needed <= *capacity)
        return items;
    *capacity = MAX(MAX(needed, 8), *capacity * 2);
    return memory_resize(items, *capacity, size);
}

size_t memory_available(void)
{
    size_t available = SIZE_MAX;
    long long number = 0;
    if (file_read_number("/proc/meminfo", "MemAvailable:", &number))
        available = (size_t)number * 1024;
    if (file_read_number("/sys/fs/cgroup/memory.max", "", &number)) {
        /* Cached file pages count as used there, but the kernel gives them back. */
        long long used = 0;
        file_read_number("/sys/fs/cgroup/memory.stat", "anon ", &used);
        available = MIN(available, (size_t)MAX(number - used, 0));
    }
    struct rlimit limit;
    if (getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY &&
        file_read_number("/proc/self/statm", "", &number)) {
        size_t mapped = (size_t)number * (size_t)sysconf(_SC_PAGESIZE);
        available = MIN(available, limit.rlim_cur > mapped ? limit.rlim_cur - mapped : 0);
    }
    return available;
}
