/* Chatting with llama.cpp's server on the loopback interface: $LLAMA_BIN/llama-server, else the
 * one on the PATH. */
#include "tests/support/real_model.h"
#include "tests/support/saved_chat.h"
#include "tests/support/scratch.h"

#include <criterion/criterion.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define KEY "sk-loopback"

static char url[64];

/* The server ends with the test's process, however that ends. */
static pid_t start_server(const char *program, const char *log)
{
    pid_t server = fork();
    if (server == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        if (freopen(log, "w", stderr) && freopen("/dev/null", "w", stdout))
            execlp(program, program, "--model", REAL_GGUF, "--host", "127.0.0.1", "--port", "0",
                   "--api-key", KEY, "--ctx-size", "512", "--parallel", "1", "--threads", "1",
                   "--n-gpu-layers", "0", "--offline", NULL);
        _exit(127);
    }
    cr_assert_gt(server, 0);
    return server;
}

static void await_url(pid_t server, const char *log)
{
    for (;; usleep(50000)) {
        const char *text = run_shell("cat \"$1\"", log).output;
        const char *line = strstr(text, "listening on http://");
        if (line && strchr(line, '\n') && sscanf(line, "listening on %63s", url) == 1)
            return;
        cr_assert_eq(waitpid(server, NULL, WNOHANG), 0, "llama-server ended: %s", text);
    }
}

static Outcome ask(const char *prompt, const char *flag)
{
    return run_tellm(NULL, "--device=remote", "--url", url, "--api-key-env=KEY", "--temp=0",
                     "--max-tokens=24", "-p", prompt, flag);
}

static void assert_chats(void)
{
    saved_chat("My name is Alice.", "Hello, Alice.");
    Outcome outcome = ask("What is the capital of France?", "--continue");
    cr_assert_eq(outcome.status, 0, "%s", outcome.errors);
    assert_holds(outcome.output, "Paris");
    assert_holds(outcome.errors, "tok/s");
    assert_holds(ask("Say my name.", "--continue").output, "Alice");

    outcome = ask("Write a long story.", "--max-tokens=5");
    assert_holds(outcome.errors, "decode: 5 tokens");
    assert_holds(outcome.errors, "cut at the token limit");

    assert_fails(ask(run_shell("seq \"$1\"", "500").output, "--quiet"), 1, "context size");
    setenv("KEY", "wrong", 1);
    assert_fails(ask("hi", "--quiet"), 1, "check the key");
}

Test(real_remote, llama_server_chats_counts_and_refuses)
{
    const char *folder = getenv("LLAMA_BIN");
    bool named = folder && *folder;
    if (!named && run_shell("command -v \"$1\"", "llama-server").status != 0)
        cr_skip_test("no llama-server on the PATH, and LLAMA_BIN is not set");
    char *program = string_format("%s%sllama-server", named ? folder : "", named ? "/" : "");
    const char *log = scratch_write_text("server.log", "");
    pid_t server = start_server(program, log);
    free(program);
    await_url(server, log);
    setenv("KEY", KEY, 1);
    assert_chats();
    kill(server, SIGKILL);
    waitpid(server, NULL, 0);
}
