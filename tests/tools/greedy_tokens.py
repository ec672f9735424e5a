"""Makes tests/data/smollm2_greedy.json: the first 32 tokens of transformers' greedy replies.

    pip install torch transformers
    python tests/tools/greedy_tokens.py tests/data/smollm2_greedy.json

Each token comes with its margin, the lead of its logit over the next best, to tell ties by.
"""

import json
import sys
from pathlib import Path
from typing import Any

import torch
import transformers

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
SYSTEM = "You are a helpful assistant."
PROMPTS = [
    "Why is the sky blue?",
    "Write a Python function that checks whether a number is prime.",
    "List the planets of the solar system in order, with one fact about each.",
    "A train covers 120 km in 1.5 hours. What is its speed? Explain each step.",
    "Write a short story about a café in Zürich whose sign says 你好 ☕.",
]


def reply(model: Any, tokenizer: Any, prompt: str) -> dict[str, Any]:
    messages = [{"role": "system", "content": SYSTEM}, {"role": "user", "content": prompt}]
    inputs = tokenizer.apply_chat_template(
        messages, add_generation_prompt=True, return_tensors="pt"
    )
    result = model.generate(
        **inputs,
        max_new_tokens=32,
        do_sample=False,
        output_logits=True,
        return_dict_in_generate=True,
    )
    best = torch.cat(result.logits).topk(2)
    assert len(best.indices) == 32, "the reply is too short"
    return {
        "prompt": prompt,
        "pieces": [tokenizer.decode(token) for token in best.indices[:, 0]],
        "margins": [round(float(first - second), 4) for first, second in best.values],
    }


if __name__ == "__main__":
    model = transformers.AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32)
    tokenizer = transformers.AutoTokenizer.from_pretrained(MODEL)
    lines = [json.dumps(reply(model, tokenizer, prompt), ensure_ascii=False) for prompt in PROMPTS]
    Path(sys.argv[1]).write_text("[\n" + ",\n".join(lines) + "\n]\n")
