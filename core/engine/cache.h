/* The KV cache: which block of device memory holds which tokens.
 *
 * One run of tokens is current. In the paged layout, blocks that earlier runs filled stay in a
 * tree, shared by every run that starts the same way, until their memory is wanted again. */
#pragma once

#include "core/device.h"

/* A model is one part, or two when it is split between devices. */
enum { MAX_PARTS = 2 };

typedef enum { CACHE_PAGED, CACHE_CONTIGUOUS } CacheLayout;

/* Where one part's share of each block comes from. */
typedef struct {
    const Device *device;
    Processor *processor;
    size_t block_bytes;
} CacheSource;

typedef struct Block Block;

/* Members are for reading. */
typedef struct {
    int32_t *tokens; /* the current run */
    int length;
    int context;              /* the most that `length` can be */
    void **tables[MAX_PARTS]; /* for Step.blocks */

    CacheLayout layout;
    CacheSource sources[MAX_PARTS];
    int source_count;
    void *slabs[MAX_PARTS]; /* the memory of the contiguous layout */
    Block **path;           /* the blocks of the current run, and those reserved after it */
    int path_length;
    Block **blocks; /* all of them, each after its parent */
    int block_count;
    int block_limit;
    uint64_t clock;
} Cache;

static inline int cache_blocks_for(int positions)
{
    return (positions + CACHE_BLOCK - 1) / CACHE_BLOCK;
}

/* A paged cache may hold `spare_blocks` more than one full context needs. The processors must
 * outlive it. cache_free takes a zeroed or failed one too. */
bool cache_create(Cache *cache, CacheLayout layout, int context, int spare_blocks,
                  const CacheSource *sources, int source_count, Error *error);
void cache_free(Cache *cache);

/* Makes the longest cached prefix of `tokens` the current run, and returns its length. */
int cache_seek(Cache *cache, const int32_t *tokens, int count);

/* Shortens the current run and forgets the rest, unless other runs share it. A shared block
 * cannot be cut, so `length` is then rounded down to the block's start. */
void cache_truncate(Cache *cache, int length);

/* Fills the tables for `count` more positions. On failure the current run is as it was. */
bool cache_reserve(Cache *cache, int count, Error *error);

/* Records that reserved positions have been computed. */
void cache_append(Cache *cache, const int32_t *tokens, int count);

/* How many tokens the current run and `tokens` have in common at their start. */
int cache_common(const Cache *cache, const int32_t *tokens, int count);

size_t cache_token_bytes(const Cache *cache);
size_t cache_held_bytes(const Cache *cache); /* all that it has allocated */
