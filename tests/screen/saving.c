/* Nothing is lost: saved chats, through the screen. */
#include "tests/screen/fixtures.h"

#include "core/base/clock.h"
#include "core/chat/store.h"
#include "tests/support/saved_chat.h"

#include <signal.h>
#include <sqlite3.h>
#include <sys/resource.h>
#include <unistd.h>

#define DATABASE ".local/share/tellm/chats.db"

static bool is_saved(const char *words)
{
    Error error;
    SavedChats found;
    Store *store = store_open(true, &error);
    cr_assert(store_search(store, words, 10, &found, &error), "%s", error.message);
    bool any = found.count > 0;
    saved_chats_free(&found);
    store_close(store, &error);
    return any;
}

static void await_saved(const char *words)
{
    for (double start = clock_seconds(); !is_saved(words); usleep(10000))
        cr_assert(clock_seconds() - start < 60, "\"%s\" was never saved", words);
}

Test(saving, continue_restores_the_chat_its_model_and_its_system_prompt)
{
    pane_start("-m", hello_model(), "--system=Be kind.", "--profile=precise");
    pane_say("remember me");
    pane_await_reply("Hello, world!");
    pane_quit();
    cr_assert_str_eq(run_shell("stat -c %a \"$1\"", scratch_path(DATABASE)).output, "600\n");
    pane_start("--continue");
    assert_holds(pane_await("hello F32 · ChatML · precise"),
                 "remember me\n\n hello\n Hello, world!");
    pane_say("/system");
    pane_await("system: Be kind.");
    pane_quit();
}

Test(saving, a_reply_is_saved_as_it_comes_and_survives_a_kill)
{
    chat_with_server();
    pane_say("count");
    await_saved("140.");
    kill(pane_process(), SIGKILL);
    pane_await_exit();
    pane_type("stty sane; printf '\\033c'\n");
    pane_await_gone("ended with");
    pane_start("--continue", "-m", hello_model());
    pane_await("[cut when the program ended");
    assert_holds(exported(), "line 140.");
}

Test(saving, a_lost_terminal_ends_the_program_with_the_reply_saved)
{
    chat_with_server();
    pane_say("count");
    pane_await("line ");
    pid_t process = pane_process();
    pane_tmux("kill-server");
    char *state = string_format("/proc/%d/exe", process);
    for (double start = clock_seconds(); access(state, F_OK) == 0; usleep(10000))
        cr_assert(clock_seconds() - start < 60, "it outlived its terminal");
    cr_assert(is_saved("count line 1."));
    free(state);
}

Test(saving, chats_are_searched_opened_and_deleted)
{
    saved_chat("about cats", "They purr. 100%");
    saved_chat("about dogs", "They bark.");
    pane_chat(hello_model());
    pane_say("/chats");
    assert_holds(pane_await("about cats"), "about dogs");
    pane_type("PURR");
    pane_await_gone("about dogs");
    pane_keys("Enter");
    pane_await("earlier\n They purr.");
    pane_say("/chats dogs");
    pane_keys("DC");
    pane_await("Delete again deletes it");
    cr_assert(is_saved("bark"));
    pane_keys("DC");
    pane_await("nothing matches");
    cr_assert(!is_saved("bark") && is_saved("purr"));
    pane_quit();
}

Test(saving, no_save_writes_nothing)
{
    pane_start("-m", hello_model(), "--no-save");
    pane_say("a secret");
    assert_holds(pane_await_reply("Hello, world!"), "not saved");
    pane_quit();
    cr_assert_neq(access(scratch_path(".local"), F_OK), 0);
}

Test(saving, two_programs_can_save_at_once)
{
    const char *model = hello_model();
    saved_chat("an old question", "An old reply.");
    chat_with_server();
    pane_say("count");
    pane_await("line ");
    Outcome other = run_tellm(NULL, "-m", model, "--continue", "-p", "from elsewhere");
    cr_assert_eq(other.status, 0, "%s", other.errors);
    assert_lacks(other.errors, "not saved");
    assert_lacks(pane_screen(), "not being saved");
    pane_quit();
    cr_assert(is_saved("from elsewhere") && is_saved("count line"));
}

Test(saving, a_full_disk_is_a_warning_and_what_was_missed_is_saved_later)
{
    pane_chat(hello_model());
    pane_say("one");
    await_saved("Hello");
    cr_assert_eq(prlimit(pane_process(), RLIMIT_FSIZE, &(struct rlimit){0, RLIM_INFINITY}, NULL),
                 0);
    pane_say("second");
    pane_await("this chat is not being saved");
    pane_say("third");
    pane_await_reply("third\n\n hello\n Hello, world!");
    cr_assert_eq(
        prlimit(pane_process(), RLIMIT_FSIZE, &(struct rlimit){RLIM_INFINITY, RLIM_INFINITY}, NULL),
        0);
    pane_quit();
    cr_assert(is_saved("one second third"));
}

Test(saving, a_newer_database_is_left_untouched)
{
    saved_chat("question", "reply");
    sqlite3 *database = NULL;
    sqlite3_open(scratch_path(DATABASE), &database);
    cr_assert_eq(sqlite3_exec(database, "PRAGMA user_version = 99", NULL, NULL, NULL), SQLITE_OK);
    sqlite3_close(database);
    const char *before = run_shell("cksum \"$1\"*", scratch_path(DATABASE)).output;
    pane_chat(hello_model());
    pane_say("hi");
    assert_holds(pane_await_reply("Hello, world!"), "schema 99");
    pane_quit();
    cr_assert_str_eq(run_shell("cksum \"$1\"*", scratch_path(DATABASE)).output, before);
}

Test(saving, returning_to_a_recent_chat_recomputes_at_most_a_block)
{
    char *question = string_format("first %0300d", 0);
    pane_start("-m", hello_model(), "--kv-type=q8_0", "--system=", "--prefill-ahead=off");
    pane_say(question);
    pane_await_reply("Hello, world!");
    pane_say("/new");
    pane_say("second");
    pane_await_reply("second\n\n hello\n Hello, world!");
    pane_say("/chats first");
    pane_keys("Enter");
    pane_say("/retry");
    pane_await_reply("version 2 of 2\n Hello, world!");
    pane_say("/info");
    assert_holds(pane_await("The last reply"), "325 tokens, 324 of them cached");
    free(question);
    pane_quit();
}
