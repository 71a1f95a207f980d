"""Initializers that are also inputs, and that a run may replace."""

import itertools
import os
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import numpy_helper

import whittle
from operators.harness import assert_same, check_error, floats, random
from operators.text_models import parsed
from toolchain.support import run
from whittle import ErrorCode

MB = 1 << 20
X = floats(1, -2, 3)
ADD = parsed("g (float[3] x, float[N] w) => (y) <float[3] w = {1, 1, 1}> { y = Add(x, w) }", x=X)


def network(listed):
    """Weights that passes fold, pack, transpose and capture. Those in `listed` are inputs too."""
    rng = np.random.default_rng(0)
    shapes = {"filter": (16, 8, 3, 3), "scale": (16,), "matrix": (64, 64), "table": (64, 64)}
    weights = {name: random(rng, shape, low=-0.3, high=0.3) for name, shape in shapes.items()}
    inputs = "".join(f", float[{', '.join(map(str, shapes[name]))}] {name}" for name in listed)
    case = parsed(
        f"""g (float[1, 8, 4, 4] x, bool c{inputs}) => (y, z) {{
          image = Conv(x, filter)
          variance = Exp(scale)
          normal = BatchNormalization(image, scale, scale, scale, variance)
          flat = Flatten(normal)
          hidden = MatMul(flat, matrix)
          turned = Transpose(table)
          y = MatMul(hidden, turned)
          z = If(c) <then_branch = t () => (float[1, 64] r) {{ r = MatMul(y, matrix) }},
                     else_branch = e () => (float[1, 64] s) {{ s = Neg(y) }}>
        }}""",
        x=random(rng, (1, 8, 4, 4)),
        c=True,
    )
    case.model.graph.initializer.extend(
        numpy_helper.from_array(value, name) for name, value in weights.items()
    )
    return case, {name: random(rng, shapes[name], low=-0.3, high=0.3) for name in listed}


def subsets(names):
    return [chosen for size in range(len(names) + 1) for chosen in itertools.combinations(names, size)]


@pytest.mark.parametrize("listed", subsets(["filter", "scale", "matrix", "table"])[1:], ids="-".join)
@pytest.mark.parametrize("external", [False, True])
def test_any_of_them_may_be_fed(listed, external, tmp_path):
    case, others = network(listed)
    peer = onnxruntime.InferenceSession(case.model.SerializeToString())
    onnx.save(case.model, tmp_path / "model.onnx", save_as_external_data=external)
    session = whittle.InferenceSession(tmp_path / "model.onnx")
    for file in tmp_path.iterdir():
        file.write_bytes(b"")

    for ports in "get_inputs", "get_overridable_initializers":
        ours, theirs = ([(p.name, p.type, p.shape) for p in getattr(s, ports)()] for s in (session, peer))
        assert ours == theirs
    for fed in reversed(subsets(listed)):
        feeds = case.feeds | {name: others[name] for name in fed}
        assert_same(session.run(None, feeds), peer.run(None, feeds), tolerance=1e-4)


def test_a_fed_value_is_checked_against_the_declared_input():
    session = whittle.InferenceSession(ADD.model.SerializeToString())
    assert_same(session.run(None, {"x": X, "w": floats(5)}), [X + 5])
    assert_same(session.run(None, {"x": X, "w": None}), [X + 1])
    with pytest.raises(whittle.Error, match="input 'w': its shape must be"):
        session.run(None, {"x": X, "w": X[None]})


def test_before_ir_version_4_they_are_constants():
    case = parsed("g (float[3] x, float[3] w) => (y) <float[3] w = {1, 1, 1}> { y = Add(x, w) }", x=X, w=X)
    case.model.ir_version = 3
    assert whittle.InferenceSession(case.model.SerializeToString()).get_overridable_initializers() == []
    check_error(case, "it is a constant and cannot be fed")


def product(listed):
    """A matrix of 4 MB, packed, and a bias."""
    case = parsed(
        f"g (float[M, 1024] x, {listed}) => (y) <float[1] b = {{1}}> {{ p = MatMul(x, w)  y = Add(p, b) }}",
        x=np.ones((1, 1024), np.float32),
    )
    case.model.graph.initializer.append(numpy_helper.from_array(np.ones((1024, 1024), np.float32), "w"))
    return case


def test_other_weights_are_held_once(tmp_path):
    case = product("float[1] b")
    onnx.save(case.model, tmp_path / "model.onnx")
    # Room for the packed matrix, and for one more copy while it is packed.
    session = whittle.InferenceSession(tmp_path / "model.onnx", options={"memory_limit": 9 * MB})
    assert session.run(None, case.feeds | {"b": floats(3)})[0].tolist() == [[1027] * 1024]


def test_a_session_loads_even_if_the_graph_for_overriding_does_not_fit(tmp_path):
    case = product("float[1024, N] w")
    # Only the second graph holds this default of 8 MB.
    case.model.graph.initializer.append(numpy_helper.from_array(np.zeros(2 * MB, np.float32), "unused"))
    case.model.graph.input.add(name="unused")
    onnx.save(case.model, tmp_path / "model.onnx")
    override = case.feeds | {"w": np.full((1024, 2), 2, np.float32)}
    tight, ample = (
        whittle.InferenceSession(tmp_path / "model.onnx", options={"memory_limit": limit * MB})
        for limit in (9, 18)
    )

    assert ample.run(None, override)[0].tolist() == [[2049] * 2]
    with pytest.raises(whittle.Error, match="memory_limit") as caught:
        tight.run(None, override)
    assert caught.value.code == ErrorCode.OUT_OF_MEMORY
    # This needs 2 MB, so the second graph must have given back what it took.
    many = {"x": np.ones((512, 1024), np.float32)}
    assert np.all(tight.run(None, many)[0] == 1025)


def test_a_library_without_the_call_still_runs(tmp_path, full_package, monkeypatch):
    """Packages of earlier releases lack it."""
    archive = Path(os.environ.get("WHITTLE_PACKAGE") or full_package) / "lib/libwhittle.a"
    (tmp_path / "exports").write_text("{ global: whittle_*; local: whittle_session_overridable; };")
    flags = [f"-Wl,--version-script={tmp_path}/exports,--whole-archive", archive, "-Wl,--no-whole-archive"]
    run("cc", "-shared", *flags, "-lm", "-o", tmp_path / "libwhittle.so")
    monkeypatch.setenv("WHITTLE_PACKAGE", str(tmp_path / "libwhittle.so"))

    session = whittle.InferenceSession(ADD.model.SerializeToString())

    assert session.get_overridable_initializers() == []
    assert_same(session.run(None, {"x": X}), [X + 1])


def test_a_package_overrides_only_if_it_was_collected_for_that(cc, tmp_path):
    onnx.save(ADD.model, tmp_path / "add.onnx")
    cc("cc-collect", "-o", tmp_path / "run", "-m", tmp_path / "add.onnx")
    (stats,) = tmp_path.glob("run.pid*.csv")
    rows = stats.read_text().splitlines(keepends=True)
    (tmp_path / "earlier.csv").write_text("".join(row for row in rows if "overridable" not in row))
    cc("cc-build", stats, "--isa", "baseline", "-o", tmp_path / "with")
    cc("cc-build", tmp_path / "earlier.csv", "--isa", "baseline", "-o", tmp_path / "without")
    collected, earlier = (
        whittle.InferenceSession(tmp_path / "add.onnx", tmp_path / p) for p in ("with", "without")
    )

    assert_same(collected.run(None, {"x": X, "w": X}), [2 * X])
    assert_same(earlier.run(None, {"x": X}), [X + 1])
    with pytest.raises(whittle.Error, match=r"(?s)overridable_initializers, at 'w'.*cc-build") as caught:
        earlier.run(None, {"x": X, "w": X})
    assert caught.value.code == ErrorCode.NOT_IN_PACKAGE
