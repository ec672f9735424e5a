/* What the worker's files share: a request, the state that requests run on, and their handlers. */
#pragma once

#include "core/chat/worker/queue.h"
#include "core/engine/generator.h"
#include "core/engine/window.h"

#include <stdatomic.h>

typedef enum { REQUEST_LOAD, REQUEST_REPLY, REQUEST_COMPLETE, REQUEST_PREFILL } RequestKind;

/* It owns all that it points to, except the worker. */
typedef struct Request Request;
struct Request {
    Request *next;
    Worker *worker;
    RequestId id;
    RequestKind kind;
    double made; /* by clock_seconds */
    Settings settings;
    PromptMessage *messages; /* REQUEST_COMPLETE has one, its text */
    size_t message_count;
    bool unfinished; /* the last message is a draft, or a reply to continue */
    bool timings;
    char *trace_path;

    Event outcome; /* the last event: a handler fills in `ended`, `too_long` and `stats` */
    Error error;
};

/* What is in use. Only the worker's thread touches it. */
typedef struct {
    bool loaded;
    Settings settings; /* that it was loaded with */
    ModelFacts facts;
    Model *model; /* NULL when remote */
    Generator generator;
    int turns_left_out; /* by the last reply */
    bool drafted;       /* the cache's run ends in a draft, which begins at `draft_start` */
    int draft_start;
} Session;

struct Worker {
    WorkerSetup setup;
    pthread_t thread;
    EventQueue events;
    Session session;

    pthread_mutex_t lock; /* guards the next three */
    pthread_cond_t wake;
    Request *first;
    Request *last;
    bool stopping;

    atomic_int latest;        /* these three are request ids */
    atomic_int cancelled;     /* it and all before it */
    atomic_int ends_thinking; /* likewise */
    atomic_bool watches_layers;

    bool timings; /* these two belong to the thread that makes requests */
    char *trace_path;
};

static inline void request_emit(const Request *request, Event event)
{
    event.request = request->id;
    event_queue_push(&request->worker->events, event);
}

/* Takes a Request, in the form that devices and the remote client call. */
static inline bool request_cancelled(void *context)
{
    const Request *request = context;
    return request->worker->cancelled >= request->id;
}

/* Sends EVENT_PROGRESS, and returns whether to go on. */
static inline bool request_progress(Request *request, Phase phase, const char *what, uint64_t done,
                                    uint64_t total)
{
    request_emit(request,
                 (Event){.kind = EVENT_PROGRESS, .text = what, .progress = {phase, done, total}});
    return !request_cancelled(request);
}

/* Each returns false, with request->error, when it fails or is cancelled. */
bool session_load(Session *session, Request *request);
bool session_reply(Session *session, Request *request);
bool session_reply_remotely(Session *session, Request *request);
bool session_prefill(Session *session, Request *request);
void session_close(Session *session);

PromptOptions request_prompt_options(const Request *request);

/* The view of the request's conversation, with room for `generated` tokens after it. */
bool session_window(const Session *session, Request *request, int generated, Window *window);

/* Frees the blocks of an earlier draft that `tokens` does not keep, so that drafts never crowd
 * real chats out of the cache. */
void session_drop_draft(Session *session, const Tokens *tokens);

/* How `length` cached tokens that start with the prompt divide up. */
CacheUse session_cache_use(const Session *session, const Prompt *prompt, int length);
