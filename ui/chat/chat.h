/* The whole state of the full-screen chat, and what changes it. None of it knows the terminal. */
#pragma once

#include "core/chat/store.h"
#include "ui/chat/key.h"
#include "ui/chat/meters.h"
#include "ui/chat/picker.h"
#include "ui/chat/transcript.h"
#include "ui/cli/cli.h"

/* A page that covers the conversation. */
typedef enum { SHEET_CLOSED, SHEET_HELP, SHEET_INFO, SHEET_SETTINGS } Sheet;

/* What only the terminal's owner can do. */
typedef enum { WISH_NONE, WISH_QUIT, WISH_SUSPEND, WISH_EDITOR, WISH_REPAINT, WISH_COPY } Wish;

typedef struct {
    const Invocation *invocation;
    Worker *worker;
    Store *store;
    Conversation conversation;
    const ChatProfile *profile;
    Settings settings; /* those in force; a switch changes them only once it has worked */
    ModelFacts model;
    bool has_model;

    struct {
        RequestId request; /* 0 when there is none */
        const ChatProfile *profile;
        Settings settings;
        char *announcement; /* noted on success; may be NULL */
    } load;
    struct {
        RequestId request;       /* 0 when there is none */
        bool accepted;           /* the prompt fits, and the reply is in the conversation */
        bool asked;              /* it answers a message that was just typed */
        ChatMessage *end_before; /* where the path ended, to go back to if it is refused */
    } reply;
    const ChatMessage *metered; /* the reply that the cache meter describes; else NULL */
    RequestId draft_request;
    double draft_due; /* when to hand the draft to the worker; 0 for never */

    Editor editor;
    size_t editing;  /* 1 + the index of the message that the draft will replace, else 0 */
    Choices waiting; /* what was entered while the model was busy */
    Choices hints;   /* for the command being typed */
    Transcript transcript;
    Meters meters;
    Picker picker;
    Sheet sheet;
    int sheet_top;
    bool shows_layers;
    int layers_top;
    int layers_end_row; /* the first row of the screen below the pane */
    char *flash;        /* a remark that lasts until the next key; may be NULL */
    Wish wish;
    Buffer to_copy;
} Chat;

/* chat.c. The chat must stay at its address. Close it even if opening fails. */
bool chat_open(Chat *chat, const Invocation *invocation, Error *error);
bool chat_close(Chat *chat, Error *unsaved);

/* Takes the worker's events, and does what has fallen due. True if anything changed. */
bool chat_advance(Chat *chat);

/* A note stays in the conversation's pane; a flash goes with the next key. */
void chat_note(Chat *chat, Style style, const char *format, ...) PRINTF_LIKE(3);
void chat_flash(Chat *chat, const char *format, ...) PRINTF_LIKE(2);
void chat_save(Chat *chat);

/* Has the worker read ahead once the user has paused. */
void chat_draft_changed(Chat *chat);

/* input.c */
void chat_press(Chat *chat, Key key, const KeyReader *reader);
void chat_submit(Chat *chat);

/* Runs a command or sends a message, now or when the model is free. */
void chat_enter(Chat *chat, const char *text);
void chat_run_waiting(Chat *chat);

/* Puts text that will not be sent back into the composer, before what is there. */
void chat_give_back(Chat *chat, const char *text);
void chat_give_back_waiting(Chat *chat);

/* talk.c */
void talk_send(Chat *chat, const char *text);
void talk_take_event(Chat *chat, const Event *event);
void talk_stop(Chat *chat);

/* Moves to the earlier (step < 0) or later version of the last message that has one. */
void talk_step_version(Chat *chat, int step);
void talk_path_changed(Chat *chat, size_t index);

/* switch.c. A switch takes over `settings`, and copies `announcement`, which may be NULL. */
void switch_to(Chat *chat, const ChatProfile *profile, Settings settings, const char *announcement);
void switch_take_event(Chat *chat, const Event *event);

/* Replaces the conversation with a saved one, and moves to its model and profile. */
bool switch_to_saved_chat(Chat *chat, int64_t id, const ChatProfile *chosen, Error *error);

/* choose.c: what the pickers list, and what choosing does. */
void choose_open(Chat *chat, PickerKind kind, const char *query);
void choose_refilter(Chat *chat);
void choose_selected(Chat *chat);
void choose_delete(Chat *chat);
void choose_list_models(const Chat *chat, Choices *choices);
void choose_list_profiles(const Chat *chat, Choices *choices);

/* complete.c. Hints follow each edit; Tab also looks on the disk. */
void complete_hint(Chat *chat);
void complete_word(Chat *chat);
