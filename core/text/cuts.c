/* The rules for cuts. They hold for every split that vocabulary.c names, but for "default"; a
 * split that is added there needs a line in tests/unit/tokenizer.c, which checks that. */
#include "core/text/cuts.h"

typedef enum { OTHER, LETTER, DIGIT, SYMBOL, APOSTROPHE, SPACE, TAB, NEWLINE } Class;

static Class class_of(int byte)
{
    if ((byte | 0x20) >= 'a' && (byte | 0x20) <= 'z')
        return LETTER;
    if (byte >= '0' && byte <= '9')
        return DIGIT;
    if (byte > ' ' && byte <= '~')
        return byte == '\'' ? APOSTROPHE : SYMBOL;
    if (byte == '\n' || byte == '\r')
        return NEWLINE;
    return byte == ' ' ? SPACE : byte == '\t' ? TAB : OTHER;
}

static bool is_cut(Class before, Class after, Class next)
{
    /* A run of white space leaves its last space to a word or a symbol, but not always to a digit.
     */
    if (after == SPACE && (next == LETTER || next == SYMBOL || next == APOSTROPHE))
        return true;
    if (after == OTHER || after == before)
        return false;
    /* Some patterns join "'s" to its word, and most join newlines or a word to a symbol. */
    if (before == LETTER)
        return after != APOSTROPHE;
    if (before == SYMBOL || before == APOSTROPHE)
        return after == SPACE || after == TAB || after == DIGIT;
    return before == DIGIT;
}

enum { CLASS_MASK = (1 << CUT_CLASS_BITS) - 1 };

void cuts_make_rules(CutRules *rules)
{
    for (size_t byte = 0; byte < COUNT_OF(rules->classes); byte++)
        rules->classes[byte] = (uint8_t)class_of((int)byte);
    for (size_t three = 0; three < COUNT_OF(rules->is_cut); three++)
        rules->is_cut[three] = is_cut(three >> 2 * CUT_CLASS_BITS,
                                      three >> CUT_CLASS_BITS & CLASS_MASK, three & CLASS_MASK);
}

/* No branch here depends on the text, as the lengths of words cannot be predicted. */
size_t cuts_find(const CutRules *rules, const char *text, size_t length, size_t start,
                 uint32_t cuts[CUTS_AT_ONCE])
{
    if (start + 1 >= length)
        return 0;
    const uint8_t *bytes = (const uint8_t *)text;
    size_t recent =
        rules->classes[bytes[start - 1]] << CUT_CLASS_BITS | rules->classes[bytes[start]];
    size_t end = MIN(start + CUTS_AT_ONCE, length - 1);
    size_t count = 0;
#pragma GCC unroll 4
    for (size_t at = start; at < end; at++) {
        recent = (recent << CUT_CLASS_BITS) + rules->classes[bytes[at + 1]];
        cuts[count] = (uint32_t)at;
        count += rules->is_cut[recent % COUNT_OF(rules->is_cut)];
    }
    return count;
}
