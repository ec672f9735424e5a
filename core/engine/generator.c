/* The decoding loop, turned inside out so that its caller takes a token at a time. */
#include "core/engine/generator.h"

#include "core/base/clock.h"

#include <string.h>

void generator_create(Generator *generator, Decoder *decoder)
{
    *generator = (Generator){.decoder = decoder,
                             .sampler = sampler_create(decoder->vocabulary),
                             .speculator = speculator_start(),
                             .tokens = memory_zeroed(decoder->cache.context, sizeof(int32_t))};
}

void generator_free(Generator *generator)
{
    sampler_free(generator->sampler);
    free(generator->tokens);
    *generator = (Generator){0};
}

void generator_start(Generator *generator, Sampling sampling, bool speculate)
{
    sampler_start(generator->sampler, sampling);
    generator->speculate = speculate;
    generator->guessed = 0;
    generator->accepted = 0;
    generator->passes = 0;
    generator->pass_seconds = 0;
}

void generator_finish(Generator *generator)
{
    cache_truncate(&generator->decoder->cache,
                   cache_common(&generator->decoder->cache, generator->tokens, generator->count));
}

RunResult generator_prompt(Generator *generator, const int32_t *tokens, int count,
                           const Progress *progress, Error *error)
{
    memcpy(generator->tokens, tokens, count * sizeof *tokens);
    generator->count = count;
    generator->rows = 1;
    generator->row = 0;
    return decoder_prefill(generator->decoder, tokens, count, progress, error);
}

static RunResult run_pass(Generator *generator, Match match, int wanted, Error *error)
{
    Decoder *decoder = generator->decoder;
    int room = MIN(wanted, decoder->cache.context - generator->count);
    int limit = MIN(room, decoder->max_outputs) - 1;
    generator->pass[0] = generator->tokens[generator->count - 1];
    int guesses = speculator_guess(&generator->speculator, generator->tokens, generator->count,
                                   match, limit, generator->pass + 1);
    cache_truncate(&decoder->cache, generator->count - 1);

    double start = clock_seconds();
    RunResult result = decoder_step(decoder, generator->pass, 1 + guesses, 1 + guesses, error);
    if (result != RUN_DONE)
        return result;
    double seconds = clock_seconds() - start;
    speculator_learn_pass(&generator->speculator, guesses, seconds);
    generator->rows = 1 + guesses;
    generator->row = 0;
    generator->guessed += guesses;
    generator->passes++;
    generator->pass_seconds += seconds;
    return RUN_DONE;
}

RunResult generator_next(Generator *generator, int wanted, int32_t *token, Error *error)
{
    Decoder *decoder = generator->decoder;
    Match match = {0};
    if (generator->speculate)
        match = match_find(generator->tokens, generator->count);
    if (generator->row == generator->rows) {
        RunResult result = run_pass(generator, match, wanted, error);
        if (result != RUN_DONE)
            return result;
    }

    double start = clock_seconds();
    float *logits = decoder->logits + (size_t)generator->row++ * decoder->vocabulary;
    *token = sampler_pick(generator->sampler, logits, generator->tokens, generator->count, error);
    trace_add(decoder->trace, 0, "sample", start, clock_seconds());
    if (*token < 0)
        return RUN_FAILED;

    if (match.length)
        speculator_learn_match(&generator->speculator, match,
                               generator->tokens[match.next] == *token);
    if (generator->row < generator->rows && generator->pass[generator->row] == *token)
        generator->accepted++;
    else
        generator->rows = generator->row;
    generator->tokens[generator->count++] = *token;
    return RUN_DONE;
}

double generator_gain(const Generator *generator)
{
    if (!generator->accepted)
        return 1;
    double plain = generator->speculator.plain_seconds.value;
    return MAX(1, (generator->passes + generator->accepted) * plain / generator->pass_seconds);
}
