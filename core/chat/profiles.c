/* Finding a profile, and what the settings become on switching to one or reopening a chat. */
#include "core/chat/profiles.h"

#include "core/base/nearest.h"

#include <string.h>

const ChatProfile *profiles_named(const Profiles *profiles, const char *name)
{
    for (size_t index = 0; index < profiles->count; index++) {
        if (strcasecmp(profiles->items[index].name, name) == 0)
            return &profiles->items[index];
    }
    return NULL;
}

const ChatProfile *profiles_find(const Profiles *profiles, const char *name, Error *error)
{
    const ChatProfile *profile = profiles_named(profiles, name);
    if (profile)
        return profile;
    Nearest nearest = {.typed = name};
    for (size_t index = 0; index < profiles->count; index++)
        nearest_offer(&nearest, profiles->items[index].name);
    error_format(error, "there is no profile \"%.80s\"; the nearest is \"%s\"", name, nearest.name);
    return NULL;
}

Settings profile_switch(const ChatProfile *profile, const Settings *current)
{
    Settings next = settings_copy(&profile->settings);
    bool same_model = next.set_by[SETTING_MODEL] == SET_BY_DEFAULT;
    for (SettingId id = 0; id < SETTING_COUNT; id++) {
        SetBy by = current->set_by[id];
        bool stays = by == SET_BY_FLAG || (by == SET_BY_COMMAND && id == SETTING_SYSTEM) ||
                     (same_model && (setting_table[id].reloads || by == SET_BY_MODEL));
        if (stays && next.set_by[id] == SET_BY_DEFAULT)
            settings_take(&next, current, id);
    }
    return next;
}

/* A server's name for a model is left out: alone, it would be taken for one to download. */
void profile_record(const ChatProfile *profile, const Settings *settings,
                    Conversation *conversation)
{
    const char *model = settings_are_remote(settings) ? "" : settings->model;
    char *path = *model && *model != '/' ? realpath(model, NULL) : NULL;
    conversation_describe(conversation, settings->system, path ? path : model, profile->name);
    free(path);
}

static void restore(Settings *settings, const ChatProfile *chosen, SettingId id, const char *text)
{
    Error ignored;
    if (settings->set_by[id] != SET_BY_FLAG &&
        (!chosen || chosen->settings.set_by[id] == SET_BY_DEFAULT))
        settings_set(settings, id, text, SET_BY_COMMAND, &ignored);
}

const ChatProfile *profile_resume(const Profiles *profiles, const ChatProfile *chosen,
                                  const Conversation *conversation, Settings *settings)
{
    const ChatProfile *profile = chosen ? chosen : profiles_named(profiles, conversation->profile);
    profile = profile ? profile : profiles->initial;
    Settings next = profile_switch(profile, settings);
    settings_take_flags(&next, settings);
    settings_free(settings);
    *settings = next;
    if (strcmp(settings->system, conversation->system) != 0)
        restore(settings, chosen, SETTING_SYSTEM, conversation->system);
    /* A local chat goes to a server only when the user asks for that now. */
    if (*conversation->model && settings_are_remote(settings))
        restore(settings, chosen, SETTING_DEVICE, "auto");
    if (*conversation->model && !settings_are_remote(settings))
        restore(settings, chosen, SETTING_MODEL, conversation->model);
    return profile;
}
