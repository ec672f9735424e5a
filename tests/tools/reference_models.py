"""Makes tests/data/reference_models.tar.xz: tiny random models and what transformers computes.

    pip install torch transformers gguf
    python tests/tools/reference_models.py tests/data/reference_models.tar.xz

tests/support/reference_model.h lists the files of each model. All weights are cut from one short
run of random numbers, so that xz stores some 50 MB of untouched files in about one.
"""

import copy
import json
import string
import sys
import tarfile
import tempfile
import zlib
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import tokenizers
import torch
import transformers
from reference_gguf import Style, write_gguf

Json = dict[str, Any]


class Case(NamedTuple):
    family: str
    options: Json
    old_config: bool = False  # keys as version 4 wrote them: rope_theta beside rope_scaling
    sentencepiece: bool = False
    saving: Json | None = None  # arguments of save_pretrained
    style: Style = Style()
    letters: int = 180


def llama3(factor: float, context: int) -> Json:
    bounds = {"low_freq_factor": 1.0, "high_freq_factor": 4.0}
    scaling = {"rope_type": "llama3", "factor": factor, "original_max_position_embeddings": context}
    return {"rope_theta": 500000.0, "rope_scaling": scaling | bounds}


SIZES = {
    "num_hidden_layers": 2,
    "hidden_size": 128,
    "intermediate_size": 96,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 512,
    "rms_norm_eps": 1e-5,
    "tie_word_embeddings": False,
    "bos_token_id": 1,
    "eos_token_id": 2,
}
TIED = {"tie_word_embeddings": True}
PADDED = {"vocab_size": 48}
LINEAR = {"rope_scaling": {"type": "linear", "factor": 4.0}}
YARN = {"type": "yarn", "factor": 4.0, "original_max_position_embeddings": 128}
TUNED_YARN = YARN | {"beta_fast": 8.0, "beta_slow": 2.0, "attention_factor": 1.3}
WINDOW = {"sliding_window": 45, "max_window_layers": 1}
MIXTRAL = {"num_local_experts": 4, "num_experts_per_tok": 2, "sliding_window": None}
QWEN3 = {"head_dim": 64, "rope_theta": 1000000}
MOE = QWEN3 | {"num_experts": 6, "num_experts_per_tok": 3, "moe_intermediate_size": 32}
LONG = {"num_hidden_layers": 1, "hidden_size": 64, "num_attention_heads": 2}
STACKED = {"save_original_format": False}
OLD = Style(old=True)

CASES = {
    "llama2": Case("Llama", {"num_key_value_heads": 4}, True, True, style=OLD),
    "codellama": Case("Llama", PADDED | {"rope_theta": 1000000}, True, True),
    "linear-old": Case("Llama", LINEAR, True, True, style=OLD),
    "linear-new": Case("Llama", LINEAR, False, True),
    "llama3-split": Case(
        "Llama", {"rope_theta": 5e5}, saving={"max_shard_size": "300KB"}, style=Style(False, 8)
    ),
    "llama3.1": Case("Llama", llama3(8.0, 64), True),
    "llama3.1-long": Case(
        "Llama",
        LONG | llama3(8.0, 8192) | {"num_key_value_heads": 1, "max_position_embeddings": 131072},
        True,
        letters=8400,
    ),
    "llama3.2": Case("Llama", llama3(32.0, 64) | TIED),
    "biases": Case("Llama", {"attention_bias": True, "mlp_bias": True}),
    "mqa": Case("Llama", {"num_key_value_heads": 1, "rms_norm_eps": 0.01}),
    "mistral": Case("Mistral", {"sliding_window": 45}, True, True),
    "mistral-nemo": Case("Mistral", {"head_dim": 64, "sliding_window": None, "rope_theta": 1e6}),
    "mixtral": Case("Mixtral", MIXTRAL | {"rope_theta": 1e6}, True, True, style=OLD),
    "mixtral-stacked": Case("Mixtral", MIXTRAL, False, True, STACKED),
    "qwen2": Case("Qwen2", PADDED | WINDOW | {"use_sliding_window": False}, True),
    "qwen2-window": Case("Qwen2", WINDOW | {"use_sliding_window": True}, True),
    "qwen2.5-yarn": Case("Qwen2", PADDED | TIED | {"rope_scaling": YARN}, True),
    "qwen3": Case("Qwen3", QWEN3 | TIED | {"num_hidden_layers": 3}, True),
    "qwen3-yarn": Case("Qwen3", QWEN3 | {"rope_scaling": TUNED_YARN}),
    "qwen3-moe": Case("Qwen3Moe", MOE | {"norm_topk_prob": True}, True),
    "qwen3-moe-mixed": Case(
        "Qwen3Moe", MOE | {"norm_topk_prob": False, "mlp_only_layers": [0]}, saving=STACKED
    ),
}
STORED_ROWS = 200
POOL = np.random.default_rng(0).uniform(-1, 1, 50021).astype(np.float32)
WORDS = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}%s| ?[^\s\p{L}\p{N}]+[\r\n]*"
    r"|\s*[\r\n]+|\s+(?!\S)|\s+"
)


def make_tokenizer(case: Case) -> Any:
    """Three control tokens, the space, the letters and two merges: 32 tokens."""
    normalizers, splitters = tokenizers.normalizers, tokenizers.pre_tokenizers
    qwen = case.family.startswith("Qwen")
    controls = ["<unk>", "<s>", "</s>"]
    space = "\u2581" if case.sentencepiece else "\u0120"
    merges = [("t", "h"), (space, "a")]
    tokens = [*controls, space, *string.ascii_lowercase, *map("".join, merges)]
    tokenizer = tokenizers.Tokenizer(
        tokenizers.models.BPE(
            {token: number for number, token in enumerate(tokens)},
            merges,
            byte_fallback=case.sentencepiece,
            ignore_merges=not qwen and not case.sentencepiece,
        )
    )
    tokenizer.add_special_tokens(controls)
    if case.sentencepiece:
        steps = [normalizers.Prepend(space), normalizers.Replace(" ", space)]
        tokenizer.normalizer = normalizers.Sequence(steps)
    else:
        words = splitters.Split(tokenizers.Regex(WORDS % ("" if qwen else "{1,3}")), "isolated")
        spelling = splitters.ByteLevel(add_prefix_space=False, use_regex=False)
        tokenizer.pre_tokenizer = splitters.Sequence([words, spelling])
    if qwen:
        tokenizer.normalizer = normalizers.NFC()
    else:
        tokenizer.post_processor = tokenizers.processors.TemplateProcessing(
            "<s> $A", special_tokens=[("<s>", 1)]
        )
    return tokenizer


def weights(name: str, shape: tuple[int, ...]) -> torch.Tensor:
    start = zlib.crc32(name.encode())
    values = POOL[(start + np.arange(np.prod(shape))) % len(POOL)].reshape(shape)
    if len(shape) == 1:
        return torch.from_numpy(values / 2 + (1 if "norm" in name else 0))
    # A matrix keeps its input's size, or nearly. One factor for all lets xz find the repeats.
    return torch.from_numpy(values * np.float32(0.17))


def save(case: Case, folder: Path) -> None:
    options = SIZES | {"vocab_size": 32} | case.options
    config = getattr(transformers, f"{case.family}Config")(**copy.deepcopy(options))
    model = transformers.AutoModelForCausalLM.from_config(config, dtype=torch.float32)
    for name, parameter in model.named_parameters():
        parameter.data = weights(name, tuple(parameter.shape))
    model.save_pretrained(folder, **(case.saving or {}))
    if case.old_config:
        names = {"architectures": [type(model).__name__], "model_type": config.model_type}
        old = names | {"rope_scaling": None} | options
        (folder / "config.json").write_text(json.dumps(old, indent=2))
    make_tokenizer(case).save(str(folder / "tokenizer.json"))
    (folder / "tokenizer_config.json").write_text('{"bos_token": "<s>", "eos_token": "</s>"}')


def routing_is_clear(model: Any, ids: torch.Tensor) -> bool:
    """Whether no choice of experts is so close that a 16-bit cache could turn it."""
    used = getattr(model.config, "num_experts_per_tok", 0)
    routers = model(ids, output_router_logits=True).router_logits if used else []
    ranked = [logits.sort(descending=True).values for logits in routers]
    return all((scores[:, used - 1] - scores[:, used]).min() > 0.005 for scores in ranked)


def make_case(name: str, case: Case, folder: Path) -> None:
    save(case, folder)
    model = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    write_gguf(model, folder, case.style)
    tokenizer = make_tokenizer(case)
    random = np.random.default_rng(1)
    while True:
        text = "".join(random.choice(list(string.ascii_lowercase + "   "), case.letters))
        ids = torch.tensor([tokenizer.encode(text).ids])
        if routing_is_clear(model, ids):
            break
    # output_hidden_states gives the last layer's result only after the final norm.
    states: list[torch.Tensor] = []
    for layer in model.model.layers:
        layer.register_forward_hook(lambda module, inputs, result: states.append(result[0, -1]))
    model(ids).logits[0, -STORED_ROWS:].numpy().tofile(folder / "logits.f32")
    torch.stack(states).numpy().tofile(folder / "states.f32")
    ids.numpy().astype("<i4").tofile(folder / "ids.i32")
    (folder / "text.txt").write_text(text)
    print(name, ids.shape[1], "tokens")


def anonymous(member: tarfile.TarInfo) -> tarfile.TarInfo:
    mode = 0o755 if member.isdir() else 0o644
    return member.replace(mtime=0, mode=mode, uid=0, gid=0, uname="", gname="", deep=False)


if __name__ == "__main__":
    torch.set_grad_enabled(False)
    transformers.utils.logging.disable_progress_bar()
    with tempfile.TemporaryDirectory() as top, tarfile.open(sys.argv[1], "w:xz") as archive:
        for name, case in CASES.items():
            make_case(name, case, Path(top, name))
            archive.add(Path(top, name), name, filter=anonymous)
