/* tellm tokenize: standard input, byte for byte, as token ids. */
#include "core/base/file.h"
#include "core/chat/exchange.h"
#include "ui/cli/cli.h"

#include <unistd.h>

int cli_tokenize(const Invocation *invocation)
{
    Error error;
    Checkpoint *checkpoint = cli_open_checkpoint(invocation, &error);
    Tokenizer *tokenizer = checkpoint ? tokenizer_load(checkpoint, &error) : NULL;
    Buffer text = {0};
    Tokens tokens = {0};
    bool ready = tokenizer && file_read_descriptor(STDIN_FILENO, "standard input", PROMPT_MAX_BYTES,
                                                   &text, &error);
    if (ready) {
        tokenizer_encode(tokenizer, buffer_text(&text), text.length,
                         invocation->options->special ? ENCODE_CONTROL : 0, &tokens);
        for (size_t i = 0; i < tokens.count; i++)
            printf(i ? " %d" : "%d", tokens.ids[i]);
        putchar('\n');
    }
    tokens_free(&tokens);
    buffer_free(&text);
    tokenizer_free(tokenizer);
    checkpoint_close(checkpoint);
    return ready ? STATUS_OK : cli_fail(&error);
}
