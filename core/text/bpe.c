/* Byte-pair merging: join the adjacent pair of lowest rank, the leftmost on a tie, until none
 * can be joined. A pair is looked up by walking on from its left half's place in the trie. */
#include "core/text/bpe.h"

#include "core/text/utf8.h"

enum { FIRST_WINDOW = 2048 };
static const uint32_t NO_MERGE = UINT32_MAX;

/* Symbols are indexed by the offset of their first byte. */
struct Symbol {
    uint32_t previous, end;
    uint32_t node;
    uint32_t rank, joined_node; /* of merging with the next symbol */
};

static void heap_push(Merger *merger, uint64_t entry)
{
    size_t at = merger->heap_count++;
    for (; at > 0 && merger->heap[(at - 1) / 2] > entry; at = (at - 1) / 2)
        merger->heap[at] = merger->heap[(at - 1) / 2];
    merger->heap[at] = entry;
}

static uint64_t heap_pop(Merger *merger)
{
    uint64_t *heap = merger->heap;
    uint64_t lowest = heap[0];
    uint64_t last = heap[--merger->heap_count];
    size_t at = 0;
    for (size_t child = 1; child < merger->heap_count; child = 2 * at + 1) {
        child += heap[child + 1] < heap[child];
        if (last <= heap[child])
            break;
        heap[at] = heap[child];
        at = child;
    }
    heap[at] = last;
    return lowest;
}

/* Queues the merge of the symbol at `start` with the next, if there is one. */
static void consider_pair(Merger *merger, const char *text, uint32_t length, uint32_t start)
{
    const Tokenizer *tokenizer = merger->tokenizer;
    Symbol *left = &merger->symbols[start];
    left->rank = NO_MERGE;
    if (left->end == length)
        return;
    left->joined_node = trie_walk(&tokenizer->words, left->node, text + left->end,
                                  merger->symbols[left->end].end - left->end);
    int32_t id = trie_value(&tokenizer->words, left->joined_node);
    for (uint32_t way = id < 0 ? 0 : tokenizer->tokens[id].merge; way;) {
        const Merge *merge = &tokenizer->merges[way];
        if (merge->left_length == 0 || merge->left_length == left->end - start) {
            left->rank = merge->rank;
            heap_push(merger, (uint64_t)merge->rank << 32 | start);
            return;
        }
        way = merge->next;
    }
}

/* One symbol for each byte, or in SentencePiece for each character. */
static void make_symbols(Merger *merger, const char *text, uint32_t length)
{
    if (length > merger->capacity) {
        merger->symbols = array_reserve(merger->symbols, &merger->capacity, length, sizeof(Symbol));
        /* Every pair is queued, and each merge takes one entry out and puts two in. */
        merger->heap = memory_resize(merger->heap, 2 * merger->capacity, sizeof *merger->heap);
    }
    for (uint32_t start = 0, previous = 0; start < length;) {
        int32_t code = 0;
        size_t size = merger->tokenizer->rules.byte_level
                          ? 1
                          : utf8_decode(text + start, length - start, &code);
        merger->symbols[start] =
            (Symbol){.previous = previous,
                     .end = start + (uint32_t)size,
                     .node = trie_walk(&merger->tokenizer->words, TRIE_ROOT, text + start, size)};
        previous = start;
        start += (uint32_t)size;
    }
}

static void merge_symbols(Merger *merger, const char *text, uint32_t length)
{
    make_symbols(merger, text, length);
    Symbol *symbols = merger->symbols;
    for (uint32_t start = 0; start < length; start = symbols[start].end)
        consider_pair(merger, text, length, start);
    while (merger->heap_count > 0) {
        uint64_t entry = heap_pop(merger);
        uint32_t start = (uint32_t)entry;
        Symbol *left = &symbols[start];
        if (left->rank != entry >> 32)
            continue; /* one of the two has merged since */
        symbols[left->end].rank = NO_MERGE;
        left->end = symbols[left->end].end;
        left->node = left->joined_node;
        if (left->end < length)
            symbols[left->end].previous = start;
        consider_pair(merger, text, length, start);
        if (start > 0)
            consider_pair(merger, text, length, left->previous);
    }
}

static void emit(Merger *merger, int32_t id)
{
    bool unknown = id < 0;
    bool fused = unknown && merger->after_unknown && merger->tokenizer->rules.fuse_unknown;
    merger->after_unknown = unknown;
    if (unknown)
        id = merger->tokenizer->unknown;
    if (id >= 0 && !fused)
        tokens_append(merger->tokens, id);
}

static void emit_symbol(Merger *merger, const char *text, uint32_t start)
{
    const Tokenizer *tokenizer = merger->tokenizer;
    const Symbol *symbol = &merger->symbols[start];
    int32_t id = trie_value(&tokenizer->words, symbol->node);
    bool in_bytes = id < 0;
    for (uint32_t at = start; in_bytes && at < symbol->end; at++)
        in_bytes = tokenizer->byte_tokens[(uint8_t)text[at]] >= 0;
    for (uint32_t at = start; in_bytes && at < symbol->end; at++)
        emit(merger, tokenizer->byte_tokens[(uint8_t)text[at]]);
    if (!in_bytes)
        emit(merger, id);
}

/* Merges a window at a time, which keeps the time linear. A row of tokens is the true result
 * exactly when each adjacent two would come out of merging just their own bytes. So each window
 * starts on a token well inside the one before, and must find that same token; else false. */
static bool merge_in_windows(Merger *merger, const char *text, size_t length, size_t window)
{
    uint32_t shared = 0;
    while (length > 0) {
        uint32_t size = (uint32_t)MIN(length, window);
        merge_symbols(merger, text, size);
        if (shared && merger->symbols[0].end != shared)
            return false;
        uint32_t settled = size == length ? size : size - size / 8;
        uint32_t start = 0;
        for (; start < size && merger->symbols[start].end <= settled;
             start = merger->symbols[start].end)
            emit_symbol(merger, text, start);
        if (start == 0)
            return false;
        shared = start < size ? merger->symbols[start].end - start : 0;
        text += start;
        length -= start;
    }
    return true;
}

static void encode_part(Merger *merger, const char *text, size_t length)
{
    const Tokenizer *tokenizer = merger->tokenizer;
    int32_t id = trie_find(&tokenizer->words, text, length);
    if (id >= 0 && atomic_load_explicit(&tokenizer->stays_whole[id], memory_order_relaxed)) {
        emit(merger, id);
        return;
    }
    size_t first = merger->tokens->count;
    bool after_unknown = merger->after_unknown;
    for (size_t window = FIRST_WINDOW; !merge_in_windows(merger, text, length, window);
         window *= 4) {
        merger->tokens->count = first;
        merger->after_unknown = after_unknown;
    }
    if (merger->tokens->count == first + 1 && merger->tokens->ids[first] == id)
        atomic_store_explicit(&tokenizer->stays_whole[id], true, memory_order_relaxed);
}

/* With no unknown token, Hugging Face drops a byte that has no token before it merges. */
static const char *drop_missing_bytes(Merger *merger, const char *word, size_t *length)
{
    const int32_t *byte_tokens = merger->tokenizer->byte_tokens;
    size_t at = 0;
    while (at < *length && byte_tokens[(uint8_t)word[at]] >= 0)
        at++;
    if (at == *length)
        return word;
    buffer_truncate(&merger->spelled, 0);
    for (at = 0; at < *length; at++) {
        if (byte_tokens[(uint8_t)word[at]] >= 0)
            buffer_append_byte(&merger->spelled, word[at]);
    }
    *length = merger->spelled.length;
    return merger->spelled.data;
}

/* No token spans these two bytes, so the two sides merge on their own. */
static bool is_seam(const Tokenizer *tokenizer, uint8_t before, uint8_t after)
{
    bool inside_character = !tokenizer->rules.byte_level && (after & 0xc0) == 0x80;
    return !inside_character && !(tokenizer->neighbours[before][after / 64] >> after % 64 & 1);
}

void bpe_encode(Merger *merger, const char *word, size_t length)
{
    const Tokenizer *tokenizer = merger->tokenizer;
    int32_t id = tokenizer->rules.ignore_merges ? trie_find(&tokenizer->words, word, length) : -1;
    merger->after_unknown = false;
    if (id >= 0) {
        emit(merger, id);
        return;
    }
    if (tokenizer->rules.byte_level && tokenizer->unknown < 0)
        word = drop_missing_bytes(merger, word, &length);
    for (size_t start = 0, end = 1; end <= length; end++) {
        if (end == length || is_seam(tokenizer, (uint8_t)word[end - 1], (uint8_t)word[end])) {
            encode_part(merger, word + start, end - start);
            start = end;
        }
    }
}

void bpe_free(Merger *merger)
{
    free(merger->symbols);
    free(merger->heap);
    buffer_free(&merger->spelled);
}
