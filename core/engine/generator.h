/* Generating one token after another. A pass may check guesses too, but each token is sampled
 * from the logits that plain decoding would give it, so speculation changes only the speed. */
#pragma once

#include "core/engine/decoder.h"
#include "core/engine/sampler.h"
#include "core/engine/speculation.h"

/* Members are for reading. */
typedef struct {
    Decoder *decoder;
    Sampler *sampler;
    Speculator speculator; /* it goes on learning from one reply to the next */
    int32_t *tokens;       /* the prompt, then what has been generated */
    int count;

    int32_t pass[DECODER_OUTPUTS]; /* the last pass: a token, then guesses */
    int rows;                      /* of its logits that can still be right */
    int row;                       /* the next to sample from */

    bool speculate;
    int guessed; /* this and the rest are since generator_start */
    int accepted;
    int passes;
    double pass_seconds;
} Generator;

/* The decoder must outlive it. generator_free takes a zeroed one too. */
void generator_create(Generator *generator, Decoder *decoder);
void generator_free(Generator *generator);

void generator_start(Generator *generator, Sampling sampling, bool speculate);

/* Sets the text to continue, which is shorter than the context; in mid-reply too. */
RunResult generator_prompt(Generator *generator, const int32_t *tokens, int count,
                           const Progress *progress, Error *error);

static inline bool generator_is_full(const Generator *generator)
{
    return generator->count >= generator->decoder->cache.context;
}

/* Adds a token to a generator that is not full. `wanted` is the most tokens that the caller will
 * still take, this one included. */
RunResult generator_next(Generator *generator, int wanted, int32_t *token, Error *error);

/* Takes unused guesses out of the cache. */
void generator_finish(Generator *generator);

/* The speed so far, over that of plain decoding. */
double generator_gain(const Generator *generator);
