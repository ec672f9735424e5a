/* Finding the models on this machine, and downloading others from Hugging Face. */
#pragma once

#include "core/base/memory.h"
#include "core/base/progress.h"
#include "core/family.h"

#define HUB_DEFAULT_MODEL "HuggingFaceTB/SmolLM2-360M-Instruct"
#define HUB_DEFAULT_MODEL_SIZE "692 MiB"

/* The file or folder that `name`, as given to -m, stands for; the caller frees it. It tries a
 * path, then the names that hub_list gives, and last downloads OWNER/REPO[:QUANT]. A model that
 * is here is found without the network. `folders` are the config's: NULL-ended, or NULL. */
char *hub_resolve(const char *name, char *const *folders, const Progress *progress, Error *error);

/* Brings OWNER/REPO[:QUANT] in the Hugging Face cache up to date and returns its path, which the
 * caller frees. After a failure or a cancel, the next call resumes.
 *
 * Progress is in bytes over all the files, with a total of 0 until they are known. Its words
 * change ("looking up NAME", "downloading NAME") wherever a measure of speed should start afresh.
 * It comes at least ten times a second, also while nothing arrives. */
char *hub_pull(const char *name, const Progress *progress, Error *error);

/* Names and paths come from the disk: filter them before showing them. */
typedef struct {
    char *name; /* works with -m */
    char *path;
    const char *source;    /* "folder", "huggingface", "ollama" or "lmstudio" */
    char quantisation[16]; /* "Q4_K_M", "BF16" */
    uint64_t bytes;        /* of all its weight files */
    bool supported;        /* one of the families can run it */
    bool fits;             /* in the memory that is available now */
} LocalModel;

typedef struct {
    LocalModel *items;
    size_t count;
    size_t capacity;
} ModelList;

/* Every readable model, by source and then by name. Writes nothing and uses no network. */
ModelList hub_list(char *const *folders, const Family *const *families);
void hub_list_free(ModelList *list);
