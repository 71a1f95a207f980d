"""A model that is written while it loads, in a process of its own, which a signal could end."""

import subprocess
import sys

import numpy as np
import onnx
import pytest
from onnx import helper

from operators.harness import graph

# Prints what each load gave, while a thread changes a file now and then, in one step as far as it can.
RACE = """
import os, random, sys, threading, time
from pathlib import Path
import numpy as np, whittle

folder, name, how = Path(sys.argv[1]), sys.argv[2], sys.argv[3]
target = folder / "live" / name
versions = [(folder / version / name).read_bytes() for version in "12"]

def change(content):
    if how == "truncate":
        with target.open("wb") as file:
            time.sleep(0.002)
            file.write(content)
    elif how == "overwrite":
        with target.open("r+b", buffering=0) as file:
            file.write(content)
    else:
        target.with_suffix(".new").write_bytes(content)
        os.replace(target.with_suffix(".new"), target)

durations = []

def load():
    start = time.perf_counter()
    try:
        session = whittle.InferenceSession(folder / "live/model.onnx", threads=1)
    except whittle.Error:
        return "error"
    durations.append(time.perf_counter() - start)
    (weights,) = session.run(None, {"x": np.ones((1, 1), np.float32)})
    return "+".join(map(str, np.unique(weights).astype(int)))

print(load(), load())
for turn in range(60):
    writer = threading.Timer(random.Random(turn).random() * min(durations), change, [versions[1 - turn % 2]])
    writer.start()
    print(load())
    writer.join()
print(load())
"""


def save(folder, weight, external):
    # Small weights are read as the file is parsed, and large ones as they are packed.
    sizes = [30_000 if layer % 50 == 0 else 500 for layer in range(1000)]
    weights = {f"w{layer}": np.full((1, size), weight, np.float32) for layer, size in enumerate(sizes)}
    nodes = [helper.make_node("MatMul", ["x", name], [f"y{name}"]) for name in weights]
    nodes.append(helper.make_node("Concat", [f"y{name}" for name in weights], ["y"], axis=1))
    case = graph(nodes, {"x": np.ones((1, 1), np.float32)}, ["y"], initializers=weights)
    folder.mkdir()
    onnx.save(case.model, folder / "model.onnx", save_as_external_data=external, location="weights.bin")


@pytest.mark.parametrize("how", ["truncate", "overwrite", "replace"])
@pytest.mark.parametrize("name", ["model.onnx", "weights.bin"])
def test_a_load_gives_one_version_or_an_error(tmp_path, name, how):
    for folder, weight in ("1", 1), ("2", 2), ("live", 1):
        save(tmp_path / folder, weight, external=name == "weights.bin")

    results = subprocess.check_output([sys.executable, "-c", RACE, tmp_path, name, how], text=True).split()

    assert (results[0], results[-1]) == ("1", "1")
    # A model that another takes the place of, as a careful deployment does it, still loads.
    assert set(results) <= ({"1", "2"} if (name, how) == ("model.onnx", "replace") else {"1", "2", "error"})
