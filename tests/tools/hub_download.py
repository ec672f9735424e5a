"""Gets a model through huggingface_hub, has it check its cache, and prints the model's folder."""

import sys
from pathlib import Path

from huggingface_hub import hf_hub_download, scan_cache_dir

FILES = ["config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors"]


def main() -> None:
    folders = {Path(hf_hub_download(sys.argv[1], name)).parent for name in FILES}
    if warnings := scan_cache_dir().warnings:
        sys.exit(f"the cache is corrupt: {warnings}")
    print(*folders)


if __name__ == "__main__":
    main()
