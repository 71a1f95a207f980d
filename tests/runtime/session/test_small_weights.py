"""keep_compact fires where it should, and weights then take about as much memory as they do in the file."""

import subprocess
import sys

import ml_dtypes
import numpy as np
import onnx
import pytest

import whittle
from operators.harness import check, onnxruntime, random
from session.models import model
from session.test_memory import MEASURE
from session.test_passes import ERF_GELU

RNG = np.random.default_rng(0)
PRODUCT = "f = DequantizeLinear{}(w, s)  y = MatMul(x, f)"
TIED = "f = DequantizeLinear<axis=0>(w, s)  e = Gather(f, i)  t = Transpose(f)  y = MatMul(e, t)"
NBITS = "y = com.microsoft.MatMulNBits<K={0}, N={0}, block_size=32>(x, w, s)"
GATHER = "y = com.microsoft.GatherBlockQuantized<block_size=32>(w, i, s)"


def cases(size):
    """For each name: whether the pass changes it, and the model."""

    def case(body, dtype, scales=(), shape=(size, size), x=np.float32):
        weights = {"w": RNG.integers(0, 8, shape, np.int8).astype(dtype)}
        weights["s"] = random(RNG, scales, low=0.001, high=0.002)
        feeds = {"x": (random(RNG, (3, size), low=0, high=1) / size).astype(x), "i": np.array([5, -1])}
        made = model(body, feeds, weights if "s)" in body else {"w": weights["w"]}, opset=21)
        made.model.opset_import.add(domain="com.microsoft", version=1)
        return made

    blocks = size // 32
    return {
        "f16": (True, case("y = MatMul(x, w)", np.float16, x=np.float16)),
        "f16 in a Gemm": (True, case("y = Gemm<transB=1>(x, w)", np.float16, x=np.float16)),
        "int8": (True, case(PRODUCT.format(""), np.int8, (size,))),
        "int4": (True, case(PRODUCT.format("<axis=0, block_size=32>"), ml_dtypes.int4, (blocks, size))),
        "tied int4": (True, case(TIED, ml_dtypes.uint4, (size,))),
        "MatMulNBits": (False, case(NBITS.format(size), np.uint8, (size, blocks), (size, blocks, 16))),
        "GatherBlockQuantized": (False, case(GATHER, ml_dtypes.int4, (size, blocks))),
        "scales along the depth": (False, case(PRODUCT.format("<axis=0>"), np.int8, (size,))),
    }


SMALL = cases(64)


@pytest.mark.parametrize("name", SMALL)
def test_the_pass_fires_and_keeps_the_answer(name, collect_gates):
    changes, case = SMALL[name]

    assert ("keep_compact" in collect_gates(case, "passes")) == changes
    check(case, onnxruntime, tolerance=2e-3 if "f16" in name else 1e-5)


@pytest.fixture(scope="module")
def large():
    return cases(4096)


@pytest.mark.parametrize("name", [name for name in SMALL if name != "scales along the depth"])
def test_weights_stay_as_small_as_the_file(name, large, tmp_path):
    onnx.save(large[name][1].model, tmp_path / "model.onnx")

    grown = int(subprocess.check_output([sys.executable, "-c", MEASURE, tmp_path / "model.onnx"]))

    # The last huge page may be almost empty, and the library takes some memory too.
    assert grown < (tmp_path / "model.onnx").stat().st_size + 4_000_000


def test_asking_for_the_shape_of_an_f16_result_rounds_nothing(collect_gates):
    case = model("p = Exp(x)  y = Shape(p)", {"x": np.ones(3, np.float16)})

    assert {name for name in collect_gates(case) if name.startswith("Cast<")} == {"Cast<f16,f32>"}


@pytest.mark.parametrize(
    ("dtype", "root", "fuses"),
    [(np.float16, 2**0.5, True), (np.float16, 1.415, False), (np.float32, 1.414, False)],
)
def test_gelu_is_found_with_constants_in_f16(dtype, root, fuses, collect_gates):
    constants = {"root": dtype(root), "one": dtype(1), "half": dtype(0.5)}
    case = model(ERF_GELU.format("root"), {"x": np.linspace(-4, 4, 99, dtype=dtype)}, constants)

    assert ("fuse_gelu" in collect_gates(case, "passes")) == fuses
    check(case, onnxruntime, tolerance=1e-3 if dtype == np.float16 else 1e-6)


@pytest.mark.slow
def test_a_package_with_one_encoding_still_runs_a_model_with_another(cc, tmp_path):
    """As when stats from before the pass meet new ones."""
    onnx.save(SMALL["int8"][1].model, tmp_path / "int8.onnx")
    keep = ["--keep", "MatMul<f32>"]
    cc("cc-build", "-m", tmp_path / "int8.onnx", *keep, "-o", tmp_path / "pkg")
    case = SMALL["f16"][1]

    session = whittle.InferenceSession(case.model.SerializeToString(), tmp_path / "pkg")

    np.testing.assert_allclose(session.run(None, case.feeds)[0], onnxruntime(case)[0], rtol=2e-3)
