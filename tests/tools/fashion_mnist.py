"""Trains the two example graphs on Fashion-MNIST with NumPy, then checks `tellm run` on them.

Usage: fashion_mnist.py TELLM DATA_FOLDER OUTPUT_FOLDER
"""

import gzip
import json
import shutil
import struct
import subprocess
import sys
from pathlib import Path

import numpy as np

EXAMPLES = {"fashion-mnist": ["hidden"], "branches": ["top", "bottom"]}
HIDDEN = 128
EPOCHS = 8
BATCH = 200
LEAST_ACCURACY = 0.86
# Two chances closer than this are a tie; no chance may differ from NumPy's by more.
ROUNDING = 1e-4

Weights = dict[str, np.ndarray]


def read_set(folder: Path, name: str) -> tuple[np.ndarray, np.ndarray]:
    images = gzip.decompress((folder / f"{name}-images-idx3-ubyte.gz").read_bytes())
    labels = gzip.decompress((folder / f"{name}-labels-idx1-ubyte.gz").read_bytes())
    pixels = np.frombuffer(images, np.uint8, offset=16).reshape(-1, 784)
    return pixels / np.float32(255), np.frombuffer(labels, np.uint8, offset=8)


class Pass:
    """One batch through a network. With several branches, each is normalised before the sum."""

    def __init__(self, weights: Weights, branches: list[str], pixels: np.ndarray) -> None:
        self.weights = weights
        self.parts = dict(zip(branches, np.split(pixels, len(branches), axis=1), strict=True))
        self.hidden = {}
        self.scales = {}
        for name, part in self.parts.items():
            hidden = np.maximum(part @ weights[f"{name}.weight"].T + weights[f"{name}.bias"], 0)
            if len(branches) > 1:
                self.scales[name] = ((hidden**2).mean(1, keepdims=True) + 1e-5) ** -0.5
                hidden *= self.scales[name]
            self.hidden[name] = hidden
        self.sum = np.sum(list(self.hidden.values()), axis=0)
        scores = self.sum @ weights["scores.weight"].T + weights["scores.bias"]
        powers = np.exp(scores - scores.max(1, keepdims=True))
        self.chances = powers / powers.sum(1, keepdims=True)

    def gradients(self, labels: np.ndarray) -> Weights:
        error = (self.chances - np.eye(10, dtype=np.float32)[labels]) / len(labels)
        found = {"scores.weight": error.T @ self.sum, "scores.bias": error.sum(0)}
        for name, hidden in self.hidden.items():
            back = error @ self.weights["scores.weight"]
            if self.scales:
                back = self.scales[name] * (back - hidden * (back * hidden).mean(1, keepdims=True))
            back *= hidden > 0
            found |= {f"{name}.weight": back.T @ self.parts[name], f"{name}.bias": back.sum(0)}
        return found


def train(branches: list[str], pixels: np.ndarray, labels: np.ndarray) -> Weights:
    """Gradient descent with momentum, at a rate that falls to zero."""
    random = np.random.default_rng(1)
    shapes = dict.fromkeys(branches, (HIDDEN, 784 // len(branches))) | {"scores": (10, HIDDEN)}
    weights = {}
    for name, shape in shapes.items():
        weights[f"{name}.weight"] = random.standard_normal(shape, np.float32) / shape[1] ** 0.5
        weights[f"{name}.bias"] = np.zeros(shape[0], np.float32)
    speeds = {name: np.zeros_like(weight) for name, weight in weights.items()}
    order = np.concatenate([random.permutation(len(labels)) for _ in range(EPOCHS)])
    batches = order.reshape(-1, BATCH)
    for step, batch in enumerate(batches):
        for name, gradient in (
            Pass(weights, branches, pixels[batch]).gradients(labels[batch]).items()
        ):
            speeds[name] = 0.9 * speeds[name] + gradient
            weights[name] -= 0.07 * (1 - step / len(batches)) * speeds[name]
    return weights


def write_safetensors(path: Path, weights: Weights) -> None:
    header = {}
    data = b""
    for name, weight in weights.items():
        offsets = [len(data), len(data) + weight.nbytes]
        header[name] = {"dtype": "F32", "shape": weight.shape, "data_offsets": offsets}
        data += weight.astype("<f4").tobytes()
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    path.write_bytes(struct.pack("<Q", len(text)) + text + data)


def check(command: list[str], expected: np.ndarray, labels: np.ndarray) -> bool:
    result = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    chosen = np.array(result["argmax"])
    accuracy = (chosen == labels).mean()
    differing = (chosen != expected.argmax(1)).sum()
    wrong = (expected.max(1) - expected[np.arange(len(labels)), chosen] > ROUNDING).sum()
    distance = np.abs(np.array(result["output"]) - expected).max()
    passed = bool(accuracy >= LEAST_ACCURACY and wrong == 0 and distance <= ROUNDING)
    print(
        f"{'ok' if passed else 'FAILED'}: {' '.join(command)}\n"
        f"    accuracy {accuracy:.2%} on {len(labels)} pictures in {result['latency_ms']:.0f} ms; "
        f"argmax differs from NumPy's on {wrong} (and {differing - wrong} ties); "
        f"chances within {distance:.1e}"
    )
    return passed


def main() -> int:
    tellm, data, output = sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3])
    if not data.is_dir():
        sys.exit(f"{data} is missing: install the package dataset-fashion-mnist")
    training = read_set(data, "train")
    pixels, labels = read_set(data, "t10k")
    output.mkdir(parents=True, exist_ok=True)
    pixels.astype("<f4").tofile(output / "test.f32")
    pixels[0].astype("<f4").tofile(output / "boot.f32")
    passed = True
    for name, branches in EXAMPLES.items():
        weights = train(branches, *training)
        write_safetensors(output / f"{name}.safetensors", weights)
        graph = shutil.copy(f"models/graphs/{name}.yaml", output)
        command = [tellm, "run", str(graph), str(output / "test.f32"), "--json"]
        command += ["--schedule", "parallel"] if len(branches) > 1 else []
        passed &= check(command, Pass(weights, branches, pixels).chances, labels)
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
