"""Measure how fast a 4-bit language model generates on one thread, and its peak memory, against onnxruntime.

example: python -m bench.generation --isa avx2
"""

import argparse
import json
import multiprocessing
import statistics
import subprocess
import time
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

import whittle
from model_recipes import cache
from model_recipes.agreement import disagreement
from model_recipes.catalog import CATALOG

from .__main__ import TOOLCHAIN
from .packages import Builder, library_bytes
from .worker import BenchError, resident_bytes

MODEL = "smollm2_int4"
CONTEXTS = (32, 1000)
# A prompt is fed in pieces, since the model gives 49,152 scores for every token.
PIECE = 32
ROUNDS, TOKENS_IN_ROUND = 10, 3
# The runtime, and how the cache gets from one run to the next.
WAYS = (
    ("whittle", "values"),
    ("whittle", "arrays"),
    ("onnxruntime", "values"),
    ("onnxruntime", "arrays"),
    ("onnxruntime", "shared buffers"),
)


class Generator:
    """Feeds the same tokens whatever the scores, so that every runtime does the same work."""

    def __init__(self, engine: str, way: str, model: Path, package: Path, most_tokens: int) -> None:
        self._way = way
        self._wrap: Any = whittle.OrtValue.ortvalue_from_numpy
        if engine == "whittle":
            self._session: Any = whittle.InferenceSession(model, package, threads=1)
        else:
            options = onnxruntime.SessionOptions()
            options.intra_op_num_threads = 1
            self._session = onnxruntime.InferenceSession(model, options)
            self._wrap = onnxruntime.OrtValue.ortvalue_from_numpy
        with np.load(model.with_suffix(".npz")) as sample:
            self._tokens = np.resize(sample["input_ids"], (1, most_tokens))
            self._names = [name for name in sample if name.startswith("past")]
            _, heads, _, size = sample[self._names[0]].shape
        self.cache_bytes = len(self._names) * heads * most_tokens * size * 4
        room = most_tokens if way == "shared buffers" else 0
        self._cache: list[Any] = [np.zeros((1, heads, room, size), np.float32) for _ in self._names]
        if way != "arrays":
            self._cache = [self._wrap(array) for array in self._cache]
        if way == "shared buffers":
            self._binding = self._session.io_binding()
            for name, value in zip(self._names, self._cache, strict=True):
                self._binding.bind_ortvalue_input(name, value)
                self._binding.bind_ortvalue_output(name.replace("past_key_values", "present"), value)
        self._seen = 0

    def step(self, count: int) -> Any:
        """The scores after `count` more tokens."""
        total = self._seen + count
        feeds = {
            "input_ids": self._tokens[:, self._seen : total],
            "attention_mask": np.ones((1, total), np.int64),
        }
        self._seen = total
        if self._way == "shared buffers":
            for name, array in feeds.items():
                self._binding.bind_cpu_input(name, array)
            self._binding.bind_output("logits")
            self._session.run_with_iobinding(self._binding)
            return self._binding.get_outputs()[-1].numpy()[0, -1]
        past = dict(zip(self._names, self._cache, strict=True))
        if self._way == "arrays":
            scores, *self._cache = self._session.run(None, feeds | past)
            return scores[0, -1]
        wrapped = {name: self._wrap(array) for name, array in feeds.items()}
        scores, *self._cache = self._session.run_with_ort_values(None, wrapped | past)
        return scores.numpy()[0, -1]

    def read_prompt(self, count: int) -> None:
        for start in range(0, count, PIECE):
            self.step(min(PIECE, count - start))


def speeds(model: Path, package: Path, context: int) -> list[dict[str, float]]:
    """Tokens in a second of CPU time, for each of WAYS. They take turns, so noise hits them alike."""
    most_tokens = context + 1 + ROUNDS * TOKENS_IN_ROUND
    generators = [Generator(*way, model, package, most_tokens) for way in WAYS]
    prompts = []
    for generator in generators:
        start = time.process_time()
        generator.read_prompt(context)
        prompts.append(context / (time.process_time() - start))
    scores = [generator.step(1) for generator in generators]
    if (error := disagreement(scores, scores[-1:] * len(scores))) > CATALOG[MODEL].tolerance:
        raise BenchError(f"the runtimes disagree by {error:.1e} of the scores' range")
    seconds: list[list[float]] = [[] for _ in WAYS]
    for _ in range(ROUNDS):
        for generator, times in zip(generators, seconds, strict=True):
            for _ in range(TOKENS_IN_ROUND):
                start = time.process_time()
                generator.step(1)
                times.append(time.process_time() - start)
    return [
        {"prompt": prompt, "generation": 1 / statistics.median(times)}
        for prompt, times in zip(prompts, seconds, strict=True)
    ]


def peak_and_cache_bytes(way: tuple[str, str], model: Path, package: Path) -> tuple[int, int]:
    """At the longest context, beyond what Python and its modules take. Call it in a new process."""
    before = resident_bytes("VmRSS")
    generator = Generator(*way, model, package, CONTEXTS[-1] + ROUNDS)
    generator.read_prompt(CONTEXTS[-1])
    for _ in range(ROUNDS):
        generator.step(1)
    return resident_bytes("VmHWM") - before, generator.cache_bytes


def llama_speeds(gguf: Path) -> list[float]:
    """llama-bench's own figures, which are of wall time."""
    depths = ",".join(map(str, CONTEXTS))
    command = ["llama-bench", "-m", str(gguf), "-t", "1", "-p", "0", "-n", "30", "-r", "3", "-d", depths]
    results = json.loads(subprocess.check_output([*command, "-o", "json"]))
    return [max(result["samples_ts"]) for result in results]


def print_row(cells: Sequence[object]) -> None:
    print("|", " | ".join(f"{cell:.0f}" if isinstance(cell, float) else str(cell) for cell in cells), "|")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--isa", default="avx2", help="for cc-build (default: avx2)")
    parser.add_argument("--package", type=Path, help="measure this one, and build nothing")
    parser.add_argument(
        "--gguf", type=Path, help="the same model for llama.cpp, whose llama-bench is on PATH"
    )
    arguments = parser.parse_args()
    model = cache.ensure(MODEL)
    package = arguments.package or Builder(TOOLCHAIN, TOOLCHAIN / "bench", arguments.isa).package(
        MODEL, [model]
    )

    measured = [speeds(model, package, context) for context in CONTEXTS]
    print_row(["Runtime", "Cache", *(f"Tokens/s at {n:,}" for n in CONTEXTS), "Prompt, tokens/s", "Peak, MB"])
    print_row(["---", "---", *["--:"] * (len(CONTEXTS) + 2)])
    for index, way in enumerate(WAYS):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            peak, cache_bytes = pool.submit(peak_and_cache_bytes, way, model, package).result()
        rates = [results[index]["generation"] for results in measured]
        print_row([*way, *rates, measured[-1][index]["prompt"], peak / 1e6])
    if arguments.gguf:
        print_row(["llama.cpp", "its own", *llama_speeds(arguments.gguf), "", ""])
    print(
        f"\nThe library has {library_bytes(package):,} bytes, the file {model.stat().st_size / 1e6:.0f} MB, "
        f"and the cache {cache_bytes / 1e6:.0f} MB."
    )


if __name__ == "__main__":
    main()
