/* The KV cache's bookkeeping. In place of keys and values, each position holds a hash of the
 * tokens up to it, so a block that is wrongly shared or overwritten shows. */
#include "core/engine/cache.h"

#include "core/base/memory.h"
#include "core/base/random.h"
#include "tests/support/mock_gpu.h"
#include "tests/support/scratch.h"

#include <criterion/criterion.h>
#include <string.h>

enum { CONTEXT = 10 * CACHE_BLOCK, BLOCK_BYTES = CACHE_BLOCK * sizeof(uint64_t) };

typedef struct {
    int32_t tokens[CONTEXT];
    int count;
} Chat;

static Cache cache;
static Error error;

static void create(CacheLayout layout, int spare_blocks)
{
    CacheSource source = {&mock_gpu_device, NULL, BLOCK_BYTES};
    cr_assert(cache_create(&cache, layout, CONTEXT, spare_blocks, (CacheSource[]){source, source},
                           2, &error));
}

static void finish(void)
{
    cache_free(&cache);
    cr_assert_eq(mock_gpu.used, 0);
}

static uint64_t *slot(int part, int position)
{
    return (uint64_t *)cache.tables[part][position / CACHE_BLOCK] + position % CACHE_BLOCK;
}

/* Makes the chat current, checks all that was reused, and returns how many tokens were not. */
static int visit(const Chat *chat)
{
    int cached = cache_seek(&cache, chat->tokens, chat->count);
    cr_assert(cache_reserve(&cache, chat->count - cached, &error), "%s", error.message);
    uint64_t hash = 0;
    int wrong = 0;
    for (int position = 0; position < chat->count; position++) {
        hash = random_next(&(Random){hash + chat->tokens[position]});
        for (int part = 0; part < 2; part++) {
            wrong += position < cached && *slot(part, position) != hash + part;
            *slot(part, position) = hash + part;
        }
    }
    cr_assert_eq(wrong, 0);
    cache_append(&cache, chat->tokens + cached, chat->count - cached);
    cr_assert_eq(cache_common(&cache, chat->tokens, chat->count), chat->count);
    cr_assert_eq(cache_held_bytes(&cache), mock_gpu.used);
    return chat->count - cached;
}

static Chat extended(Chat chat, int count, int32_t token)
{
    while (count--)
        chat.tokens[chat.count++] = token;
    return chat;
}

static int blocks_held(void)
{
    return (int)(mock_gpu.used / BLOCK_BYTES / 2);
}

Test(kv_cache, contiguous_memory_is_taken_at_once_and_paged_as_the_chat_grows)
{
    create(CACHE_CONTIGUOUS, 10);
    cr_assert_eq(blocks_held(), 10);
    finish();
    create(CACHE_PAGED, 10);
    for (Chat chat = {0}; chat.count < CONTEXT;) {
        cr_assert_eq(blocks_held(), cache_blocks_for(chat.count));
        chat = extended(chat, 1, chat.count);
        cr_assert_eq(visit(&chat), 1);
    }
    cr_assert_not(cache_reserve(&cache, 1, &error));
    assert_holds(error.message, "321 tokens do not fit in a context of 320");
    finish();
}

Test(kv_cache, chats_share_the_full_blocks_of_a_common_start)
{
    create(CACHE_PAGED, 10);
    Chat system = extended((Chat){0}, 3 * CACHE_BLOCK + 5, 1);
    Chat first = extended(system, 40, 2);
    Chat second = extended(system, 40, 3);
    visit(&first);
    cr_assert_eq(visit(&second), 5 + 40);
    cr_assert_eq(blocks_held(), 3 + 2 + 2);
    /* Forgetting one chat leaves the blocks that the other refers to. */
    cache_truncate(&cache, 0);
    cr_assert_eq(visit(&first), 0);
    cr_assert_eq(visit(&second), 5 + 40);
    cr_assert_eq(blocks_held(), 3 + 2 + 2);
    finish();
}

Test(kv_cache, the_chat_used_longest_ago_is_evicted_from_its_end)
{
    create(CACHE_PAGED, 0);
    Chat chats[4];
    for (int i = 0; i < 4; i++)
        chats[i] = extended((Chat){0}, 3 * CACHE_BLOCK, i);
    const int order[] = {0, 1, 2, 0, 3};
    for (size_t i = 0; i < COUNT_OF(order); i++)
        visit(&chats[order[i]]);
    cr_assert_eq(blocks_held(), 10);
    cr_assert_eq(visit(&chats[0]), 0);
    cr_assert_eq(visit(&chats[2]), 0);
    cr_assert_eq(visit(&chats[1]), 2 * CACHE_BLOCK);
    finish();
}

Test(kv_cache, without_memory_it_evicts_and_then_fails_with_the_chat_intact)
{
    mock_gpu.capacity = (2 * 3 + 1) * BLOCK_BYTES;
    create(CACHE_PAGED, 10);
    Chat old = extended((Chat){0}, 2 * CACHE_BLOCK, 1);
    Chat chat = extended((Chat){0}, 3 * CACHE_BLOCK, 2);
    visit(&old);
    visit(&chat);
    cr_assert_not(cache_reserve(&cache, 1, &error));
    assert_holds(error.message, "cannot grow past 96 tokens: the card is out of memory");
    cr_assert_eq(visit(&chat), 0);
    finish();
}

/* Few distinct tokens, so that chats often agree by chance. */
static void grow(Chat *chat, Random *random)
{
    int count = random_below(random, MIN(70, CONTEXT - chat->count) + 1);
    while (count--)
        chat->tokens[chat->count++] = random_below(random, 8) == 0;
}

static void wander(CacheLayout layout, int spare_blocks, uint64_t seed)
{
    enum { CHATS = 4, ROUNDS = 150 };
    bool roomy = spare_blocks >= 3 * ROUNDS;
    create(layout, spare_blocks);
    Random random = {seed};
    Chat chats[CHATS] = {0};
    for (int round = 0; round < ROUNDS; round++) {
        Chat *chat = &chats[random_below(&random, CHATS)];
        int action = random_below(&random, 6);
        if (action == 0)
            *chat = chats[random_below(&random, CHATS)];
        if (action <= 1 || chat->count == CONTEXT)
            chat->count = random_below(&random, chat->count + 1);
        int known = chat->count;
        if (action != 2)
            grow(chat, &random);
        int again = visit(chat) - (chat->count - known);
        cr_assert(!roomy || again <= CACHE_BLOCK, "seed %d: %d tokens again", (int)seed, again);
        cr_assert_leq(blocks_held(), 10 + spare_blocks);

        /* A cancelled step, or guesses that were wrong. */
        Chat guessed = extended(*chat, MIN(7, CONTEXT - chat->count), 9);
        if (action == 3)
            cr_assert(cache_reserve(&cache, CONTEXT - chat->count > 40 ? 40 : 0, &error));
        if (action == 4) {
            visit(&guessed);
            cache_truncate(&cache, chat->count);
        }
    }
    finish();
}

Test(kv_cache, random_use_never_reuses_wrong_contents_and_recomputes_at_most_a_block)
{
    for (uint64_t seed = 0; seed < 25; seed++) {
        wander(CACHE_PAGED, 1000, seed);
        wander(CACHE_PAGED, (int)seed % 12, seed);
        wander(CACHE_CONTIGUOUS, 0, seed);
    }
}
