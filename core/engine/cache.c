/* The tree of KV cache blocks, and the path through it that is the current run. */
#include "core/engine/cache.h"

#include "core/base/memory.h"

#include <string.h>

struct Block {
    Block *parent;
    int depth;      /* it holds positions from depth * CACHE_BLOCK */
    int length;     /* 0 in a block that is free for reuse */
    int references; /* its children, and one for being on the path */
    int matched;    /* scratch for cache_seek */
    uint64_t left_path;
    void *memory[MAX_PARTS];
    int32_t tokens[CACHE_BLOCK];
};

static void release_memory(Cache *cache, void *const *memory, int blocks)
{
    for (int i = 0; i < cache->source_count; i++) {
        const CacheSource *source = &cache->sources[i];
        if (memory[i])
            source->device->release(source->processor, memory[i], source->block_bytes * blocks);
    }
}

static bool allocate_memory(Cache *cache, void **memory, int blocks, Error *error)
{
    void *taken[MAX_PARTS] = {0};
    for (int i = 0; i < cache->source_count; i++) {
        const CacheSource *source = &cache->sources[i];
        taken[i] = source->device->alloc(source->processor, source->block_bytes * blocks, error);
        if (!taken[i]) {
            release_memory(cache, taken, blocks);
            return false;
        }
    }
    memcpy(memory, taken, sizeof taken);
    return true;
}

bool cache_create(Cache *cache, CacheLayout layout, int context, int spare_blocks,
                  const CacheSource *sources, int source_count, Error *error)
{
    int blocks = cache_blocks_for(context);
    *cache = (Cache){.layout = layout, .context = context, .source_count = source_count};
    cache->block_limit = blocks + spare_blocks;
    cache->tokens = memory_zeroed(context, sizeof *cache->tokens);
    cache->path = memory_zeroed(blocks, sizeof(Block *));
    cache->blocks = memory_zeroed(cache->block_limit, sizeof(Block *));
    for (int i = 0; i < source_count; i++) {
        cache->sources[i] = sources[i];
        cache->tables[i] = memory_zeroed(blocks, sizeof(void *));
    }
    return layout == CACHE_PAGED || allocate_memory(cache, cache->slabs, blocks, error);
}

void cache_free(Cache *cache)
{
    for (int i = 0; i < cache->block_count; i++) {
        if (cache->layout == CACHE_PAGED)
            release_memory(cache, cache->blocks[i]->memory, 1);
        free(cache->blocks[i]);
    }
    release_memory(cache, cache->slabs, cache_blocks_for(cache->context));
    for (int i = 0; i < cache->source_count; i++)
        free(cache->tables[i]);
    free(cache->tokens);
    free(cache->path);
    free(cache->blocks);
    *cache = (Cache){0};
}

static void forget(Block *block)
{
    if (block->parent)
        block->parent->references--;
    block->parent = NULL;
    block->length = 0;
    block->left_path = 0;
}

static void enter_path(Cache *cache, Block *block)
{
    block->references++;
    cache->path[block->depth] = block;
    for (int i = 0; i < cache->source_count; i++)
        cache->tables[i][block->depth] = block->memory[i];
}

static void shorten_path(Cache *cache, int blocks, bool keep)
{
    while (cache->path_length > blocks) {
        Block *block = cache->path[--cache->path_length];
        block->left_path = ++cache->clock;
        if (--block->references == 0 && !keep)
            forget(block);
    }
}

void cache_truncate(Cache *cache, int length)
{
    length = MIN(length, cache->length);
    shorten_path(cache, cache_blocks_for(length), false);
    int partial = length % CACHE_BLOCK;
    if (partial) {
        Block *last = cache->path[cache->path_length - 1];
        if (last->references == 1) {
            last->length = partial;
        } else {
            shorten_path(cache, cache->path_length - 1, true);
            length -= partial;
        }
    }
    cache->length = length;
}

static int common_length(const int32_t *left, const int32_t *right, int count)
{
    int length = 0;
    while (length < count && left[length] == right[length])
        length++;
    return length;
}

int cache_common(const Cache *cache, const int32_t *tokens, int count)
{
    return common_length(cache->tokens, tokens, MIN(count, cache->length));
}

/* The block in which the longest usable prefix ends. Twins may hold the same tokens, so every
 * block is tried. Part of a block is usable only if nothing follows it, as the rest is rewritten.
 */
static Block *find_prefix(const Cache *cache, const int32_t *tokens, int count, int *length)
{
    Block *best = NULL;
    *length = 0;
    for (int i = 0; i < cache->block_count; i++) {
        Block *block = cache->blocks[i];
        int start = block->depth * CACHE_BLOCK;
        block->matched = 0;
        if (start >= count || (block->parent && block->parent->matched < CACHE_BLOCK))
            continue;
        block->matched =
            common_length(block->tokens, tokens + start, MIN(block->length, count - start));
        bool usable = block->matched == CACHE_BLOCK || (block->matched && !block->references);
        if (usable && start + block->matched > *length) {
            best = block;
            *length = start + block->matched;
        }
    }
    return best;
}

int cache_seek(Cache *cache, const int32_t *tokens, int count)
{
    if (cache->layout == CACHE_CONTIGUOUS) {
        cache_truncate(cache, cache_common(cache, tokens, count));
        return cache->length;
    }
    cache_truncate(cache, cache->length); /* drops what a cancelled step had reserved */
    shorten_path(cache, 0, true);
    Block *last = find_prefix(cache, tokens, count, &cache->length);
    if (!last)
        return 0;
    last->length = last->matched;
    cache->path_length = last->depth + 1;
    for (Block *block = last; block; block = block->parent)
        enter_path(cache, block);
    memmove(cache->tokens, tokens, cache->length * sizeof *tokens);
    return cache->length;
}

/* The index of the unreferenced block that left the path longest ago, else -1. */
static int least_recent(const Cache *cache)
{
    int oldest = -1;
    for (int i = 0; i < cache->block_count; i++) {
        const Block *block = cache->blocks[i];
        if (!block->references &&
            (oldest < 0 || block->left_path < cache->blocks[oldest]->left_path))
            oldest = i;
    }
    return oldest;
}

static Block *new_block(Cache *cache, Error *error)
{
    Block *block = memory_zeroed(1, sizeof *block);
    if (cache->layout == CACHE_PAGED && !allocate_memory(cache, block->memory, 1, error)) {
        free(block);
        return NULL;
    }
    cache->blocks[cache->block_count++] = block;
    return block;
}

/* A free block, else new memory, else the least recently used. It ends up last in `blocks`. */
static Block *take_block(Cache *cache, Error *error)
{
    int oldest = least_recent(cache);
    if (oldest < 0)
        return new_block(cache, error);
    Block *block = cache->blocks[oldest];
    if (block->length && cache->block_count < cache->block_limit) {
        Block *fresh = new_block(cache, error);
        if (fresh)
            return fresh;
    }
    forget(block);
    int later = cache->block_count - 1 - oldest;
    memmove(&cache->blocks[oldest], &cache->blocks[oldest + 1], later * sizeof(Block *));
    cache->blocks[cache->block_count - 1] = block;
    return block;
}

bool cache_reserve(Cache *cache, int count, Error *error)
{
    if (count > cache->context - cache->length)
        return error_set(error, "%d tokens do not fit in a context of %d; raise --max-ctx",
                         cache->length + count, cache->context);
    while (cache->path_length < cache_blocks_for(cache->length + count)) {
        Block *block = take_block(cache, error);
        if (!block)
            return error_prefix(error, "the KV cache cannot grow past %d tokens",
                                cache->path_length * CACHE_BLOCK);
        block->depth = cache->path_length++;
        if (block->depth) {
            block->parent = cache->path[block->depth - 1];
            block->parent->references++;
        }
        for (int i = 0; cache->layout == CACHE_CONTIGUOUS && i < cache->source_count; i++)
            block->memory[i] =
                (char *)cache->slabs[i] + cache->sources[i].block_bytes * block->depth;
        enter_path(cache, block);
    }
    return true;
}

void cache_append(Cache *cache, const int32_t *tokens, int count)
{
    for (int i = 0; i < count; i++) {
        Block *block = cache->path[cache->length / CACHE_BLOCK];
        block->tokens[block->length++] = tokens[i];
        cache->tokens[cache->length++] = tokens[i];
    }
}

size_t cache_token_bytes(const Cache *cache)
{
    size_t bytes = 0;
    for (int i = 0; i < cache->source_count; i++)
        bytes += cache->sources[i].block_bytes / CACHE_BLOCK;
    return bytes;
}

size_t cache_held_bytes(const Cache *cache)
{
    int blocks =
        cache->layout == CACHE_PAGED ? cache->block_count : cache_blocks_for(cache->context);
    return cache_token_bytes(cache) * CACHE_BLOCK * blocks;
}
