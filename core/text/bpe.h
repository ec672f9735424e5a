/* The tokenizer's tables, and the merging of one word. Private to core/text. */
#pragma once

#include "core/text/cuts.h"
#include "core/text/memo.h"
#include "core/text/merges.h"
#include "core/text/tokenizer.h"
#include "core/text/trie.h"
#include "core/text/vocabulary.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

typedef struct {
    uint32_t offset; /* of its bytes */
    uint16_t length;
    uint8_t kind;
    bool strips_left : 1, strips_right : 1, is_end : 1;
} Token;

static inline bool token_is_control(const Token *token)
{
    return token->kind == TOKEN_CONTROL || token->kind == TOKEN_UNKNOWN;
}

struct Tokenizer {
    EncodingRules rules;
    int32_t size, bos, eos, unknown;
    Token *tokens;
    char *bytes; /* what the tokens decode to: no byte map, and spaces for U+2581 */
    Merges merges;
    Trie words;               /* normal tokens */
    Trie added;               /* control and added tokens */
    int32_t byte_tokens[256]; /* for a byte that no merge took; -1 where missing */
    bool seams[256][256];     /* true where no token has the second byte right after the first */
    pcre2_code *patterns[VOCABULARY_MAX_PATTERNS];
    size_t pattern_count;
    bool has_cuts; /* the patterns are among those that the rules hold for */
    CutRules cut_rules;
};

typedef struct Symbol Symbol;

/* Room for merging, reused from word to word. Start from {tokenizer, tokens, memo}. */
typedef struct {
    const Tokenizer *tokenizer;
    Tokens *tokens;
    Memo memo;
    Symbol *symbols;
    uint64_t *tree;
    size_t capacity;
    size_t leaves;
    bool after_unknown;
    Buffer spelled;
} Merger;

/* Makes the buffer's text fit for bpe_encode, which reads a little past the end. */
const char *bpe_pad(Buffer *text);

/* Appends the tokens of one piece that the patterns left. */
void bpe_encode(Merger *merger, const char *word, size_t length);
void bpe_free(Merger *merger);
