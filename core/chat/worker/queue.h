/* The events on their way from the worker to its user. */
#pragma once

#include "core/chat/worker.h"

#include <pthread.h>

typedef struct QueuedEvent QueuedEvent;

typedef struct {
    pthread_mutex_t lock;
    int descriptor; /* readable while the queue is not empty */
    QueuedEvent *first;
    QueuedEvent *last;
    QueuedEvent *taken; /* what the last pop's pointers point into */
} EventQueue;

bool event_queue_open(EventQueue *queue, Error *error);
void event_queue_close(EventQueue *queue);

/* Copies what the event points to. With `length` 0, `text` is a string or NULL. */
void event_queue_push(EventQueue *queue, Event event);
bool event_queue_pop(EventQueue *queue, Event *event);
