/* One-shot mode: one reply on standard output, and everything else on standard error. */
#include "ui/cli/cli.h"

#include "core/base/file.h"
#include "core/chat/exchange.h"
#include "core/chat/worker.h"
#include "core/text/utf8.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

/* A signal that comes just before the wait is noticed after this long. */
enum { WAIT_MILLISECONDS = 200 };

typedef struct {
    const Options *options;
    Settings settings;
    Conversation conversation;
    Worker *worker;
    ProgressBar bar;
    Progress progress;
    bool on_terminal;
    bool answer_open;    /* the answer so far does not end in a line break */
    bool reasoning_open; /* nor does the reasoning */
    bool trace_failed;
    char model_name[128];
    Buffer notes;  /* lines and tables that wait for the end of the reply */
    Buffer layers; /* the latest table of --debug */
} OneShot;

/* The prompt, then whatever is piped in. */
static bool read_prompt(const Options *options, Buffer *prompt, Error *error)
{
    Buffer piped = {0};
    buffer_append_text(prompt, options->prompt ? options->prompt : "");
    bool read = utf8_clean_text(prompt, "--prompt", error);
    if (read && !isatty(STDIN_FILENO))
        read =
            file_read_descriptor(STDIN_FILENO, "standard input", PROMPT_MAX_BYTES, &piped, error) &&
            utf8_clean_text(&piped, "standard input", error);
    if (!options->raw && prompt->length && piped.length)
        buffer_append_text(prompt, "\n\n");
    buffer_append(prompt, buffer_text(&piped), piped.length);
    buffer_free(&piped);
    return read;
}

static void close_reasoning(OneShot *shot)
{
    if (shot->reasoning_open)
        fputc('\n', stderr);
    shot->reasoning_open = false;
}

static void print_text(OneShot *shot, const Event *event)
{
    if (!event->length)
        return;
    bool open = event->text[event->length - 1] != '\n';
    if (event->reasoning && !shot->options->quiet) {
        cli_print_filtered(stderr, event->text, event->length, true);
        shot->reasoning_open = open;
    } else if (!event->reasoning) {
        close_reasoning(shot);
        if (shot->on_terminal)
            cli_print_filtered(stdout, event->text, event->length, true);
        else
            fwrite(event->text, 1, event->length, stdout);
        if (fflush(stdout) != 0)
            worker_cancel(shot->worker);
        shot->answer_open = open;
    }
}

static void format_layers(Buffer *table, const LayerRow *rows, int count)
{
    buffer_truncate(table, 0);
    buffer_format(table, "%5s %10s %10s %10s %10s %4s %4s %7s %7s %6s\n", "layer", "RMS", "mean",
                  "min", "max", "NaN", "Inf", "attn ms", "ffn ms", "GB/s");
    for (int layer = 0; layer < count; layer++) {
        const LayerRow *row = &rows[layer];
        const ActivationStats *values = &row->activations;
        buffer_format(table, "%5d %10.5g %10.4g %10.5g %10.5g %4d %4d %7.3f %7.3f %6.1f\n", layer,
                      values->rms, values->mean, values->minimum, values->maximum,
                      values->nan_count, values->inf_count, row->attention_seconds * 1e3,
                      row->feed_forward_seconds * 1e3, row->bytes_per_second * 1e-9);
    }
}

static void take_event(OneShot *shot, const Event *event)
{
    bool quiet = shot->options->quiet;
    if (event->kind != EVENT_PROGRESS && event->kind != EVENT_LAYERS)
        cli_progress_clear(&shot->bar);
    switch (event->kind) {
    case EVENT_PROGRESS:
        shot->bar.counts_items = event->progress.phase == PHASE_PREFILL;
        if (!shot->answer_open && !shot->reasoning_open)
            shot->progress.report(&shot->bar, event->text, event->progress.done,
                                  event->progress.total);
        break;
    case EVENT_NOTICE:
        cli_notice("%s", event->text);
        break;
    case EVENT_MODEL:
        memcpy(shot->model_name, event->model->name, sizeof shot->model_name);
        if (*event->model->device_note && !quiet)
            cli_notice("%s", event->model->device_note);
        break;
    case EVENT_TEXT:
        print_text(shot, event);
        break;
    case EVENT_LAYERS:
        format_layers(&shot->layers, event->layers, event->layer_count);
        break;
    case EVENT_TIMINGS:
        buffer_append_text(&shot->notes, event->text);
        break;
    case EVENT_TRACED:
        shot->trace_failed = event->failed;
        if (event->failed || !quiet)
            buffer_format(&shot->notes, "tellm: %s\n", event->text);
        break;
    default:
        break;
    }
}

/* Handles events until the one that ends the request, which it returns. */
static Event await_end(OneShot *shot)
{
    for (;;) {
        if (cli_interrupted())
            worker_cancel(shot->worker);
        Event event;
        if (!worker_next(shot->worker, &event)) {
            struct pollfd events = {.fd = worker_descriptor(shot->worker), .events = POLLIN};
            poll(&events, 1, WAIT_MILLISECONDS);
        } else if (event.kind == EVENT_DONE || event.kind == EVENT_ERROR) {
            cli_progress_clear(&shot->bar);
            return event;
        } else {
            take_event(shot, &event);
        }
    }
}

static void print_figures(const ReplyStats *stats)
{
    fprintf(stderr, "prefill: %d tokens, %.3f s\n", stats->prompt_tokens, stats->prefill_seconds);
    fprintf(stderr, "decode: %d tokens, %.3f s, %.1f tok/s\n", stats->tokens, stats->decode_seconds,
            stats->tokens_per_second);
}

static int report_end(OneShot *shot, const Event *end)
{
    close_reasoning(shot);
    if (shot->answer_open)
        putchar('\n');
    fflush(stdout);
    cli_print_filtered(stderr, buffer_text(&shot->layers), shot->layers.length, true);
    cli_print_filtered(stderr, buffer_text(&shot->notes), shot->notes.length, true);
    if (end->kind == EVENT_ERROR) {
        cli_notice("%s", end->text);
        return STATUS_FAILED;
    }
    if (end->ended == ENDED_TOKEN_LIMIT || end->ended == ENDED_CONTEXT_FULL)
        cli_notice("the reply was %s", ended_notice(end->ended));
    if (end->ended != ENDED_STOPPED && !shot->options->quiet)
        print_figures(&end->stats);
    return shot->trace_failed ? STATUS_FAILED : STATUS_OK;
}

static int load_and_reply(OneShot *shot, const char *prompt)
{
    worker_load(shot->worker, &shot->settings);
    Event end = await_end(shot);
    if (end.ended != ENDED_COMPLETE)
        return report_end(shot, &end);
    worker_watch_layers(shot->worker, shot->options->debug);
    worker_report_timings(shot->worker, shot->options->timings);
    worker_trace(shot->worker, shot->options->trace);
    conversation_add(&shot->conversation, AUTHOR_USER, prompt, NULL);
    if (shot->options->raw)
        worker_complete(shot->worker, &shot->settings, prompt);
    else
        worker_reply(shot->worker, &shot->settings, &shot->conversation);
    end = await_end(shot);
    return report_end(shot, &end);
}

int cli_reply(const Invocation *invocation)
{
    if (!*invocation->settings->model)
        return cli_usage("a reply needs a model: give -m MODEL; tellm list shows those you have");
    OneShot shot = {.options = invocation->options,
                    .settings = settings_copy(invocation->settings),
                    .on_terminal = isatty(STDOUT_FILENO)};
    WorkerSetup setup = {invocation->devices, invocation->families,
                         invocation->profiles->model_folders};
    Buffer prompt = {0};
    Error error;
    if (read_prompt(shot.options, &prompt, &error))
        shot.worker = worker_start(&setup, &error);
    shot.progress = cli_progress_begin(&shot.bar);
    int status = shot.worker ? load_and_reply(&shot, buffer_text(&prompt)) : cli_fail(&error);
    worker_stop(shot.worker);
    cli_progress_end(&shot.bar);
    buffer_free(&prompt);
    buffer_free(&shot.notes);
    buffer_free(&shot.layers);
    conversation_free(&shot.conversation);
    settings_free(&shot.settings);
    return status;
}
