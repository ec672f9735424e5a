/* Searching for the first turn in view. Its cost follows the context, not the conversation. */
#include "core/engine/window.h"

#include <string.h>

/* No real text averages this many bytes a token, so older turns are not even rendered. */
enum { MOST_BYTES_PER_TOKEN = 16 };

typedef struct {
    const WindowRequest *request;
    Window *window;
    size_t system;  /* 1 if there is a system message */
    size_t *starts; /* by turn, the index of its first message */
    int turns;
    PromptMessage *visible;
} Search;

/* Makes the window that leaves out `turns` turns, and gives its tokens, the reply's included. */
static bool try_window(Search *search, int turns, size_t *tokens, Error *error)
{
    const WindowRequest *request = search->request;
    Window *window = search->window;
    if (window->turns_left_out != turns) {
        size_t start = search->starts[turns];
        size_t count = request->count - start;
        memcpy(search->visible + search->system, request->messages + start,
               count * sizeof *search->visible);
        prompt_free(&window->prompt);
        *window = (Window){.turns_left_out = turns, .messages_left_out = start - search->system};
        if (!chat_format_encode(request->format, search->visible, search->system + count,
                                request->options, &window->prompt, error))
            return false;
    }
    *tokens = window->prompt.tokens.count + request->generated;
    return true;
}

static int oldest_possible_turn(const Search *search)
{
    const WindowRequest *request = search->request;
    size_t limit = (size_t)request->context * MOST_BYTES_PER_TOKEN;
    size_t bytes = 0;
    size_t next = request->count;
    for (int turn = search->turns - 1; turn >= 0; turn--) {
        while (next > search->starts[turn])
            bytes += strlen(request->messages[--next].content) + MOST_BYTES_PER_TOKEN;
        if (bytes > limit)
            return MIN(turn + 1, search->turns - 1);
    }
    return 0;
}

static bool search_window(Search *search, Error *error)
{
    size_t context = search->request->context;
    size_t full = context - 1 - context / 16;
    size_t comfortable = context - context / 4;
    size_t tokens = 0;
    int low = oldest_possible_turn(search);
    int high = search->turns - 1;
    if (low == 0) {
        if (!try_window(search, 0, &tokens, error))
            return false;
        if (tokens <= full)
            return true;
    }
    /* The last cut stands until it fills. Below `comfortable`, the search finds it again. */
    int last = search->request->left_out_last;
    if (last >= low && last <= high) {
        if (!try_window(search, last, &tokens, error))
            return false;
        if (tokens > comfortable && tokens <= full)
            return true;
    }
    while (low < high) {
        int middle = (low + high) / 2;
        if (!try_window(search, middle, &tokens, error))
            return false;
        if (tokens <= comfortable)
            high = middle;
        else
            low = middle + 1;
    }
    return try_window(search, high, &tokens, error);
}

bool window_fit(const WindowRequest *request, Window *window, Error *error)
{
    *window = (Window){.turns_left_out = -1};
    Search search = {.request = request, .window = window};
    search.system = request->count && request->messages[0].role == ROLE_SYSTEM;
    search.starts = memory_zeroed(request->count, sizeof *search.starts);
    search.visible = memory_zeroed(request->count, sizeof *search.visible);
    if (search.system)
        search.visible[0] = request->messages[0];
    search.starts[search.turns++] = search.system;
    for (size_t i = search.system + 1; i < request->count; i++)
        if (request->messages[i].role == ROLE_USER)
            search.starts[search.turns++] = i;

    bool ok = search_window(&search, error);
    free(search.starts);
    free(search.visible);
    return ok;
}
