"""Encodes the same texts with tellm and with Hugging Face tokenizers, each on one thread.

Each side starts a new process for each round, so that neither inherits a warm or a littered heap.

usage: tokenizer.py TIME_TOKENIZER FOLDER...
"""

import os
import random
import subprocess
import sys
import time
from multiprocessing import get_context
from pathlib import Path
from statistics import median
from typing import NamedTuple

from tokenizers import Tokenizer

MEGABYTE = 1_000_000
ROUNDS = 7


class Timing(NamedTuple):
    load: float
    encode: float
    ids: list[int]
    trie_bytes: int = 0


def texts() -> dict[str, str]:
    chance = random.Random(1)
    source = "".join(path.read_text() for path in sorted(Path(".").glob("[cu]*/**/*.[ch]")))
    letters = "".join(chance.choices("etaoinshrdlu", k=10 * MEGABYTE))
    return {
        "manuals": "".join(path.read_text() for path in sorted(Path("man").iterdir())),
        "C source": source[:MEGABYTE],
        "Chinese": "".join(chr(chance.randrange(0x4E00, 0x5A00)) for _ in range(MEGABYTE // 3)),
        "no spaces": letters[:MEGABYTE],
        "no spaces x10": letters,
    }


def time_tellm(program: str, folder: Path, text: str) -> Timing:
    load, encode, trie, *ids = subprocess.check_output(
        [program, folder], input=text.encode()
    ).split()
    return Timing(float(load), float(encode), list(map(int, ids)), int(trie))


def time_peer(folder: Path, text: str) -> Timing:
    launch = time.perf_counter()
    source = Tokenizer.from_file(str(folder / "tokenizer.json"))
    peer = source.compile()
    start = time.perf_counter()
    encoding = peer.encode(text, add_special_tokens=False)
    return Timing(start - launch, time.perf_counter() - start, encoding.ids)


def print_row(program: str, folder: Path, name: str, text: str) -> None:
    size = len(text.encode()) / MEGABYTE
    rounds = []
    for _ in range(ROUNDS if size < 2 else 3):
        with get_context("spawn").Pool(1) as process:
            theirs = process.apply(time_peer, (folder, text))
        ours = time_tellm(program, folder, text)
        if ours.ids != theirs.ids:
            sys.exit(f"{folder.name}, {name}: the ids differ")
        whole = (theirs.load + theirs.encode) / (ours.load + ours.encode)
        rounds.append(
            (size / ours.encode, size / theirs.encode, theirs.encode / ours.encode, whole)
        )
    figures = " | ".join(f"{median(column):.1f}" for column in zip(*rounds, strict=True))
    print(
        f"| {folder.name} | {name} | {size:.2f} | {figures} | {ours.trie_bytes / MEGABYTE:.1f} |",
        flush=True,
    )


def main() -> None:
    os.environ["TOKENIZERS_PARALLELISM"] = "false"
    print("| Vocabulary | Text | MB | tellm MB/s | Peer MB/s | Ratio | With loading | Trie MB |")
    for folder in map(Path, sys.argv[2:]):
        for name, text in texts().items():
            print_row(sys.argv[1], folder, name, text)


if __name__ == "__main__":
    main()
