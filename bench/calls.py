"""Measure what it costs to call the stand-in from Python, against the real onnxruntime.

Exit status: 0 done, 1 a build failed or the outputs disagree, 2 bad usage.

example: bench/run calls
"""

import argparse
import os
import statistics
import subprocess
import sys
from pathlib import Path

import onnx

from model_recipes import cache

from . import machine
from .packages import Builder
from .worker import BenchError

ONE_NODE = '<ir_version: 8, opset_import: ["": 17]> g (float[8] x) => (float[8] y) { y = Relu(x) }'

# Each program prints microseconds, and which module it had. Both modules need numpy, so that is not timed.
START = """
import sys, time, numpy as np
start = time.perf_counter()
import onnxruntime as ort
options = ort.SessionOptions()
options.intra_op_num_threads = 1
session = ort.InferenceSession(sys.argv[1], options)
"""
REPORT = "print(1e6 * seconds, hasattr(ort, 'whittle_version'))"
LOAD = f"{START}seconds = time.perf_counter() - start\n{REPORT}"
CALL = f"""{START}
import timeit
feed = {{"x": np.arange(-4, 4, dtype="f")}}
assert session.run(None, feed)[0].sum() == 6
seconds = min(timeit.repeat(lambda: session.run(None, feed), number=2000, repeat=20)) / 2000
{REPORT}"""


def microseconds(program: str, model: Path, package: Path | None) -> float:
    environment = os.environ | {"PYTHONPATH": str(package / "python") if package else ""}
    command: list[str | Path] = [sys.executable, "-c", program, model]
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    if result.returncode or result.stdout.split()[1] != str(package is not None):
        raise BenchError(f"the run on {package or 'onnxruntime'} failed:\n{result.stderr}")
    return float(result.stdout.split()[0])


def measure(builder: Builder, folder: Path, rounds: int) -> None:
    one_node, minilm = folder / "one_node.onnx", cache.ensure("minilm")
    onnx.save(onnx.parser.parse_model(ONE_NODE), one_node)
    package = builder.package("stand_in", [one_node, minilm], "--api", "onnxruntime")
    print(f"{machine.describe()['cpu']}\n")
    print("| | Whittle, µs | onnxruntime, µs | Ratio |\n|---|--:|--:|--:|")
    cases = {"A run of one node": (CALL, one_node), "Importing, and loading MiniLM": (LOAD, minilm)}
    for case, (program, model) in cases.items():
        pairs = [[microseconds(program, model, side) for side in (package, None)] for _ in range(rounds)]
        ours, theirs = (statistics.median(side) for side in zip(*pairs, strict=True))
        print(f"| {case} | {ours:,.1f} | {theirs:,.1f} | {statistics.median(a / b for a, b in pairs):.2f} |")


def main(toolchain: Path, words: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="bench/run calls", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--rounds", type=int, default=9, help="turns that each runtime takes (default: 9)")
    parser.add_argument("-o", "--output", type=Path, default=toolchain / "bench", help="for the package")
    arguments = parser.parse_args(words)
    arguments.output.mkdir(parents=True, exist_ok=True)
    try:
        measure(Builder(toolchain, arguments.output, None), arguments.output, arguments.rounds)
    except BenchError as error:
        print(f"bench/run calls: {error}", file=sys.stderr)
        return 1
    return 0
