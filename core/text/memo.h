/* The tokens of the texts met so far in one encoding, since most words come again.
 * Private to core/text. */
#pragma once

#include "core/text/fingerprint.h"
#include "core/text/tokenizer.h"

/* The same bytes may give other tokens before they are split than after. */
typedef enum { MEMO_UNSPLIT, MEMO_PART } MemoKind;

typedef struct MemoEntry MemoEntry;

typedef struct {
    MemoEntry *slots; /* a hash table, at most half full */
    size_t slot_count;
    size_t used;
    FingerprintSeed seed;
} Memo;

Memo memo_create(void);
void memo_free(Memo *memo);

/* Makes the keys of `count` texts, of which text n runs from bounds[n] to bounds[n + 1] and is read
 * as by fingerprint(). Their entries are fetched from memory meanwhile. */
void memo_make_keys(const Memo *memo, MemoKind kind, const char *text, const uint32_t *bounds,
                    size_t count, uint64_t *keys);

/* Appends the tokens of each key in turn, up to the first unknown one. Returns how many were known.
 */
size_t memo_recall(const Memo *memo, const uint64_t *keys, size_t count, Tokens *tokens);

/* Notes that the tokens from `first` on, which must stay as they are, are those of the key. */
void memo_store(Memo *memo, uint64_t key, const Tokens *tokens, size_t first);
