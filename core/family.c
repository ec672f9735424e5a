/* Matching a checkpoint with its family. */
#include "core/family.h"

#include "core/base/buffer.h"

#include <string.h>

static const Family *refuse(const Family *const *families, const Checkpoint *checkpoint,
                            const char *architecture, Error *error)
{
    Buffer names = {0};
    for (size_t i = 0; families[i]; i++)
        buffer_format(&names, "%s%s", i > 0 ? ", " : "", families[i]->name);
    error_format(error, "%s: the model family '%s' is not supported; tellm runs %s",
                 checkpoint->path, architecture, buffer_text(&names));
    buffer_free(&names);
    return NULL;
}

const Family *family_identify(const Family *const *families, const Checkpoint *checkpoint,
                              Hyperparameters *model, Error *error)
{
    bool is_gguf = checkpoint->format == CHECKPOINT_GGUF;
    if (checkpoint->catalog.count == 0) {
        error_format(error, "%s has no weights%s", checkpoint->path,
                     is_gguf ? "; it holds only a vocabulary"
                             : ": model.safetensors, or the index of its shards, is missing");
        return NULL;
    }
    char architecture[ARCHITECTURE_NAME_SIZE];
    if (!architecture_read(checkpoint, architecture, error))
        return NULL;
    for (size_t i = 0; families[i]; i++) {
        const Family *family = families[i];
        if (strcmp(architecture, is_gguf ? family->architecture : family->class_name) == 0)
            return hyperparameters_read(checkpoint, &family->rules, model, error) ? family : NULL;
    }
    return refuse(families, checkpoint, architecture, error);
}

bool family_build(const Family *family, const Checkpoint *checkpoint, const Hyperparameters *model,
                  Graph *graph, Error *error)
{
    return family->build(family, checkpoint, model, graph, error);
}
