/* Small allocations, and how much memory is left. */
#include "core/base/memory.h"

#include "core/base/file.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>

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

typedef struct {
    const char *marker; /* what precedes the group's path in /proc/self/cgroup */
    const char *mount;
    const char *limit;
    const char *used; /* not cached file pages, which the kernel gives back */
} CgroupVersion;

/* A group is held to the limits of all those above it. */
static size_t room_in_groups(const char *root, const CgroupVersion *version, const char *group)
{
    size_t room = SIZE_MAX;
    for (int length = (int)strcspn(group, "\n"); length >= 0; length--) {
        if (!strchr("/\n", group[length]))
            continue;
        char *limits =
            string_format("%s%s%.*s/%s", root, version->mount, length, group, version->limit);
        char *uses = string_format("%s%s%.*s/memory.stat", root, version->mount, length, group);
        long long limit = 0;
        long long used = 0;
        if (file_read_number(limits, "", &limit)) {
            file_read_number(uses, version->used, &used);
            room = MIN(room, (size_t)MAX(limit - used, 0));
        }
        free(limits);
        free(uses);
    }
    return room;
}

size_t memory_cgroup_room(const char *root)
{
    static const CgroupVersion versions[] = {
        {"0::", "/sys/fs/cgroup", "memory.max", "anon "},
        {":memory:", "/sys/fs/cgroup/memory", "memory.limit_in_bytes", "total_rss "}};
    char *path = string_format("%s/proc/self/cgroup", root);
    Buffer groups = {0};
    Error ignored;
    file_read(path, 1 << 20, &groups, &ignored);
    size_t room = SIZE_MAX;
    for (size_t i = 0; i < COUNT_OF(versions); i++) {
        const char *line = strstr(buffer_text(&groups), versions[i].marker);
        const char *group = line ? line + strlen(versions[i].marker) : "";
        size_t left = room_in_groups(root, &versions[i], group);
        room = MIN(room, left);
    }
    buffer_free(&groups);
    free(path);
    return room;
}

/* `label` is the line of /proc/self/status that says how much of the limit is in use. */
static size_t room_under_limit(int resource, const char *label, size_t extra)
{
    struct rlimit limit;
    long long kibibytes = 0;
    if (getrlimit(resource, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY ||
        !file_read_number("/proc/self/status", label, &kibibytes))
        return SIZE_MAX;
    return limit.rlim_cur - MIN(limit.rlim_cur, (size_t)kibibytes * 1024) + extra;
}

size_t memory_available_with(size_t mapped)
{
    long long kibibytes = 0;
    bool known = file_read_number("/proc/meminfo", "MemAvailable:", &kibibytes);
    size_t rooms[] = {memory_cgroup_room(""), room_under_limit(RLIMIT_AS, "VmSize:", mapped),
                      room_under_limit(RLIMIT_DATA, "VmData:", mapped)};
    size_t available = known ? (size_t)kibibytes * 1024 : SIZE_MAX;
    for (size_t i = 0; i < COUNT_OF(rooms); i++)
        available = MIN(available, rooms[i]);
    return available;
}

size_t memory_available(void)
{
    return memory_available_with(0);
}
