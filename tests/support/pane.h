/* The real program in a tmux pane of the test's own, under an interactive shell. Every wait is for
 * something to happen, and ends the test with a copy of the screen if it does not. */
#pragma once

#include "tests/support/scratch.h"

#include <sys/types.h>

/* Starts tellm at 80x24, in the scratch folder and with the test's environment, and waits for its
 * header. A test that has quit may start it again. */
#define pane_start(...) pane_start_with((const char *const[]){__VA_ARGS__, NULL})
void pane_start_with(const char *const *arguments);

/* The same with a model, and waits until that has loaded. */
void pane_chat(const char *model);

/* tmux's names for keys: "Enter", "C-j", "M-Up". */
#define pane_keys(...) pane_tmux("send-keys", __VA_ARGS__)
void pane_type(const char *text);
void pane_say(const char *text); /* types it, then Enter */
void pane_paste(const char *text);
void pane_resize(int width, int height);

#define pane_tmux(...) pane_tmux_with((const char *const[]){__VA_ARGS__, NULL})
const char *pane_tmux_with(const char *const *arguments);

/* Each returns the screen, which stays valid. */
const char *pane_screen(void);
const char *pane_await(const char *text);
const char *pane_await_gone(const char *text);

/* Waits for the reply's text, and then for its end. */
const char *pane_await_reply(const char *text);

pid_t pane_process(void);

/* Waits for the program to end, checks that the terminal is as it was, and gives its status and
 * standard error. */
Outcome pane_await_exit(void);

/* Quits, and checks for status 0 and silence, which a sanitizer's report would break. */
void pane_quit(void);
