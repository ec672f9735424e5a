/* ChatML, Llama 3, Llama 2 and Mistral, as templates that accept any messages. */
#include "core/text/builtin_formats.h"

#include <string.h>

enum { CHATML, LLAMA_3, LLAMA_2, MISTRAL };

/* The two [INST] formats put the system prompt inside the first user turn. */
#define OPEN_INSTRUCTION(opening)                                                                  \
    "{% if turn.role != 'assistant' and (loop.first or loop.previtem.role != 'system') %}" opening \
    "[INST] {% endif %}"

static const BuiltinFormat formats[] = {
    [CHATML] = {"chatml", "ChatML", "<|im_start|>",
                "{% for turn in messages %}"
                "<|im_start|>{{ turn.role }}\n{{ turn.content }}<|im_end|>\n"
                "{% endfor %}"
                "{{ '<|im_start|>assistant\\n' if add_generation_prompt }}"},
    [LLAMA_3] =
        {"llama3", "Llama 3", "<|start_header_id|>",
         "{{ bos_token }}{% for turn in messages %}"
         "<|start_header_id|>{{ turn.role }}<|end_header_id|>\n\n"
         "{{ turn.content | trim }}<|eot_id|>"
         "{% endfor %}"
         "{{ '<|start_header_id|>assistant<|end_header_id|>\\n\\n' if add_generation_prompt }}"},
    [LLAMA_2] = {"llama2", "Llama 2", "<<SYS>>",
                 "{% for turn in messages %}" OPEN_INSTRUCTION(
                     "{{ bos_token }}") "{{ {'system': '<<SYS>>\\n%s\\n<</SYS>>\\n\\n', 'user': "
                                        "'%s [/INST]',"
                                        "    'assistant': ' %s ' ~ eos_token}[turn.role] % "
                                        "turn.content | trim }}"
                                        "{% endfor %}"},
    [MISTRAL] = {"mistral", "Mistral", "[INST]",
                 "{{ bos_token }}{% for turn in messages %}" OPEN_INSTRUCTION(
                     "") "{{ {'system': '%s\\n\\n', 'user': '%s [/INST]',"
                         "    'assistant': ' %s' ~ eos_token}[turn.role] % turn.content | trim }}"
                         "{% endfor %}"},
};

const BuiltinFormat *builtin_format_named(const char *choice)
{
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (strcasecmp(choice, formats[i].choice) == 0)
            return &formats[i];
    return NULL;
}

const BuiltinFormat *builtin_format_like(const char *source)
{
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (strstr(source, formats[i].sign))
            return &formats[i];
    return NULL;
}

const BuiltinFormat *builtin_format_for(const Tokenizer *tokenizer)
{
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (tokenizer_find_added(tokenizer, formats[i].sign) >= 0)
            return &formats[i];
    return &formats[tokenizer_adds_space(tokenizer) ? LLAMA_2 : CHATML];
}
