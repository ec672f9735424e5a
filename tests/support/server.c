/* An HTTP server on the loopback interface, in threads of the test's own process. */
#include "tests/support/server.h"

#include "tests/support/scratch.h"

#include <arpa/inet.h>
#include <criterion/criterion.h>
#include <jansson.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

typedef struct {
    Handler *handler;
    void *context;
    int socket;
    char address[32];
} Server;

static Server servers[8];
static size_t servers_used;
static pthread_mutex_t log_lock = PTHREAD_MUTEX_INITIALIZER;
static Buffer request_log;

static bool receive(int socket, Buffer *buffer, size_t most)
{
    char chunk[4096];
    ssize_t length = recv(socket, chunk, MIN(most, sizeof chunk), 0);
    if (length > 0)
        buffer_append(buffer, chunk, (size_t)length);
    return length > 0;
}

/* Leaves the head as NUL-ended strings: the method, the target, the version and each header. */
static bool read_request(Exchange *exchange, Buffer *body)
{
    Buffer *head = &exchange->head;
    const char *end = NULL;
    while (!(end = strstr(buffer_text(head), "\r\n\r\n")))
        if (!receive(exchange->socket, head, SIZE_MAX))
            return false;
    size_t head_length = (size_t)(end - head->data) + 4;
    buffer_append(body, head->data + head_length, head->length - head_length);
    buffer_truncate(head, head_length);
    const char *declared = strcasestr(head->data, "\r\nContent-Length:");
    size_t length = declared ? strtoull(strchr(declared, ':') + 1, NULL, 10) : 0;
    while (body->length < length)
        if (!receive(exchange->socket, body, length - body->length))
            return false;

    pthread_mutex_lock(&log_lock);
    buffer_format(&request_log, "%s%s\n", head->data, body->data);
    pthread_mutex_unlock(&log_lock);

    for (size_t i = 0; i < head->length; i++)
        if (head->data[i] == '\r' || head->data[i] == '\n')
            head->data[i] = '\0';
    char *rest = head->data;
    exchange->method = strsep(&rest, " ");
    exchange->target = strsep(&rest, " ");
    exchange->body = body->data;
    return exchange->target != NULL;
}

static void *serve_connection(void *argument)
{
    Server *connection = argument;
    Exchange exchange = {.socket = connection->socket};
    Buffer body = {0};
    if (read_request(&exchange, &body))
        connection->handler(&exchange, connection->context);
    close(exchange.socket);
    buffer_free(&exchange.head);
    buffer_free(&body);
    free(connection);
    return NULL;
}

static void start_thread(void *(*function)(void *), Server *argument)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, function, argument) != 0)
        abort();
    pthread_detach(thread);
}

static void *accept_connections(void *argument)
{
    const Server *server = argument;
    for (int client; (client = accept4(server->socket, NULL, NULL, SOCK_CLOEXEC)) >= 0;) {
        Server *connection = memory_zeroed(1, sizeof *connection);
        *connection = (Server){server->handler, server->context, client, ""};
        start_thread(serve_connection, connection);
    }
    return NULL;
}

static Server *bind_free_port(void)
{
    scratch_folder(); /* for its environment, which keeps proxies out of the way */
    cr_assert_lt(servers_used, COUNT_OF(servers));
    Server *server = &servers[servers_used++];
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    server->socket = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    cr_assert_eq(bind(server->socket, (struct sockaddr *)&address, size), 0);
    cr_assert_eq(getsockname(server->socket, (struct sockaddr *)&address, &size), 0);
    snprintf(server->address, sizeof server->address, "http://127.0.0.1:%d",
             ntohs(address.sin_port));
    return server;
}

const char *server_start(Handler *handler, void *context)
{
    Server *server = bind_free_port();
    server->handler = handler;
    server->context = context;
    cr_assert_eq(listen(server->socket, 16), 0);
    start_thread(accept_connections, server);
    return server->address;
}

const char *server_refusing(void)
{
    return bind_free_port()->address;
}

const char *server_log(void)
{
    static Buffer copy;
    buffer_truncate(&copy, 0);
    pthread_mutex_lock(&log_lock);
    buffer_append_text(&copy, buffer_text(&request_log));
    pthread_mutex_unlock(&log_lock);
    return buffer_text(&copy);
}

int server_count(const char *text)
{
    int count = 0;
    for (const char *found = server_log(); (found = strstr(found, text)); found++)
        count++;
    return count;
}

const char *exchange_header(const Exchange *exchange, const char *name)
{
    const char *end = exchange->head.data + exchange->head.length;
    size_t length = strlen(name);
    for (const char *line = exchange->head.data; line < end; line += strlen(line) + 1)
        if (strncasecmp(line, name, length) == 0 && line[length] == ':')
            return line + length + 1 + strspn(line + length + 1, " ");
    return NULL;
}

void exchange_write(Exchange *exchange, const void *bytes, size_t length)
{
    for (size_t done = 0; done < length;) {
        ssize_t sent =
            send(exchange->socket, (const char *)bytes + done, length - done, MSG_NOSIGNAL);
        if (sent <= 0)
            return;
        done += (size_t)sent;
    }
}

void exchange_print(Exchange *exchange, const char *format, ...)
{
    char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (length < 0)
        abort();
    exchange_write(exchange, text, (size_t)length);
    free(text);
}

void exchange_reply(Exchange *exchange, int status, const char *headers, const void *body,
                    size_t length)
{
    exchange_print(exchange, "HTTP/1.1 %d -\r\nConnection: close\r\nContent-Length: %zu\r\n%s\r\n",
                   status, length, headers);
    if (strcmp(exchange->method, "HEAD") != 0)
        exchange_write(exchange, body, length);
}

void exchange_stall(Exchange *exchange)
{
    char byte = 0;
    while (recv(exchange->socket, &byte, 1, 0) > 0)
        continue;
}

static void send_event(Exchange *exchange, json_t *event)
{
    char *text = json_dumps(event, JSON_COMPACT);
    exchange_print(exchange, "data: %s\n\n", text);
    free(text);
    json_decref(event);
}

void completion_begin(Exchange *exchange)
{
    exchange_print(exchange, "HTTP/1.1 200 OK\r\nConnection: close\r\n"
                             "Content-Type: text/event-stream\r\n\r\n");
}

void completion_delta(Exchange *exchange, const char *field, const char *text)
{
    send_event(exchange,
               json_pack("{s:[{s:{s:s},s:n}]}", "choices", "delta", field, text, "finish_reason"));
}

void completion_finish(Exchange *exchange, const char *reason, int prompt_tokens, int reply_tokens)
{
    send_event(exchange,
               json_pack("{s:[{s:{},s:s}]}", "choices", "delta", "finish_reason", reason));
    if (reply_tokens > 0)
        send_event(exchange, json_pack("{s:[],s:{s:i,s:i}}", "choices", "usage", "prompt_tokens",
                                       prompt_tokens, "completion_tokens", reply_tokens));
    exchange_print(exchange, "data: [DONE]\n\n");
}
