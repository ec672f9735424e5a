"""Encodes the same texts with tellm and with Hugging Face tokenizers, each on one thread.

usage: tokenizer.py TIME_TOKENIZER FOLDER...
"""

import os
import random
import statistics
import subprocess
import sys
import time
from pathlib import Path

from tokenizers import Tokenizer

MEGABYTE = 1_000_000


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


def main() -> None:
    os.environ["TOKENIZERS_PARALLELISM"] = "false"
    print("| Vocabulary | Text | MB | tellm MB/s | tokenizers MB/s | Ratio | Trie MB |")
    for folder in map(Path, sys.argv[2:]):
        for name, text in texts().items():
            data = text.encode()
            ours, theirs = [], []
            for _ in range(3 if len(data) < 2 * MEGABYTE else 1):
                peer = Tokenizer.from_file(str(folder / "tokenizer.json")).compile()
                start = time.perf_counter()
                expected = peer.encode(text, add_special_tokens=False)
                theirs.append(time.perf_counter() - start)
                words = subprocess.check_output([sys.argv[1], folder], input=data).split()
                ours.append(float(words[0]))
                if list(map(int, words[2:])) != expected.ids:
                    sys.exit(f"{folder.name}, {name}: the ids differ")
            size = len(data) / MEGABYTE
            speed, peer_speed = size / statistics.median(ours), size / statistics.median(theirs)
            print(
                f"| {folder.name} | {name} | {size:.2f} | {speed:.1f} | {peer_speed:.1f} "
                f"| {speed / peer_speed:.1f} | {int(words[1]) / MEGABYTE:.1f} |"
            )


if __name__ == "__main__":
    main()
