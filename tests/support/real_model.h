/* The real model of tests/real, which tests/real/rules.mk puts in place before the suite runs.
 * The paths start at the top of the checkout, where the tests run. */
#pragma once

#define REAL_REPOSITORY "HuggingFaceTB/SmolLM2-135M-Instruct"
#define REAL_FOLDER "build/real/smollm2-135m"         /* BF16 safetensors, as published */
#define REAL_GGUF "build/real/smollm2-135m-Q8_0.gguf" /* made by tellm convert */
#define REAL_INDEPENDENT_GGUF "build/real/smollm2-135m-F16.gguf" /* made by the gguf package */
