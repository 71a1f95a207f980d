"""Measure a package for a LightGBM model of 500 trees against onnxruntime, on one thread.

Both are called through Python, and through their C APIs if a libonnxruntime.so is at hand.
Exit status: 0 done, 1 a build failed or the outputs disagree, 2 bad usage.

example: bench/run trees
"""

import argparse
import itertools
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray

import whittle
from model_recipes import cache

from . import machine
from .packages import Builder, library_bytes
from .worker import BenchError

MODEL = "lightgbm_500"
# A server sees other rows all the time. One row again and again lets the CPU learn its way through the trees.
CASES = {
    "1 row, the same each time": (1, 1),
    "1 row, another each time": (1, 2000),
    "10,000 rows": (10_000, 1),
}
ROWS_IN_ROUND = 2000

# Makes the number of runs that it is given, and returns the CPU seconds of one.
Timer = Callable[[int], float]


def python_timer(session: Any, batches: NDArray[np.float32]) -> Timer:
    feeds = [{"X": batch} for batch in batches]

    def seconds(runs: int) -> float:
        start = time.thread_time()
        for feed in itertools.islice(itertools.cycle(feeds), runs):
            session.run(None, feed)
        return (time.thread_time() - start) / runs

    return seconds


def c_timer(command: list[str | Path], batches: NDArray[np.float32]) -> Timer:
    def seconds(runs: int) -> float:
        arguments = [*command, *map(str, (*batches.shape, runs))]
        return float(
            subprocess.run(arguments, input=batches.tobytes(), capture_output=True, check=True).stdout
        )

    return seconds


def compile_caller(package: Path, folder: Path) -> Path:
    repo, program = Path(__file__).parents[1], folder / "call_trees"
    includes = [f"-I{package}/include", f"-I{repo}/tools/lib"]
    library = (package / "lib/libwhittle.so").resolve()
    source = Path(__file__).with_name("call_trees.cpp")
    link: list[str | Path] = [library, f"-Wl,-rpath,{library.parent}", "-ldl"]
    subprocess.run(["c++", "-std=c++20", "-O2", *includes, source, *link, "-o", program], check=True)
    return program


def check_agreement(ours: Any, theirs: Any, x: NDArray[np.float32]) -> None:
    (labels, maps), (their_labels, their_maps) = (session.run(None, {"X": x}) for session in (ours, theirs))
    scores, their_scores = ([list(row.values()) for row in side] for side in (maps, their_maps))
    if not np.array_equal(labels, their_labels) or not np.allclose(scores, their_scores, atol=1e-5):
        raise BenchError("the outputs are not onnxruntime's")


def compare(ours: Timer, theirs: Timer, runs: int, rounds: int) -> str:
    pairs = [(ours(runs), theirs(runs)) for _ in range(rounds)]
    mine, other = (1e6 * statistics.median(side) for side in zip(*pairs, strict=True))
    return f"{mine:,.1f} | {other:,.1f} | {statistics.median(a / b for a, b in pairs):.2f}"


def measure(package: Path, folder: Path, rounds: int) -> None:
    model = cache.ensure(MODEL)
    x = np.load(model.with_suffix(".npz"))["X"]
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    sessions = whittle.InferenceSession(model, package, 1), onnxruntime.InferenceSession(model, options)
    check_agreement(*sessions, x)
    peer = next(Path(onnxruntime.__file__).parent.glob("capi/libonnxruntime.so*"), None)
    caller = compile_caller(package, folder)
    print(f"{machine.describe()['cpu']}; the library has {library_bytes(package):,} bytes.\n")
    print("| Input | Called from | Whittle, µs | onnxruntime, µs | Ratio |\n|---|---|--:|--:|--:|")
    for case, (rows, count) in CASES.items():
        batches = x[: rows * count].reshape(count, rows, -1)
        runs = max(ROWS_IN_ROUND // rows, 1)
        if peer:
            ours, theirs = (c_timer([caller, library, model], batches) for library in ("whittle", peer))
            print(f"| {case} | C | {compare(ours, theirs, runs, rounds)} |", flush=True)
        ours, theirs = (python_timer(session, batches) for session in sessions)
        print(f"| {case} | Python | {compare(ours, theirs, runs, rounds)} |", flush=True)


def main(toolchain: Path, words: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="bench/run trees", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--package", type=Path, help="measure this package instead of building one")
    parser.add_argument("--rounds", type=int, default=9, help="turns that each runtime takes (default: 9)")
    parser.add_argument("-o", "--output", type=Path, default=toolchain / "bench", help="for the package")
    arguments = parser.parse_args(words)
    arguments.output.mkdir(parents=True, exist_ok=True)
    builder = Builder(toolchain, arguments.output, "avx2" if machine.has_avx2() else None)
    try:
        package = arguments.package or builder.package(MODEL, [cache.ensure(MODEL)])
        measure(package, arguments.output, arguments.rounds)
    except BenchError as error:
        print(f"bench/run trees: {error}", file=sys.stderr)
        return 1
    return 0
