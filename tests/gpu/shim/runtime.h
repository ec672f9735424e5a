/* What the emulator's own files share. */
#pragma once

#include "cuda_runtime.h"
#include "emulator.h"

#include <vector>

/* A stream or a graph. */
struct Queue {
    std::vector<std::function<void()>> work;
    Queue *capture = nullptr;
    int kernels = 0;
};

void queue_add(cudaStream_t stream, std::function<void()> work);

/* Runs what waits in every stream. */
void queue_drain_all();

/* Counts a call, and says whether it is the one to fail. */
bool emulator_fails();

/* Whether the bytes lie inside one allocation on the card. */
bool memory_is_on_card(const void *start, size_t bytes);

/* Faults if anything was written next to an allocation. */
void memory_check_margins();
