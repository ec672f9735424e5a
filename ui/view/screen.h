/* The full-screen chat. */
#pragma once

#include "ui/cli/cli.h"

/* Runs until the user quits, and returns the exit status. A failure to start is reported on
 * standard error; later ones, a model that does not load included, are shown on the screen. */
int screen_run(const Invocation *invocation);
