/* A small seeded generator (SplitMix64), the same on every machine. */
#pragma once

#include <stdint.h>

typedef struct {
    uint64_t state; /* start it at the seed */
} Random;

static inline uint64_t random_next(Random *random)
{
    random->state += 0x9e3779b97f4a7c15U;
    uint64_t mixed = random->state;
    mixed = (mixed ^ mixed >> 30) * 0xbf58476d1ce4e5b9U;
    mixed = (mixed ^ mixed >> 27) * 0x94d049bb133111ebU;
    return mixed ^ mixed >> 31;
}

/* Uniform in [0, 1). */
static inline double random_unit(Random *random)
{
    return (double)(random_next(random) >> 11) * 0x1p-53;
}

/* Uniform in [0, limit). */
static inline int random_below(Random *random, int limit)
{
    return (int)(random_unit(random) * limit);
}
