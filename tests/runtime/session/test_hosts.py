"""What the runtime takes from its host: tensors, bools as others write them, and a share of the CPUs."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest

import whittle
from whittle import ErrorCode

pytestmark = pytest.mark.usefixtures("build_dir")


def parse(graph):
    return onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 21]> {graph}')


def test_a_caller_writes_inputs_chooses_outputs_and_provides_their_memory(compile_host, tmp_path):
    model = parse("g (float[2] x) => (float[2] sum, float[2] product) {sum = Add(x, x) product = Mul(x, x)}")
    model.producer_name = "maker"
    onnx.helper.set_model_props(model, {"rate": "16000"})
    onnx.save(model, tmp_path / "m.onnx")

    output = subprocess.check_output([compile_host("own_tensors.c"), tmp_path / "m.onnx"], text=True)

    errors = [f"error {code.value}" for code in (ErrorCode.INVALID_ARGUMENT, ErrorCode.CANCELLED)]
    assert output.splitlines() == ["maker rate=16000", "0 9", "25 9", *errors]


def test_any_byte_but_zero_is_true():
    model = parse(
        "g (bool[4] a, bool[4] b) => (bool[4] differ, float[4] y) {differ = Xor(a, b) y = Cast<to=1>(a)}"
    )
    a, b = np.array([[255, 2, 0, 128], [1, 0, 255, 255]], "u1")

    differ, y = whittle.InferenceSession(model.SerializeToString()).run(
        None, {"a": a.view(bool), "b": b.view(bool)}
    )

    assert differ.view("u1").tolist() == [0, 1, 1, 0] and y.tolist() == [1, 1, 0, 1]
    assert a.tolist() == [255, 2, 0, 128]


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two CPUs")
@pytest.mark.parametrize(
    ("files", "most"),
    [
        ({"a/b/cpu.max": "max 100000"}, 256),
        ({"a/b/cpu.max": "50000 100000"}, 1),
        ({"a/b/cpu.max": "150000 100000"}, 2),
        ({"a/b/cpu.max": "max 100000", "a/cpu.max": "100000 100000"}, 1),
        ({"cpu/cpu.cfs_quota_us": "100000", "cpu/cpu.cfs_period_us": "100000"}, 1),
        ({"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 256),
    ],
)
def test_the_default_threads_stay_within_a_containers_quota(files, most, tmp_path):
    texts = {f"sys/fs/cgroup/{name}": text for name, text in files.items()} | {"proc/self/cgroup": "0::/a/b"}
    for name, text in texts.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    shim = tmp_path / "other_root.so"
    source = Path(__file__).with_name("programs") / "other_root.c"
    subprocess.run(["cc", "-shared", "-fPIC", source, "-o", shim], check=True)
    onnx.save(parse("g (float[500, 500] x) => (float[500, 500] y) {y = MatMul(x, x)}"), tmp_path / "m.onnx")
    program = """
import os, numpy, whittle
before = len(os.listdir("/proc/self/task"))
session = whittle.InferenceSession("m.onnx")
session.run(None, {"x": numpy.ones((500, 500), "f")})
print(len(os.listdir("/proc/self/task")) - before + 1)
"""
    environment = os.environ | {"LD_PRELOAD": str(shim), "PYTHONPATH": os.pathsep.join(sys.path)}

    threads = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, env=environment)

    assert int(threads) == min(most, len(os.sched_getaffinity(0)))
