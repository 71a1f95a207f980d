"""A model that is written while it loads, in a process of its own, which a signal could end."""

import subprocess
import sys

import numpy as np
import onnx
import pytest
from onnx import helper

from operators.harness import graph

LAYERS = 40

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
        target.write_bytes(content)
    elif how == "overwrite":
        with target.open("r+b", buffering=0) as file:
            file.write(content)
    else:
        target.with_suffix(".new").write_bytes(content)
        os.replace(target.with_suffix(".new"), target)

def load():
    try:
        session = whittle.InferenceSession(folder / "live/model.onnx", threads=1)
    except whittle.Error:
        return "error"
    outputs = session.run(None, {"x": np.ones((1, 1), np.float32)})
    return "+".join(map(str, np.unique(outputs).astype(int)))

start = time.perf_counter()
print(load())
duration = time.perf_counter() - start
for turn in range(60):
    writer = threading.Timer(random.Random(turn).random() * duration / 2, change, [versions[1 - turn % 2]])
    writer.start()
    print(load())
    writer.join()
print(load())
"""


def save(folder, weight, external):
    weights = {f"w{layer}": np.full((1, 30_000), weight, np.float32) for layer in range(LAYERS)}
    nodes = [helper.make_node("MatMul", ["x", name], [f"y{name}"]) for name in weights]
    case = graph(
        nodes, {"x": np.ones((1, 1), np.float32)}, [f"y{name}" for name in weights], initializers=weights
    )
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
