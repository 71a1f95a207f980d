"""Parts of the core that many models do without are gates, and a package refuses a model that needs one."""

import csv
import re

import numpy as np
import onnx
import pytest

import whittle
from operators.harness import assert_same, onnxruntime
from session.models import model

X = {"x": (2, 3)}


def with_listed_weights():
    case = model("y = MatMul(x, w)", X, {"w": (3, 4)})
    (weights,) = case.model.graph.initializer
    weights.float_data.extend(onnx.numpy_helper.to_array(weights).ravel())
    weights.ClearField("raw_data")
    return case


def with_narrow_weights():
    case = model("y = Cast<to = 1>(w)", X, {"w": (3,)}, opset=21)
    case.model.graph.initializer[0].CopyFrom(
        onnx.helper.make_tensor("w", onnx.TensorProto.INT4, [3], b"\x7f\x02", raw=True)
    )
    return case


def with_function():
    case = model("y = local.Twice(x)", X)
    text = '<domain: "local", opset_import: ["": 18]> Twice (a) => (b) { b = Add(a, a) }'
    case.model.functions.append(onnx.parser.parse_function(text))
    case.model.opset_import.append(onnx.helper.make_opsetid("local", 1))
    return case


BRANCHES = (
    """y = If(go) <then_branch = a () => (p) { p = Neg(x) }, else_branch = b () => (q) { q = Abs(x) }>"""
)
PLAIN = model(
    "c = Constant()  v = MatMul(w, w)  p = Gemm(x, v)  q = Identity(p)  g = Gelu(q)  y = Pow(g, c)",
    X,
    {"w": (3, 3)},
    opset=20,
)
PLAIN.model.graph.node[0].attribute.append(
    onnx.helper.make_attribute("value", onnx.numpy_helper.from_array(np.float32([2])))
)
NEEDING = {
    "bool_inputs": model("y = Identity(x)", {"x": np.array([True, False])}),
    "functions": with_function(),
    "listed_data": with_listed_weights(),
    "mixed_powers": model("y = Pow(x, n)", X, {"n": np.array(2)}),
    "narrow_types": with_narrow_weights(),
    "scaled_gemm": model("y = Gemm<alpha = 2.0>(x, w)", X, {"w": (3, 4)}),
    "sequences": model("s = SequenceConstruct(x, x)  y = ConcatFromSequence<axis = 0>(s)", X),
    "strings": model("y = Identity(x)", {"x": np.array(["a", "bc"], object)}),
    "subgraphs": model(BRANCHES, X, {"go": np.array(True)}),
    "tanh_gelu": model('y = Gelu<approximate = "tanh">(x)', X, opset=20),
    "variable_weights": model("y = MatMul(x, w)", X | {"w": (3, 4)}),
}


@pytest.fixture(scope="module")
def plain_package(package_for, tmp_path_factory):
    path = tmp_path_factory.mktemp("plain") / "plain.onnx"
    onnx.save(PLAIN.model, path)
    np.savez(path.with_suffix(".npz"), **PLAIN.feeds)
    return package_for(path, "--isa", "baseline")


def refused(case, package):
    with pytest.raises(whittle.Error) as refusal:
        whittle.InferenceSession(case.model.SerializeToString(), package)
    assert refusal.value.code == whittle.ErrorCode.NOT_IN_PACKAGE
    return set(re.findall(r"^  (\w+)", str(refusal.value), re.MULTILINE))


def test_a_plain_model_needs_none(collect_gates):
    assert collect_gates(PLAIN, "features") == {"tensors"}


@pytest.mark.parametrize("feature", NEEDING)
def test_a_model_records_the_one_that_it_needs(collect_gates, feature):
    assert collect_gates(NEEDING[feature], "features") - {"tensors"} == {feature}


@pytest.mark.parametrize("feature", sorted(NEEDING.keys() - {"subgraphs"}))
def test_a_package_without_it_names_it(plain_package, feature):
    assert feature in refused(NEEDING[feature], plain_package)


def test_a_tensor_without_elements_needs_no_data(plain_package, tmp_path):
    case = model("y = Identity(w)", X, {"w": (0, 3)})
    case.model.graph.initializer[0].ClearField("raw_data")
    onnx.save(case.model, tmp_path / "empty.onnx")

    assert whittle.InferenceSession(tmp_path / "empty.onnx", plain_package).run(None, case.feeds)[
        0
    ].shape == (0, 3)


def test_a_product_of_constants_is_not_folded_without_its_packing(plain_package):
    batched = model("y = MatMul(a, w)", X, {"a": (3, 2), "w": (5, 2, 4)})

    assert refused(batched, plain_package) == {"variable_weights"}


def test_a_package_without_subgraphs_lists_the_operators_in_them(plain_package):
    assert refused(NEEDING["subgraphs"], plain_package) == {"If", "Neg", "Abs"}


def test_a_constant_that_lists_its_numbers_is_named_with_what_its_users_need(plain_package):
    case = model("c = Constant<value_ints = [2, 3]>()  y = Pow(c, c)", X)

    with pytest.raises(whittle.Error, match=r"(?s)listed_data.*Pow<i64>"):
        whittle.InferenceSession(case.model.SerializeToString(), plain_package)


@pytest.mark.slow
def test_stats_from_before_these_gates_build_a_package_that_runs_their_models(cc, tmp_path):
    models = []
    for feature, case in NEEDING.items():
        onnx.save(case.model, tmp_path / f"{feature}.onnx")
        models += ["-m", tmp_path / f"{feature}.onnx"]
    cc("cc-collect", "-o", tmp_path / "run", *models)
    with (tmp_path / "earlier.csv").open("w") as earlier:
        writer = csv.writer(earlier)
        writer.writerow(["domain", "name", "min", "max", "avg", "total", "count"])
        writer.writerow(["cc.source", "Whittle 0123456789abcdef", 0, 0, 0, 0, 1])
        for stats in tmp_path.glob("run.pid*.csv"):
            for row in list(csv.reader(stats.read_text().splitlines()))[1:]:
                if row[0] != "cc.source" and row[1].split()[-1] not in NEEDING:
                    writer.writerow(row)

    cc("cc-build", tmp_path / "earlier.csv", "--isa", "baseline", "-o", tmp_path / "package")

    for case in NEEDING.values():
        session = whittle.InferenceSession(case.model.SerializeToString(), tmp_path / "package")
        assert_same(session.run(None, case.feeds), onnxruntime(case))
