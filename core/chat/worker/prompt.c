/* From a request's messages to tokens, and computing them ahead while the user types. */
#include "core/chat/worker/request.h"

#include <string.h>

/* A draft is computed in small steps, because a later request waits for the one in hand. */
enum { DRAFT_STEP = 64 };

PromptOptions request_prompt_options(const Request *request)
{
    const char *think = request->settings.think;
    Thinking thinking = !strcmp(think, "on")    ? THINKING_ON
                        : !strcmp(think, "off") ? THINKING_OFF
                                                : THINKING_DEFAULT;
    return (PromptOptions){thinking, request->unfinished};
}

bool session_window(const Session *session, Request *request, int generated, Window *window)
{
    WindowRequest wanted = {.format = session->model->format,
                            .messages = request->messages,
                            .count = request->message_count,
                            .options = request_prompt_options(request),
                            .context = session->facts.context,
                            .generated = generated,
                            .left_out_last = session->turns_left_out};
    return window_fit(&wanted, window, &request->error);
}

void session_drop_draft(Session *session, const Tokens *tokens)
{
    Cache *cache = &session->model->decoder->cache;
    int common = cache_common(cache, tokens->ids, (int)tokens->count);
    if (session->drafted)
        cache_truncate(cache, MAX(common, session->draft_start));
    session->drafted = false;
}

CacheUse session_cache_use(const Session *session, const Prompt *prompt, int length)
{
    const Cache *cache = &session->model->decoder->cache;
    CacheUse use = {.capacity = cache->context,
                    .used_bytes = (int64_t)cache_token_bytes(cache) * length,
                    .held_bytes = (int64_t)cache_held_bytes(cache)};
    use.system = MIN((int)prompt->system_tokens, length);
    use.history = MIN((int)prompt->history_tokens, length - use.system);
    use.turn = length - use.system - use.history;
    return use;
}

static bool is_superseded(const Request *request)
{
    return request->worker->latest != request->id;
}

static void send_cache_use(const Session *session, Request *request, const Prompt *prompt)
{
    int cached = cache_common(&session->model->decoder->cache, prompt->tokens.ids,
                              (int)prompt->tokens.count);
    request->outcome.stats.cache = session_cache_use(session, prompt, cached);
    request_emit(request, (Event){.kind = EVENT_STATS, .stats = request->outcome.stats});
}

static bool compute_ahead(Session *session, Request *request, const Prompt *prompt)
{
    Decoder *decoder = session->model->decoder;
    Cache *cache = &decoder->cache;
    /* The last token may yet merge with what is typed next. */
    int settled = (int)prompt->tokens.count - 1;
    if (settled < 1 || settled >= cache->context)
        return true;
    session_drop_draft(session, &prompt->tokens);
    cache_seek(cache, prompt->tokens.ids, settled);
    session->drafted = true;
    session->draft_start = (int)(prompt->system_tokens + prompt->history_tokens);

    decoder->cancel_context = request;
    decoder->measure = false;
    while (cache->length < settled) {
        int count = MIN(settled - cache->length, MIN(DRAFT_STEP, decoder->batch));
        const int32_t *tokens = prompt->tokens.ids + cache->length;
        send_cache_use(session, request, prompt);
        if (is_superseded(request) ||
            decoder_step(decoder, tokens, count, 0, &request->error) != RUN_DONE)
            return false;
    }
    return true;
}

bool session_prefill(Session *session, Request *request)
{
    Window window;
    if (is_superseded(request) || !session_window(session, request, 0, &window))
        return false;
    const Prompt *prompt = &window.prompt;
    bool ok = !request->settings.prefill_ahead || compute_ahead(session, request, prompt);
    send_cache_use(session, request, prompt);
    prompt_free(&window.prompt);
    return ok;
}
