/* The memo's hash table, which grows to a limit and then starts again. */
#include "core/text/memo.h"

#include "core/text/vocabulary.h"

enum { FEWEST_SLOTS = 64, MOST_SLOTS = 1 << 16, GROWTH = 4 };

/* Most texts have few tokens, and keeping those in the entry saves a second miss of the cache. */
enum { INLINE_IDS = 3, ID_BITS = 20, COUNT_SHIFT = INLINE_IDS * ID_BITS, MANY = INLINE_IDS + 1 };

_Static_assert(VOCABULARY_MAX_TOKENS <= 1 << ID_BITS, "an id must fit in its bits");

struct MemoEntry {
    uint64_t key;
    /* A count above that many ids, or MANY above the count and the index of the first among the
     * encoding's tokens. 0 in an empty slot. */
    uint64_t value;
};

enum { INDEX_BITS = 32, MOST_TOKENS = 1 << ID_BITS };

Memo memo_create(void)
{
    Memo memo = {.slot_count = FEWEST_SLOTS};
    memo.slots = memory_zeroed(memo.slot_count, sizeof *memo.slots);
    memo.seed = fingerprint_seed(memo.slots);
    return memo;
}

void memo_free(Memo *memo)
{
    free(memo->slots);
    *memo = (Memo){0};
}

/* The slot with this key, or else the empty one where it would go. */
static MemoEntry *find_slot(const Memo *memo, uint64_t key)
{
    for (size_t slot = key;; slot++) {
        MemoEntry *entry = &memo->slots[slot & (memo->slot_count - 1)];
        if (entry->key == key || entry->value == 0)
            return entry;
    }
}

static void reserve(Tokens *tokens, size_t more)
{
    if (tokens->count + more > tokens->capacity)
        tokens->ids = array_reserve(tokens->ids, &tokens->capacity, tokens->count + more,
                                    sizeof *tokens->ids);
}

static void append_again(Tokens *tokens, uint64_t value)
{
    size_t count = (value >> INDEX_BITS) % MOST_TOKENS;
    reserve(tokens, count);
    memcpy(tokens->ids + tokens->count, tokens->ids + (uint32_t)value, count * sizeof *tokens->ids);
    tokens->count += count;
}

void memo_make_keys(const Memo *memo, MemoKind kind, const char *text, const uint32_t *bounds,
                    size_t count, uint64_t *keys)
{
    const Memo table = *memo; /* a copy, which no write of a key can change, stays in registers */
    for (size_t index = 0; index < count; index++) {
        size_t length = bounds[index + 1] - bounds[index];
        keys[index] = fingerprint(&table.seed, text + bounds[index], length, kind);
        __builtin_prefetch(&table.slots[keys[index] & (table.slot_count - 1)]);
    }
}

size_t memo_recall(const Memo *memo, const uint64_t *keys, size_t count, Tokens *tokens)
{
    for (size_t known = 0; known < count; known++) {
        uint64_t value = find_slot(memo, keys[known])->value;
        if (value == 0)
            return known;
        if (value >> COUNT_SHIFT == MANY) {
            append_again(tokens, value);
            continue;
        }
        /* Writing too many costs less than a loop whose end cannot be predicted. */
        reserve(tokens, INLINE_IDS);
        int32_t *ids = tokens->ids + tokens->count;
#pragma GCC unroll 3
        for (int index = 0; index < INLINE_IDS; index++)
            ids[index] = (int32_t)((value >> index * ID_BITS) % (1 << ID_BITS));
        tokens->count += value >> COUNT_SHIFT;
    }
    return count;
}

static void make_room(Memo *memo)
{
    if (memo->slot_count == MOST_SLOTS) {
        memset(memo->slots, 0, memo->slot_count * sizeof *memo->slots);
        memo->used = 0;
        return;
    }
    Memo old = *memo;
    memo->slot_count *= GROWTH;
    memo->slots = memory_zeroed(memo->slot_count, sizeof *memo->slots);
    for (const MemoEntry *entry = old.slots; entry < old.slots + old.slot_count; entry++) {
        if (entry->value)
            *find_slot(memo, entry->key) = *entry;
    }
    free(old.slots);
}

void memo_store(Memo *memo, uint64_t key, const Tokens *tokens, size_t first)
{
    uint64_t count = tokens->count - first;
    if (count >= MOST_TOKENS)
        return;
    uint64_t value = count > INLINE_IDS ? count << INDEX_BITS | first : 0;
    for (size_t index = 0; count <= INLINE_IDS && index < count; index++)
        value |= (uint64_t)tokens->ids[first + index] << index * ID_BITS;
    if (memo->used == memo->slot_count / 2)
        make_room(memo);
    *find_slot(memo, key) = (MemoEntry){key, MIN(count, MANY) << COUNT_SHIFT | value};
    memo->used++;
}
