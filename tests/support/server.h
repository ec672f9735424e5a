/* An HTTP server on the loopback interface, in threads of the test's own process. */
#pragma once

#include "core/base/buffer.h"

/* One request and its connection, which closes when the handler returns. */
typedef struct {
    const char *method;
    const char *target; /* path and query */
    const char *body;
    Buffer head;
    int socket;
} Exchange;

/* Runs on a thread of its own for each request, so it must not use Criterion's assertions. */
typedef void Handler(Exchange *exchange, void *context);

/* Serves until the test ends. Returns the address, "http://127.0.0.1:PORT". */
const char *server_start(Handler *handler, void *context);

/* An address on the loopback interface that refuses connections until the test ends. */
const char *server_refusing(void);

/* The heads and bodies of all the requests so far, to any server; valid until the next call. */
const char *server_log(void);

/* How often `text` occurs in that log. */
int server_count(const char *text);

/* The value of a request header, or NULL. */
const char *exchange_header(const Exchange *exchange, const char *name);

/* A whole response. `headers` is empty or whole lines, each ending in "\r\n". */
void exchange_reply(Exchange *exchange, int status, const char *headers, const void *body,
                    size_t length);

/* Raw bytes, for streams and broken responses. */
void exchange_write(Exchange *exchange, const void *bytes, size_t length);
void exchange_print(Exchange *exchange, const char *format, ...) PRINTF_LIKE(2);

/* Says nothing until the client hangs up. */
void exchange_stall(Exchange *exchange);

/* The reply of an OpenAI-compatible server: begin, any number of deltas, finish. `field` is
 * "content" or "reasoning_content"; `reason` is "stop" or "length". With a `reply_tokens` of 0
 * no usage is sent. */
void completion_begin(Exchange *exchange);
void completion_delta(Exchange *exchange, const char *field, const char *text);
void completion_finish(Exchange *exchange, const char *reason, int prompt_tokens, int reply_tokens);
