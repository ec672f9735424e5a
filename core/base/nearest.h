/* "Did you mean": the valid name closest to a mistyped one. */
#pragma once

/* Start from {.typed = word}, offer every valid name, then read `name`. Strings are borrowed. */
typedef struct {
    const char *typed;
    const char *name; /* the closest so far, however far; NULL before the first offer */
    int distance;
} Nearest;

/* Letter case, and - against _, make no difference. */
void nearest_offer(Nearest *nearest, const char *name);

/* The closest name if it is a likely slip of the hand or shortening, else NULL. */
const char *nearest_likely(const Nearest *nearest);
