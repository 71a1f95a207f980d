"""Show how the cost of loading and running grows with a graph's nodes and with its external weights.

Run it from the repository's root: python -m bench.scaling
"""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

from bench.patterns import PATTERNS, repeated

SIDE = 4096


def save(file: Path, nodes: list[onnx.NodeProto], width: int, weights: list[onnx.TensorProto]) -> Path:
    ports = [
        helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [1, width])
        for name in ("v0", nodes[-1].output[0])
    ]
    model = helper.make_model(
        helper.make_graph(nodes, "scaling", ports[:1], ports[1:], weights),
        opset_imports=[helper.make_opsetid("", 17)],
    )
    file.write_bytes(model.SerializeToString())
    return file


def many_nodes(folder: Path, count: int) -> Path:
    """Residual blocks, which the passes fuse."""
    nodes, weights = [], []
    for n in range(count // 4):
        weights += [
            numpy_helper.from_array(np.full(shape, 0.01, "f4"), f"{name}{n}")
            for name, shape in (("w", (8, 8)), ("b", (8,)))
        ]
        nodes += [
            helper.make_node("MatMul", [f"v{n}", f"w{n}"], [f"p{n}"]),
            helper.make_node("Add", [f"p{n}", f"b{n}"], [f"q{n}"]),
            helper.make_node("Add", [f"q{n}", f"v{n}"], [f"r{n}"]),
            helper.make_node("Tanh", [f"r{n}"], [f"v{n + 1}"]),
        ]
    return save(folder / "nodes.onnx", nodes, 8, weights)


def large_weights(folder: Path, layers: int) -> Path:
    block = np.full((SIDE, SIDE), 1 / SIDE, "f4").tobytes()
    weights = []
    with open(folder / "weights", "wb") as stream:
        for n in range(layers):
            weight = onnx.TensorProto(
                name=f"w{n}",
                dims=[SIDE, SIDE],
                data_type=onnx.TensorProto.FLOAT,
                data_location=onnx.TensorProto.EXTERNAL,
            )
            for key, value in (
                ("location", "weights"),
                ("offset", stream.tell()),
                ("length", stream.write(block)),
            ):
                weight.external_data.add(key=key, value=str(value))
            weights.append(weight)
    nodes = [helper.make_node("MatMul", [f"v{n}", f"w{n}"], [f"v{n + 1}"]) for n in range(layers)]
    return save(folder / "weights.onnx", nodes, SIDE, weights)


def measure(infer: Path, model: Path) -> tuple[float, float, float]:
    """The milliseconds of loading and of running, and the peak megabytes."""
    command = [
        "/usr/bin/time",
        "-f",
        "%M",
        str(infer),
        "-m",
        str(model),
        "-r",
        str(model.parent),
        "--threads",
        "1",
        "--json",
    ]
    results = [subprocess.run(command, capture_output=True, text=True, check=True) for _ in range(3)]
    load, run = (
        min(json.loads(result.stdout)["models"][0][key] for result in results)
        for key in ("load_ms", "run_ms")
    )
    return load, run, int(results[0].stderr.split()[-1]) * 1024 / 1e6


def show_costs(infer: Path, label: str, model: Path) -> None:
    load, run, peak = measure(infer, model)
    print(f"| {label} | {load:,.0f} ms | {run:,.1f} ms | {peak:,.0f} MB |")


def show_patterns(infer: Path, file: Path) -> None:
    counts = (1000, 10_000, 100_000)
    print("\n| Microseconds of loading a node |", " | ".join(f"{count:,} nodes" for count in counts), "|")
    for name, pattern in PATTERNS.items():
        cells = []
        for count in counts:
            onnx.save(repeated(pattern, count), file)
            cells.append(f"{measure(infer, file)[0] * 1000 / count:.1f}")
        print(f"| {name} |", " | ".join(cells), "|")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--infer", type=Path, default=Path("build/bin/cc-infer"))
    infer = parser.parse_args().infer
    with tempfile.TemporaryDirectory() as name:
        for count in (10_000, 100_000):
            show_costs(infer, f"{count:,} nodes", many_nodes(Path(name), count))
        for layers in (4, 40):
            show_costs(
                infer,
                f"{layers * SIDE * SIDE * 4 / 1e6:,.0f} MB of external weights",
                large_weights(Path(name), layers),
            )
        show_patterns(infer, Path(name) / "pattern.onnx")


if __name__ == "__main__":
    main()
