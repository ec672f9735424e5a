"""Writes a GGUF with a published model's sizes and random weights: shaped_model.py OUT.gguf

The file's name picks them, as in qwen3-0.6b-Q8_0.gguf. A dense model's speed does not depend on
its weights' values, so such a file measures speed without a download. Its replies are noise.
"""

import sys
from pathlib import Path
from typing import NamedTuple

import gguf
import numpy as np


class Sizes(NamedTuple):
    family: str
    layers: int
    width: int
    hidden: int
    heads: int
    head_size: int
    vocabulary: int
    tied: bool = True
    kv_heads: int = 8


MODELS = {
    "qwen3-0.6b": Sizes("qwen3", 28, 1024, 3072, 16, 128, 151936),
    "llama3.2-1b": Sizes("llama", 16, 2048, 8192, 32, 64, 128256),
    "qwen3-4b": Sizes("qwen3", 36, 2560, 9728, 32, 128, 151936),
    "mistral-7b": Sizes("llama", 32, 4096, 14336, 32, 128, 32768, tied=False),
    "qwen2.5-3b": Sizes("qwen2", 36, 2048, 11008, 16, 128, 151936, kv_heads=2),
    "llama3.1-8b": Sizes("llama", 32, 4096, 14336, 32, 128, 128256, tied=False),
}
# Where a block keeps its f16 scales, and values for them that give weights of about 0.02.
SCALES = {"Q8_0": (0, [3e-4]), "Q6_K": (208, [1.5e-5]), "Q4_K": (0, [1e-4, 7.5e-4])}
generator = np.random.default_rng(0)


def random_rows(kind: str, rows: int, columns: int) -> np.ndarray:
    """The bytes of a matrix. A few random rows are repeated, which is quicker to make."""
    weight_type = gguf.GGMLQuantizationType[kind]
    if kind in SCALES:
        length, size = gguf.GGML_QUANT_SIZES[weight_type]
        blocks = generator.integers(256, size=(251, columns // length, size), dtype=np.uint8)
        start, scales = SCALES[kind]
        blocks[..., start : start + 2 * len(scales)] = np.array(scales, "<f2").view(np.uint8)
    else:
        values = generator.normal(0, 0.02, (251, columns)).astype(np.float32)
        blocks = gguf.quants.quantize(values, weight_type).view(np.uint8)
    return blocks.reshape(251, -1)[np.arange(rows) % 251]


def add_tensors(writer: gguf.GGUFWriter, sizes: Sizes, label: str) -> None:
    def matrix(name: str, rows: int, columns: int, sensitive: bool = False) -> None:
        kind = label if label != "Q4_K_M" else "Q6_K" if sensitive else "Q4_K"
        data = random_rows(kind, rows, columns)
        writer.add_tensor(f"{name}.weight", data, raw_dtype=gguf.GGMLQuantizationType[kind])

    # With norms of 1, a deep random network magnifies rounding until no two engines agree.
    def norm(name: str, length: int) -> None:
        writer.add_tensor(f"{name}.weight", np.full(length, 0.25, np.float32))

    matrix("token_embd", sizes.vocabulary, sizes.width, sizes.tied)
    norm("output_norm", sizes.width)
    if not sizes.tied:
        matrix("output", sizes.vocabulary, sizes.width, True)
    edge = sizes.layers // 8
    for layer in range(sizes.layers):
        # Q4_K_M spends more bits on the outer layers and on every third one between them.
        sensitive = not edge <= layer < 7 * sizes.layers // 8 or (layer - edge) % 3 == 2
        block = f"blk.{layer}"
        norm(f"{block}.attn_norm", sizes.width)
        norm(f"{block}.ffn_norm", sizes.width)
        if sizes.family == "qwen3":
            norm(f"{block}.attn_q_norm", sizes.head_size)
            norm(f"{block}.attn_k_norm", sizes.head_size)
        if sizes.family == "qwen2":
            for name, heads in zip(
                "qkv", (sizes.heads, sizes.kv_heads, sizes.kv_heads), strict=True
            ):
                bias = generator.normal(0, 0.1, heads * sizes.head_size).astype(np.float32)
                writer.add_tensor(f"{block}.attn_{name}.bias", bias)
        matrix(f"{block}.attn_q", sizes.heads * sizes.head_size, sizes.width)
        matrix(f"{block}.attn_k", sizes.kv_heads * sizes.head_size, sizes.width)
        matrix(f"{block}.attn_v", sizes.kv_heads * sizes.head_size, sizes.width, sensitive)
        matrix(f"{block}.attn_output", sizes.width, sizes.heads * sizes.head_size)
        matrix(f"{block}.ffn_gate", sizes.hidden, sizes.width)
        matrix(f"{block}.ffn_up", sizes.hidden, sizes.width)
        matrix(f"{block}.ffn_down", sizes.width, sizes.hidden, sensitive)


def add_vocabulary(writer: gguf.GGUFWriter, size: int) -> None:
    tokens = [*gguf.vocab.bytes_to_unicode().values(), "ab"]
    tokens += [f"word{number}" for number in range(size - len(tokens) - 2)]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("qwen2")
    writer.add_token_list([*tokens, "<|im_start|>", "<|im_end|>"])
    writer.add_token_types([1] * len(tokens) + [3, 3])
    writer.add_token_merges(["a b"])
    writer.add_bos_token_id(size - 2)
    writer.add_eos_token_id(size - 1)


def write_model(path: Path) -> None:
    name, label = path.stem.rsplit("-", 1)
    sizes = MODELS[name]
    writer = gguf.GGUFWriter(path, sizes.family)
    writer.add_block_count(sizes.layers)
    writer.add_context_length(32768)
    writer.add_embedding_length(sizes.width)
    writer.add_feed_forward_length(sizes.hidden)
    writer.add_head_count(sizes.heads)
    writer.add_head_count_kv(sizes.kv_heads)
    writer.add_key_length(sizes.head_size)
    writer.add_value_length(sizes.head_size)
    writer.add_layer_norm_rms_eps(1e-6)
    add_vocabulary(writer, sizes.vocabulary)
    add_tensors(writer, sizes, label)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    write_model(Path(sys.argv[1]))
