/* The tokenizer's tables, and the merging of one word. Private to core/text. */
#pragma once

#include "core/text/tokenizer.h"
#include "core/text/trie.h"
#include "core/text/vocabulary.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>
#include <stdatomic.h>

typedef struct {
    uint32_t offset; /* of its bytes */
    uint16_t length;
    uint8_t kind;
    bool strips_left : 1, strips_right : 1, is_end : 1;
    uint32_t merge; /* the first way to make it; 0 for none */
} Token;

static inline bool token_is_control(const Token *token)
{
    return token->kind == TOKEN_CONTROL || token->kind == TOKEN_UNKNOWN;
}

/* One way to make a token out of two. */
typedef struct {
    uint32_t rank;        /* the lowest goes first */
    uint32_t left_length; /* 0 for any split, as with SentencePiece's scores */
    uint32_t next;
} Merge;

struct Tokenizer {
    EncodingRules rules;
    int32_t size, bos, eos, unknown;
    Token *tokens;
    char *bytes; /* what the tokens decode to: no byte map, and spaces for U+2581 */
    Merge *merges;
    Trie words;                  /* normal tokens */
    Trie added;                  /* control and added tokens */
    int32_t byte_tokens[256];    /* for a byte that no merge took; -1 where missing */
    uint64_t neighbours[256][4]; /* a bit for each byte that follows this one in some token */
    /* Set once merging a token's own bytes has been seen to give that token. Any thread may set
     * one, as all would agree. */
    atomic_bool *stays_whole;
    pcre2_code *patterns[VOCABULARY_MAX_PATTERNS];
    size_t pattern_count;
};

typedef struct Symbol Symbol;

/* Room for merging, reused from word to word. Start from {tokenizer, tokens}. */
typedef struct {
    const Tokenizer *tokenizer;
    Tokens *tokens;
    Symbol *symbols;
    uint64_t *heap;
    size_t capacity;
    size_t heap_count;
    bool after_unknown;
    Buffer spelled;
} Merger;

/* Appends the tokens of one piece that the patterns left. */
void bpe_encode(Merger *merger, const char *word, size_t length);
void bpe_free(Merger *merger);
