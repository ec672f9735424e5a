/* A reply from the local model: fit the prompt, compute it, and stream tokens to the end. */
#include "core/chat/worker/watch.h"

#include "core/base/clock.h"
#include "core/engine/stream.h"

#include <limits.h>
#include <string.h>
#include <sys/random.h>

typedef struct {
    Session *session;
    Request *request;
    ReplyStats *stats;
    Generator *generator;
    const Tokenizer *tokenizer;
    Window window; /* the generator's tokens are its prompt, then the reply */
    TextStream stream;
    Watch watch;
    int decoded; /* tokens that decode_seconds has paid for */
} Reply;

static void emit_text(void *request, const char *text, size_t length, bool reasoning)
{
    request_emit(
        request,
        (Event){.kind = EVENT_TEXT, .text = text, .length = length, .reasoning = reasoning});
}

static void update_stats(Reply *reply, int cached)
{
    ReplyStats *stats = reply->stats;
    stats->guessed = reply->generator->guessed;
    stats->accepted = reply->generator->accepted;
    stats->speculation_gain = generator_gain(reply->generator);
    stats->cache = session_cache_use(reply->session, &reply->window.prompt, cached);
    if (stats->decode_seconds > 0)
        stats->tokens_per_second = reply->decoded / stats->decode_seconds;
}

static void send_stats(Reply *reply)
{
    update_stats(reply, reply->generator->count);
    request_emit(reply->request, (Event){.kind = EVENT_STATS, .stats = *reply->stats});
}

static void send_view(Reply *reply, const Window *window)
{
    reply->session->turns_left_out = window->turns_left_out;
    request_emit(
        reply->request,
        (Event){.kind = EVENT_VIEW, .view = {window->messages_left_out, window->turns_left_out}});
}

static bool refuse_length(Reply *reply)
{
    const Request *request = reply->request;
    const ModelFacts *facts = &reply->session->facts;
    const char *what = request->kind == REQUEST_COMPLETE ? "the prompt"
                       : request->unfinished             ? "the reply with its question"
                                                         : "the message with its system prompt";
    reply->request->outcome.too_long = true;
    return error_set(&reply->request->error,
                     "%s takes %zu tokens, and does not fit in the context of %d; shorten it%s",
                     what, reply->window.prompt.tokens.count, facts->context,
                     facts->context < facts->model_context ? ", or raise --max-ctx" : "");
}

static bool make_prompt(Reply *reply)
{
    Request *request = reply->request;
    Prompt *prompt = &reply->window.prompt;
    double start = clock_seconds();
    if (request->kind == REQUEST_COMPLETE) {
        const char *text = request->messages[0].content;
        tokenizer_encode(reply->tokenizer, text, strlen(text), ENCODE_BOS, &prompt->tokens);
    } else if (!session_window(reply->session, request, 0, &reply->window)) {
        return false;
    }
    trace_add(reply->generator->decoder->trace, 0, "tokenize", start, clock_seconds());
    if (!prompt->tokens.count)
        return error_set(&request->error, "the prompt is empty; give the model some text");
    if (prompt->tokens.count >= (size_t)reply->session->facts.context)
        return refuse_length(reply);
    if (prompt->notice)
        request_emit(request, (Event){.kind = EVENT_NOTICE, .text = prompt->notice});
    return true;
}

static bool report_prefill(void *context, const char *what, uint64_t done, uint64_t total)
{
    Reply *reply = context;
    if (!done && !reply->stats->tokens)
        reply->stats->cached_tokens = reply->stats->prompt_tokens - (int)total;
    watch_tick(&reply->watch);
    return request_progress(reply->request, PHASE_PREFILL, what, done, total);
}

static bool prefill(Reply *reply, const Tokens *tokens)
{
    double start = clock_seconds();
    RunResult result = generator_prompt(reply->generator, tokens->ids, (int)tokens->count,
                                        &(Progress){report_prefill, reply}, &reply->request->error);
    reply->stats->prefill_seconds += clock_seconds() - start;
    watch_end_phase(&reply->watch, "prefill");
    return result == RUN_DONE;
}

/* Goes on from `prompt`, the reply so far, and then `extra`. */
static bool resume(Reply *reply, const Prompt *prompt, const Tokens *extra)
{
    Tokens tokens = {0};
    for (size_t i = 0; i < prompt->tokens.count; i++)
        tokens_append(&tokens, prompt->tokens.ids[i]);
    for (int i = (int)reply->window.prompt.tokens.count; i < reply->generator->count; i++)
        tokens_append(&tokens, reply->generator->tokens[i]);
    for (size_t i = 0; i < extra->count; i++)
        tokens_append(&tokens, extra->ids[i]);
    watch_end_phase(&reply->watch, "decode");
    generator_finish(reply->generator);
    bool ok = prefill(reply, &tokens);
    tokens_free(&tokens);
    return ok;
}

/* Moves old turns out of a full context. If there are none, it stays full. */
static bool make_room(Reply *reply)
{
    if (reply->request->kind == REQUEST_COMPLETE)
        return true;
    int generated = reply->generator->count - (int)reply->window.prompt.tokens.count;
    Window window;
    if (!session_window(reply->session, reply->request, generated, &window))
        return false;
    bool ok = true;
    if (window.prompt.tokens.count < reply->window.prompt.tokens.count) {
        send_view(reply, &window);
        ok = resume(reply, &window.prompt, &(Tokens){0});
        Window earlier = reply->window;
        reply->window = window;
        window = earlier;
    }
    prompt_free(&window.prompt);
    return ok;
}

static bool end_thinking(Reply *reply)
{
    static const char closing[] = "\n" THINK_CLOSE "\n\n";
    Tokens tokens = {0};
    tokenizer_encode(reply->tokenizer, closing, strlen(closing), ENCODE_CONTROL, &tokens);
    bool ok = true;
    /* With no room it waits, for the context is about to be full and may then be cleared. */
    if (reply->generator->count + (int)tokens.count < reply->session->facts.context) {
        text_stream_push(&reply->stream, closing, strlen(closing));
        ok = resume(reply, &reply->window.prompt, &tokens);
    }
    tokens_free(&tokens);
    return ok;
}

/* A step far longer than all before it was a suspension, and counts as an average one. */
static void count_decoding(Reply *reply, double seconds)
{
    double mean = reply->decoded ? reply->stats->decode_seconds / reply->decoded : seconds;
    reply->stats->decode_seconds += seconds > 0.5 + 20 * mean ? mean : seconds;
    reply->decoded++;
}

/* Some vocabularies make the think tags control tokens, which have no text of their own. */
static void stream_token(Reply *reply, int32_t token)
{
    size_t length = 0;
    const char *bytes = tokenizer_decode(reply->tokenizer, token, &length);
    if (!length && (token == tokenizer_find_added(reply->tokenizer, THINK_OPEN) ||
                    token == tokenizer_find_added(reply->tokenizer, THINK_CLOSE)))
        bytes = tokenizer_spelling(reply->tokenizer, token, &length);
    reply->stats->tokens++;
    reply->stats->reasoning_tokens += reply->stream.section == SECTION_REASONING;
    text_stream_push(&reply->stream, bytes, length);
}

/* Sets `ended` if the token ends the reply. */
static bool take_token(Reply *reply, int wanted, Ended *ended)
{
    double start = clock_seconds();
    int32_t token = 0;
    if (generator_next(reply->generator, wanted, &token, &reply->request->error) != RUN_DONE)
        return false;
    bool first = !reply->stats->tokens;
    bool is_end = tokenizer_is_end(reply->tokenizer, token);
    if (!is_end)
        stream_token(reply, token);
    if (first)
        reply->stats->first_token_seconds = clock_seconds() - reply->request->made;
    else
        count_decoding(reply, clock_seconds() - start);

    if (is_end || reply->stream.stopped)
        *ended = ENDED_COMPLETE;
    else if (wanted == 1)
        *ended = ENDED_TOKEN_LIMIT;
    else if (reply->generator->row == reply->generator->rows)
        send_stats(reply);
    return true;
}

static bool generate(Reply *reply)
{
    Request *request = reply->request;
    int limit = request->settings.max_tokens ? request->settings.max_tokens : INT_MAX;
    Ended ended = ENDED_NOT_YET;
    send_stats(reply);
    while (ended == ENDED_NOT_YET) {
        watch_tick(&reply->watch);
        bool hurried = reply->stream.section == SECTION_REASONING &&
                       request->worker->ends_thinking >= request->id;
        if (request_cancelled(request) || (hurried && !end_thinking(reply)) ||
            (generator_is_full(reply->generator) && !make_room(reply)))
            return false;
        if (generator_is_full(reply->generator))
            ended = ENDED_CONTEXT_FULL;
        else if (!take_token(reply, limit - reply->stats->tokens, &ended))
            return false;
    }
    request->outcome.ended = ended;
    return true;
}

/* Short enough to type back with --seed. */
static int64_t fresh_seed(void)
{
    uint32_t seed = 0;
    return getrandom(&seed, sizeof seed, 0) == sizeof seed ? seed >> 1 : time(NULL);
}

Sampling worker_sampling(const Settings *settings)
{
    return (Sampling){.temperature = (float)settings->temp,
                      .top_k = settings->top_k,
                      .top_p = (float)settings->top_p,
                      .min_p = (float)settings->min_p,
                      .penalty = (float)settings->rep_penalty,
                      .seed = settings->seed < 0 ? fresh_seed() : settings->seed};
}

static void start_reply(Reply *reply)
{
    Request *request = reply->request;
    const Settings *settings = &request->settings;
    const Prompt *prompt = &reply->window.prompt;
    reply->stats->prompt_tokens = (int)prompt->tokens.count;
    Sampling sampling = worker_sampling(settings);
    reply->stats->seed = (int64_t)sampling.seed;
    generator_start(reply->generator, sampling, settings->speculate);

    bool fresh = request->kind == REQUEST_REPLY && !request->unfinished;
    reply->stream = (TextStream){.section = prompt->in_reasoning ? SECTION_REASONING
                                            : fresh              ? SECTION_OPENING
                                                                 : SECTION_ANSWER,
                                 .skips_blanks = fresh && prompt->in_reasoning,
                                 .drops_space = prompt->drops_space,
                                 .stops = settings->stops,
                                 .stop_count = settings->stop_count,
                                 .emit = emit_text,
                                 .context = request};
    session_drop_draft(reply->session, &prompt->tokens);
    send_view(reply, &reply->window);
}

bool session_reply(Session *session, Request *request)
{
    Decoder *decoder = session->model->decoder;
    Reply reply = {.session = session,
                   .request = request,
                   .stats = &request->outcome.stats,
                   .generator = &session->generator,
                   .tokenizer = session->model->tokenizer,
                   .watch = watch_start(request, decoder)};
    bool ok = make_prompt(&reply);
    if (ok) {
        start_reply(&reply);
        ok = prefill(&reply, &reply.window.prompt.tokens) && generate(&reply);
        text_stream_finish(&reply.stream);
        generator_finish(reply.generator);
        /* The newest token is not in the cache yet, but it has its place. */
        update_stats(&reply, MIN(reply.generator->count, decoder->cache.length + 1));
        watch_end_phase(&reply.watch, "decode");
    }
    watch_finish(&reply.watch);
    prompt_free(&reply.window.prompt);
    return ok;
}
