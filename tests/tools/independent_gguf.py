"""Convert SmolLM2's safetensors to GGUF with the gguf package and none of tellm's code.

    independent_gguf.py FOLDER OUT.gguf F16|Q8_0 [--widen]

SmolLM2's rows are 576 long, which the types with blocks of 256 cannot hold. --widen pads them
with zeros to 768, adding idle heads, and rescales the norms so that the outputs stay the same.
"""

import argparse
import json
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np

Json = dict[str, Any]


def read_bf16(path: Path) -> Iterator[tuple[str, np.ndarray]]:
    raw = np.memmap(path, mode="r")
    start = 8 + int(raw[:8].view("<u8")[0])
    for name, entry in json.loads(bytes(raw[8:start])).items():
        if name != "__metadata__":
            assert entry["dtype"] == "BF16"
            begin, end = entry["data_offsets"]
            bits = np.array(raw[start + begin : start + end]).view("<u2").astype("<u4") << 16
            yield name, bits.view("<f4").reshape(entry["shape"])


def interleave(rows: np.ndarray, head_size: int) -> np.ndarray:
    """Put row j of each head beside row j + head_size / 2, as the llama architecture wants."""
    order = np.arange(len(rows)).reshape(-1, 2, head_size // 2).transpose(0, 2, 1)
    return rows[order.ravel()]


def add_vocabulary(writer: gguf.GGUFWriter, folder: Path) -> None:
    tokenizer = json.loads((folder / "tokenizer.json").read_text())
    ids = tokenizer["model"]["vocab"]
    special = {token["id"] for token in tokenizer["added_tokens"] if token["special"]}
    kinds = gguf.TokenType
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(sorted(ids, key=ids.get))
    writer.add_token_types(
        [kinds.CONTROL if i in special else kinds.NORMAL for i in range(len(ids))]
    )
    gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(writer)


def convert(folder: Path, target: Path, kind: str, widen: bool) -> None:
    config: Json = json.loads((folder / "config.json").read_text())
    width, heads = config["hidden_size"], config["num_attention_heads"]
    head_size, group = width // heads, heads // config["num_key_value_heads"]
    wide = math.ceil(width / 256) * 256 if widen else width
    sizes = {width: wide, width // group: wide // group}

    writer = gguf.GGUFWriter(target, "llama")
    writer.add_name("SmolLM2 Instruct")
    writer.add_file_type(gguf.LlamaFileType[f"MOSTLY_{kind}"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(wide)
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(wide // head_size)
    writer.add_head_count_kv(wide // head_size // group)
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"] * width / wide)
    add_vocabulary(writer, folder)

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for source, values in read_bf16(folder / "model.safetensors"):
        name = names.get_name(source, try_suffixes=[".weight"])
        values = np.pad(values, [(0, sizes.get(size, size) - size) for size in values.shape])
        if ".attn_q." in name or ".attn_k." in name:
            values = interleave(values, head_size)
        if values.ndim == 1:
            writer.add_tensor(name, values * np.float32(math.sqrt(width / wide)))
        else:
            block_type = gguf.GGMLQuantizationType[kind]
            writer.add_tensor(name, gguf.quantize(values, block_type), raw_dtype=block_type)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("target", type=Path)
    parser.add_argument("kind", choices=["F16", "Q8_0"])
    parser.add_argument("--widen", action="store_true")
    convert(**vars(parser.parse_args()))
