import re
import resource
from collections import Counter
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper, parser

from commands.support import port, report, save_model
from subgraphs.support import cases, check_with_onnx_and_onnxruntime, leaks
from toolchain.support import contents

SUITE = Path("suite")
RNG = np.random.default_rng(0)


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save(name, text, opset=17, **weights):
    model = parser.parse_model(
        f'<ir_version: 8, opset_import: ["": {opset}, "local": 1, "ai.onnx.ml": 3]> {text}'
    )
    model.graph.initializer.extend(numpy_helper.from_array(array, key) for key, array in weights.items())
    Path(name).parent.mkdir(exist_ok=True)
    onnx.save(model, name)
    return Path(name)


def chain(name, ops):
    nodes = "\n".join(f"v{n + 1} = {op}(v{n})" for n, op in enumerate(ops))
    return save(name, f"g (float[4] v0) => (float[4] v{len(ops)}) {{ {nodes} }}")


def operator_counts(suite=SUITE):
    return sorted(
        (min(meta["operators"]), sum(source["count"] for source in meta["sources"]))
        for meta in cases(suite, "operator").values()
    )


def test_operators_match_on_version_attributes_types_and_ranks_but_not_on_sizes(cc):
    text = "g ({0}[{1}] x) => ({0}[{1}] y) {{ y = LeakyRelu<alpha={2}>(x) }}"
    same = [("float", "4", 0.1, 16), ("float", "9", 0.1, 18)]
    others = [
        ("float", "4", 0.1, 13),
        ("float", "4", 0.2, 16),
        ("float16", "4", 0.1, 16),
        ("float", "2,2", 0.1, 16),
    ]
    for number, (*form, opset) in enumerate(same + others):
        save(f"models/{number}.onnx", text.format(*form), opset)

    cc("cc-subgraphs", "-m", "models", "-o", SUITE)

    assert operator_counts() == [("LeakyRelu", 1)] * 4 + [("LeakyRelu", 2)]
    (merged,) = (meta["inputs"][0] for meta in cases(SUITE).values() if len(meta["sources"]) == 2)
    assert (merged["min_shape"], merged["max_shape"]) == ([4], [9])
    assert -1 <= merged["range"][0] < merged["range"][1] <= 1


def test_the_table_of_versions_is_the_standards(repo):
    listed = re.findall(r"(\w+):([\d,]+) ", (repo / "tools/lib/subgraphs/versions.cpp").read_text())
    schemas = [
        schema for schema in onnx.defs.get_all_schemas_with_history() if schema.domain in ("", "ai.onnx.ml")
    ]

    assert {(op, int(version)) for op, versions in listed for version in versions.split(",")} == {
        (schema.name, schema.since_version) for schema in schemas
    }


def test_control_flow_functions_sequences_and_several_outputs(cc):
    weights = {name: RNG.normal(size=4).astype("f4") for name in ("inner", "outer")}
    model = save(
        "m.onnx",
        """g (float[4] x, bool flag) => (float[4] y, float[2] a) {
        n = Constant<value = int64 {3}>()
        looped = Loop(n, , x) <body = b (int64 i, bool go, float[4] s) => (bool on, float[4] t) {
          on = Identity(go)
          t = If(flag) <then_branch = p () => (float[4] u) { u = Mul(s, inner) },
                        else_branch = q () => (float[4] v) { v = Cos(s) }> }>
        a, unused = Split(looped)
        items = SequenceConstruct(looped, outer)
        joined = ConcatFromSequence<axis = 0, new_axis = 1>(items)
        y = local.squash<slope = 0.25>(joined) }
        <domain: "local", opset_import: ["": 17]> squash <slope> (z) => (w) {
          m = ReduceMax<axes = [0], keepdims = 0>(z)
          w = Elu<alpha: float = @slope>(m) }""",
        **weights,
    )

    cc("cc-subgraphs", "-m", model, "-o", SUITE)

    alone = {op: case for case, meta in cases(SUITE, "operator").items() for op in [case.name.split("-")[0]]}
    assert set(alone) == {
        "Loop",
        "Identity",
        "If",
        "Mul",
        "Cos",
        "Split",
        "SequenceConstruct",
        "ConcatFromSequence",
        "ReduceMax",
        "Elu",
    }
    assert len(onnx.load(alone["Split"] / "model.onnx").graph.output) == 2
    check_with_onnx_and_onnxruntime(SUITE)
    assert leaks(model, SUITE) == []


def test_a_static_model_is_also_folded_and_a_dynamic_one_is_filed_apart(cc):
    text = "g (float[{},6] x) => (float[?,?] y) {{ s = Shape(x) \n y = Reshape(x, s) }}"

    cc(
        "cc-subgraphs",
        "-m",
        save("fixed.onnx", text.format(2)),
        "-m",
        save("open.onnx", text.format("n")),
        "-o",
        SUITE,
    )

    reshapes = [
        (case.parts[1], len(meta["inputs"]))
        for case, meta in cases(SUITE).items()
        if "Reshape" in meta["operators"]
    ]
    assert sorted(reshapes) == [("dynamic", 2), ("static", 1), ("static", 2)]
    check_with_onnx_and_onnxruntime(SUITE)


def test_patterns_match_at_ninety_percent_and_large_ones_are_searched_again(cc):
    block = ["Sin", "Cos", "Tanh", "Abs", "Neg", "Exp", "Atan", "Erf", "Relu", "Sigmoid"]
    near, far = [*block[:4], "Elu", *block[5:]], [*block[:4], "Elu", "Selu", *block[6:]]
    inner = ["Softsign", "Softplus", "Asinh"]
    large = [
        *inner,
        *["Floor", "Ceil", "Round", "Sign", "Selu", "Celu"],
        *inner,
        *["Elu", "Sin", "Tan", "Atan", "Abs", "Sqrt", "Neg", "Erf", "Cos", "Cosh"],
    ]
    models = [
        chain(f"{name}.onnx", ops * 3) for name, ops in {"block": block, "near": near, "large": large}.items()
    ]

    cc("cc-subgraphs", *(word for model in models for word in ("-m", model)), "-o", SUITE)
    cc("cc-subgraphs", "-m", models[0], "-m", chain("far.onnx", far * 3), "-o", "other")

    found = [
        (sum(meta["operators"].values()), [source["count"] for source in meta["sources"]])
        for meta in cases(SUITE, "pattern").values()
    ]
    assert sorted(found) == [(3, [6]), (10, [3, 3]), (22, [3])]
    assert len(cases(Path("other"), "pattern")) == 2


def test_a_second_run_adds_and_counts_no_model_twice_and_a_broken_model_stops_no_other(cc):
    first, second = chain("a.onnx", ["Sin", "Cos"]), chain("b.onnx", ["Sin", "Tanh"])
    Path("broken.onnx").write_bytes(first.read_bytes()[:-20])
    chain("unknown.onnx", ["local.Mystery"])
    cc("cc-subgraphs", "-m", first, "-o", SUITE)

    result = report(cc("cc-subgraphs", "-m", ".", "-o", SUITE, "--json", status=2))
    cc("cc-subgraphs", "-m", second, "-m", first, "-o", "one")
    cc("cc-subgraphs", "-m", first, "-m", second, "-o", "two")

    assert operator_counts() == [("Cos", 1), ("Sin", 2), ("Tanh", 1)]
    assert {entry["name"] for entry in result["models"] if "error" in entry} == {
        "broken.onnx",
        "unknown.onnx",
    }
    assert contents(Path("one")) == contents(Path("two"))
    assert (
        "cannot hold both" in cc("cc-subgraphs", "-m", first, "-o", SUITE, "--keep-weights", status=2).stderr
    )


def test_learned_values_are_replaced_unless_they_are_to_be_kept(cc):
    table, scale = RNG.normal(5, 1, (30, 8)).astype("f4"), np.float32(0.0123456)
    offsets = RNG.normal(size=8).astype("f4")
    model = save(
        "m.onnx",
        f"""g (int64[3] ids) => (float[3,8] y, float[3] z) {{
        rows = Gather(table, ids) \n scaled = Mul(rows, scale) \n halved = Div(scaled, root)
        y = Identity(halved)
        z = ai.onnx.ml.LabelEncoder<keys_int64s = {list(range(8))},
                                    values_floats = {offsets.tolist()}>(ids) }}""",
        table=table,
        scale=scale,
        root=np.sqrt(np.float32(2)),
    )

    cc("cc-subgraphs", "-m", model, "-o", SUITE)
    cc("cc-subgraphs", "-m", model, "-o", "kept", "--keep-weights")

    def constant(op):
        return numpy_helper.to_array(
            onnx.load(*SUITE.glob(f"*/operator/{op}-*/model.onnx")).graph.initializer[0]
        )

    def holds(folder, value):
        return any(value.tobytes() in data for data in contents(Path(folder)).values())

    assert (leaks(model, SUITE), leaks(model, Path("kept"))) == ([], ["table"])
    assert [(holds(SUITE, value), holds("kept", value)) for value in (scale, offsets[3])] == [
        (False, True)
    ] * 2
    assert constant("Gather").mean() == pytest.approx(5, abs=0.3)
    assert constant("Div") == np.sqrt(np.float32(2))


def test_a_model_of_32_gb_is_cut_in_512_mb(cc):
    """Its weights are holes in a file, and may be mapped but not read into memory."""
    side, layers = 16384, 31
    nodes = [helper.make_node("Gather", ["w0", "ids"], ["v0"])]
    for n in range(1, layers + 1):
        nodes += [
            helper.make_node("MatMul", [f"v{n - 1}", f"w{n}"], [f"p{n}"]),
            helper.make_node("Tanh", [f"p{n}"], [f"v{n}"]),
        ]
    model = onnx.load(
        save_model(
            Path("m.onnx"), nodes, [port("ids", onnx.TensorProto.INT64, [4])], [port(f"v{layers}")], opset=17
        )
    )
    model.ir_version = 8
    for n in range(layers + 1):
        weight = model.graph.initializer.add(name=f"w{n}", dims=[side, side], data_type=1, data_location=1)
        weight.external_data.add(key="location", value="weights")
        weight.external_data.add(key="offset", value=str(n << 30))
    Path("m.onnx").write_bytes(model.SerializeToString())
    with open("weights", "wb") as weights:
        weights.truncate((layers + 1) << 30)

    cc(
        "cc-subgraphs",
        "-m",
        "m.onnx",
        "-o",
        SUITE,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (1 << 29, 1 << 29)),
    )

    assert Counter(dict(operator_counts())) == {"Gather": 1, "MatMul": layers, "Tanh": layers}
    check_with_onnx_and_onnxruntime(SUITE)


@pytest.mark.parametrize("opset", [15, 18])
def test_cases_that_make_or_take_an_optional_are_valid(cc, opset):
    text = """g (float[4] x) => (float[4] y, bool h) {
        o = Optional(x)  h = OptionalHasElement(o)  y = OptionalGetElement(o) }"""

    cc("cc-subgraphs", "-m", save("m.onnx", text, opset), "-o", SUITE)

    assert len(operator_counts()) == 3
    check_with_onnx_and_onnxruntime(SUITE)


def test_any_elementwise_operator_after_a_product_makes_a_fused_case(cc):
    text = "g (float[2,8] x) => (float[2,8] y) { p = MatMul(x, w)  y = Softsign(p) }"

    cc("cc-subgraphs", "-m", save("m.onnx", text, w=RNG.standard_normal((8, 8), "f4")), "-o", SUITE)

    assert [set(meta["operators"]) for meta in cases(SUITE, "fused").values()] == [{"MatMul", "Softsign"}]
