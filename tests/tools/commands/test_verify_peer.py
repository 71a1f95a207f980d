"""cc-verify --peer, against the onnxruntime of this Python and against the library that it ships."""

import itertools
import os
import re
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import TensorProto, helper, numpy_helper

from commands.support import port, report, run, save_data_set, save_echo, save_model

LIBRARY = next(Path(onnxruntime.__file__).with_name("capi").glob("libonnxruntime.so*"))
PEER = f"onnxruntime {onnxruntime.__version__}"
node = helper.make_node
either_peer = pytest.mark.parametrize("peer", [sys.executable, LIBRARY], ids=["python", "library"])


@pytest.fixture
def verify(cc, faulty_package):
    """Returns the one check against the peer. Without a fault, the package is the full build."""

    def check(model, *arguments, peer=LIBRARY, status=0, fault="", **inputs):
        if inputs:
            np.savez("in.npz", **inputs)
            arguments += ("-i", "in.npz")
        env = {"WHITTLE_ISA": "baseline", "FAULT": fault}
        result = cc(
            "cc-verify",
            faulty_package,
            "-m",
            model,
            "--peer",
            peer,
            "--json",
            *arguments,
            status=status,
            env=env,
        )
        (found,) = [check for check in report(result)["checks"] if check["kind"] == "peer"]
        assert found["ok"] == (status == 0)
        return found

    return check


def chain(*nodes, outputs=("y",), dtype=TensorProto.FLOAT, opset=21, **constants):
    ports = [onnx.ValueInfoProto(name=name) for name in outputs]
    return save_model(Path("m.onnx"), nodes, [port("x", dtype)], ports, constants, opset)


def noise(*shape):
    return np.random.default_rng(0).standard_normal(shape).astype("f4")


def test_a_package_is_compared_with_the_full_build_and_the_python_on_path(cc, package, example_model):
    arguments = ["cc-verify", package, "-m", example_model, "--peer"]
    env = {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}

    result = report(cc(*arguments, "--json", env=env))

    assert {(check["kind"], check["against"]) for check in result["checks"]} == {
        ("model", "the full build"),
        ("peer", PEER),
    }
    assert result["peer"] == {
        "name": "onnxruntime",
        "version": onnxruntime.__version__,
        "path": onnxruntime.__file__,
    }
    assert cc(*arguments, env=env).stdout.endswith(f"passed, against the full build and {PEER}\n")


@either_peer
def test_every_type_goes_through(verify, peer):
    names = [
        "FLOAT",
        "DOUBLE",
        "FLOAT16",
        "BOOL",
        "STRING",
        "INT8",
        "UINT8",
        "INT16",
        "UINT16",
        "INT32",
        "UINT32",
        "INT64",
        "UINT64",
    ]
    floats = helper.make_tensor_type_proto(TensorProto.FLOAT, [2])
    types = {name: getattr(TensorProto, name) for name in names}
    types |= {
        "sequence": helper.make_sequence_type_proto(floats),
        "optional": helper.make_optional_type_proto(floats),
    }

    assert verify(save_echo(Path("m.onnx"), **types), peer=peer)["against"] == PEER


@either_peer
@pytest.mark.parametrize("name", ["BFLOAT16", "FLOAT8E4M3FN", "INT4"])
def test_types_that_numpy_lacks_go_in_and_come_out(verify, peer, name):
    nodes = [
        node("Cast", ["x"], ["wide"], to=TensorProto.FLOAT),
        node("Cast", ["wide"], ["y"], to=getattr(TensorProto, name)),
    ]

    verify(
        chain(*nodes, outputs=["wide", "y"], dtype=getattr(TensorProto, name)), "--shape", "x=3x5", peer=peer
    )


@either_peer
def test_odd_strings_empty_sequences_and_empty_optionals(verify, peer):
    optional = helper.make_optional_type_proto(helper.make_tensor_type_proto(TensorProto.FLOAT, None))
    nodes = [
        node("Identity", ["x"], ["y"]),
        node("SequenceEmpty", [], ["s"]),
        node("Identity", ["o"], ["none"]),
    ]
    outputs = [onnx.ValueInfoProto(name=name) for name in ("y", "s", "none")]
    model = save_model(
        Path("m.onnx"),
        nodes,
        [port("x", TensorProto.STRING), helper.make_value_info("o", optional)],
        outputs,
        opset=21,
    )

    verify(model, peer=peer, x=np.array([["", "a\0b"], ["é\n", "c"]]))


@either_peer
def test_a_fault_that_the_full_build_shares_fails_and_its_node_is_named(verify, peer):
    model = chain(
        node("Abs", ["x"], ["a"]), node("Neg", ["a"], ["bad"], "culprit"), node("Sin", ["bad"], ["y"])
    )

    check = verify(model, peer=peer, fault="scale bad y", status=1, x=noise(50))

    assert check["differences"][0]["name"] == "y"
    assert (check["divergence"]["op"], check["divergence"]["node"]) == ("Neg", "culprit")


def test_a_fault_that_hides_when_inner_values_are_outputs_is_still_named(verify):
    values = ["x", *(f"v{i}" for i in range(9)), "y"]
    model = chain(*(node("Neg", [a], [b], f"to {b}") for a, b in itertools.pairwise(values)))

    check = verify(model, fault="alone scale v6 v7 v8 y", status=1, x=noise(50))

    assert check["divergence"]["node"] == "to v6"
    assert "suspect a pass" in check["divergence"]["message"]


def test_a_model_with_external_weights_can_be_looked_into(verify):
    model = chain(node("MatMul", ["x", "w"], ["bad"]), node("Neg", ["bad"], ["y"]), w=noise(40, 40))
    Path("in/sub").mkdir(parents=True)
    onnx.save(onnx.load(model), "in/m.onnx", save_as_external_data=True, location="sub/w.bin")

    assert verify("in/m.onnx", fault="scale bad y", status=1, x=noise(2, 40))["divergence"]["op"] == "MatMul"


@pytest.mark.parametrize("large", [np.inf, np.nan, 1e30, -3.4e38, -1e4, 1e6])
@pytest.mark.parametrize("count", [1, 90])
def test_masks_and_outliers_do_not_hide_the_other_elements(verify, large, count):
    x = noise(100)
    x[-count:] += large
    model = chain(node("Neg", ["x"], ["y"]))

    assert verify(model, fault="second y", status=1, x=x)["differences"][0]["first"]["position"] == [1]


@pytest.mark.parametrize("size", [1e-12, 1, 1e12])
def test_the_tolerance_follows_the_range_unless_one_is_given(verify, size):
    model, x = chain(node("Neg", ["x"], ["y"])), noise(50) * np.float32(size)

    verify(model, fault="last bit", x=x)
    verify(model, "--rtol", 0, fault="last bit", status=1, x=x)
    verify(model, fault="scale y", status=1, x=x)
    verify(model, "--rtol", 0.1, fault="scale y", x=x)


def test_the_tolerance_follows_the_types_that_lead_to_each_output(verify):
    nodes = [
        node("Cast", ["x"], ["half"], to=TensorProto.BFLOAT16),
        node("Cast", ["half"], ["coarse"], to=TensorProto.FLOAT),
        node("DequantizeLinear", ["w", "scale"], ["weights"]),
        node("Mul", ["x", "weights"], ["fine"]),
    ]
    model = chain(*nodes, outputs=["coarse", "fine"], w=np.int8([3]), scale=np.array(0.1, "f4"))

    check = verify(model, fault="scale coarse fine", status=1, x=noise(50))

    assert [difference["name"] for difference in check["differences"]] == ["fine"]


def test_one_step_of_quantization_passes_but_not_everywhere(verify):
    nodes = [
        node("Sin", ["x"], ["s"]),
        node("QuantizeLinear", ["s", "scale"], ["q"]),
        node("DequantizeLinear", ["q", "scale"], ["y"]),
    ]
    model, x = chain(*nodes, scale=np.array(0.01, "f4")), np.abs(noise(100)) / 2

    verify(model, fault="second y", x=x)
    assert "throughout" in verify(model, fault="shift y", status=1, x=x)["differences"][0]["mismatch"]


def deep_quantized(kind, layers=12):
    """Each layer multiplies by a rotation, and rounds its result to 8 bits."""
    rotation = np.linalg.qr(noise(64, 64))[0].astype("f4")
    nodes, value = [], "x"
    for layer in range(layers):
        product, coded = f"p{layer}", [f"q{layer}", "scale", "zero"]
        nodes += [node("MatMul", [value, "w"], [f"m{layer}"]), node("Sin", [f"m{layer}"], [product], product)]
        if kind == "static":
            nodes.append(node("QuantizeLinear", [product, *coded[1:]], coded[:1]))
        else:
            coded = [f"{name}{layer}" for name in "qsz"]
            nodes.append(node("DynamicQuantizeLinear", [product], coded))
        value = "y" if layer == layers - 1 else f"d{layer}"
        nodes.append(node("DequantizeLinear", coded, [value], value))
    return chain(*nodes, w=rotation * 2, scale=np.array(1 / 127, "f4"), zero=np.array(0, "i1"))


@pytest.mark.parametrize("kind", ["static", "dynamic"])
def test_a_deep_quantized_model_is_compared_in_parts(verify, kind):
    model, x = deep_quantized(kind), noise(2000, 64)

    assert len(verify(model, x=x)["explained"]["at"]) == 12
    assert verify(model, fault="scale shift y", status=1, x=x)["divergence"]["node"] == "y"


@either_peer
def test_a_near_tie_may_go_either_way_but_a_wrong_choice_may_not(verify, peer):
    model = chain(node("Neg", ["x"], ["scores"]), node("ArgMax", ["scores"], ["y"]))

    check = verify(model, peer=peer, fault="tip scores y", x=np.float32([-1, -1, 3]))

    assert check["explained"] == {"outputs": ["y"], "at": ["scores"]}
    verify(model, peer=peer, fault="tip scores y", status=1, x=np.float32([-1, -0.9, 3]))
    # Here the scores are the peer's to the bit, so the choice itself is wrong.
    assert (
        verify(model, peer=peer, fault="tip y", status=1, x=np.float32([-1, -1, 3]))["divergence"]["op"]
        == "ArgMax"
    )


def test_random_outputs_are_not_called_the_same(verify):
    branch = helper.make_graph([node("RandomNormalLike", ["x"], ["drawn"])], "branch", [], [port("drawn")])
    nodes = [
        node("If", ["yes"], ["r"], then_branch=branch, else_branch=branch),
        node("Add", ["x", "r"], ["noisy"]),
        node("Neg", ["x"], ["y"]),
    ]

    assert verify(chain(*nodes, outputs=["y", "noisy"], yes=np.array(True)), x=noise(9))["not_compared"] == [
        "noisy"
    ]
    only = verify(chain(*nodes, outputs=["noisy"], yes=np.array(True)), status=3, x=noise(9))
    assert "cannot be compared" in only["errors"][0]
    # An output that only repeats the input's shape shows nothing of the rest.
    verify(
        chain(*nodes, node("Shape", ["x"], ["s"]), outputs=["s", "noisy"], yes=np.array(True)),
        status=3,
        x=noise(9),
    )


@either_peer
def test_what_is_computed_from_random_numbers_is_compared_on_our_draws(verify, peer):
    nodes = [
        node("RandomNormalLike", ["x"], ["r"]),
        node("Add", ["x", "r"], ["s"]),
        node("Sin", ["s"], ["y"]),
    ]
    model = chain(*nodes, outputs=["y", "r"])

    assert verify(model, peer=peer, x=noise(50))["not_compared"] == ["r"]
    assert verify(model, peer=peer, fault="scale y", status=1, x=noise(50))["divergence"]["op"] == "Sin"


def test_what_goes_into_a_dropout_that_trains_is_compared(verify):
    nodes = [node("Sin", ["x"], ["s"]), node("Dropout", ["s", "ratio", "trains"], ["y"])]
    model = chain(*nodes, ratio=np.array(0.5, "f4"), trains=np.array(True))

    verify(model, x=noise(50))
    assert verify(model, fault="scale s", status=1, x=noise(50))["divergence"]["op"] == "Sin"


@pytest.mark.parametrize(
    "tail",
    [
        [
            node("Cast", ["s"], ["h"], to=TensorProto.BFLOAT16),
            node("Cast", ["h"], ["y"], to=TensorProto.FLOAT),
        ],
        [node("QuantizeLinear", ["s", "scale"], ["q"]), node("DequantizeLinear", ["q", "scale"], ["y"])],
    ],
    ids=["narrow", "quantized"],
)
def test_a_coarse_output_does_not_hide_a_fault_before_it(verify, tail):
    model = chain(node("Abs", ["x"], ["s"]), *tail, scale=np.array(0.5, "f4"))

    verify(model, x=noise(50))
    assert verify(model, fault="scale s", status=1, x=noise(50))["divergence"]["op"] == "Abs"


def test_a_result_that_saturates_is_no_fault_of_its_node(verify):
    nodes = [node("Sigmoid", ["x"], ["s"]), node("Erf", ["x"], ["e"]), node("Add", ["s", "e"], ["sum"])]

    verify(chain(*nodes, node("Cast", ["sum"], ["y"], to=TensorProto.FLOAT16)), x=noise(50) - 17)


def test_a_phase_that_is_rounded_is_compared_in_parts(verify):
    nodes = [node("MatMul", ["x", "w"], ["phase"]), node("Sin", ["phase"], ["y"])]

    assert verify(chain(*nodes, w=noise(700, 40) * 300), x=noise(8, 700))["explained"]["at"] == ["phase"]


def test_small_scores_beside_large_boxes_have_a_range_of_their_own(verify):
    x = np.abs(noise(50, 5)) * np.float32([200, 0.2, 200, 200, 200])

    check = verify(chain(node("Neg", ["x"], ["y"])), fault="second y", status=1, x=x)

    assert "index 1 of axis 1" in check["differences"][0]["mismatch"]


def test_a_dropout_is_random_only_when_it_trains(verify):
    dropout, half = node("Dropout", ["x", "ratio", "trains"], ["y"]), np.array(0.5, "f4")

    assert "not_compared" not in verify(chain(dropout, ratio=half, trains=np.array(False)), x=noise(9))
    shared = [node("Identity", ["flag"], ["trains"]), dropout]
    assert "not_compared" not in verify(chain(*shared, ratio=half, flag=np.array(False)), x=noise(9))
    assert verify(chain(dropout, ratio=half, trains=np.array(True)), status=3, x=noise(9))[
        "not_compared"
    ] == ["y"]


def test_generated_inputs_that_give_only_nan_prove_nothing(verify):
    model = chain(node("Add", ["x", "nan"], ["y"]), nan=np.float32([np.nan]))

    assert "all NaN" in verify(model, status=3)["errors"][0]


@either_peer
def test_a_model_that_the_peer_refuses_does_not_pass(verify, peer):
    check = verify(
        chain(node("Tan", ["x"], ["y"]), dtype=TensorProto.BFLOAT16, opset=22), peer=peer, status=1
    )

    assert re.search("fails in onnxruntime.*Tan", check["errors"][0])


def test_cases_are_compared_with_the_peer_too(cc, faulty_package):
    x = noise(50)
    save_echo(Path("case/model.onnx"), x=TensorProto.FLOAT)
    save_data_set(Path("case"), [numpy_helper.from_array(x)], [numpy_helper.from_array(x * np.float32(1.01))])
    env = {"WHITTLE_ISA": "baseline", "FAULT": "scale x_out"}

    checks = report(
        cc("cc-verify", faulty_package, "--cases", "case", "--peer", LIBRARY, "--json", env=env, status=1)
    )["checks"]

    assert [(check["kind"], check["ok"]) for check in checks] == [("case", True), ("peer", False)]


@pytest.mark.parametrize(
    ("module", "status", "cause"),
    [
        ("raise ModuleNotFoundError('no such module')", 2, "no such module. Install it"),
        ("import os; os.abort()", 2, "killed by signal 6"),
        ("from whittle import *", 2, "is Whittle"),
        ("whittle_version = __version__ = '1'", 2, "is Whittle"),
        (
            "import os; __version__ = '1'; SessionOptions = os.abort\n"
            "set_default_logger_severity = disable_telemetry_events = lambda *_: None",
            1,
            "fails in onnxruntime: the process was killed by signal 6",
        ),
    ],
)
def test_a_python_whose_onnxruntime_is_no_peer(cc, repo, full_package, example_model, module, status, cause):
    Path("onnxruntime.py").write_text(module)
    env = {"PYTHONPATH": f"{Path.cwd()}:{repo}/python"}

    result = cc(
        "cc-verify", full_package, "-m", example_model, "--peer", sys.executable, env=env, status=status
    )

    assert cause in result.stdout + result.stderr
    assert "PASS" not in result.stdout


def test_a_path_that_is_no_peer(cc, full_package, example_model):
    link = [f"-L{full_package}/lib", f"-Wl,--no-as-needed,-rpath,{full_package}/lib", "-lwhittle"]
    run(
        "cc",
        "-shared",
        "-xc",
        "-",
        "-o",
        "libonnxruntime.so",
        *link,
        input="void* OrtGetApiBase() { return 0; }",
    )
    causes = {
        "libonnxruntime.so": "is Whittle",
        "libm.so.6": "not onnxruntime",
        "true": "not Python",
        "./nothing": "does not exist",
        ".": "folder",
    }

    for path, cause in causes.items():
        assert cause in cc("cc-verify", full_package, "-m", example_model, "--peer", path, status=2).stderr
    assert (
        "no Python on PATH"
        in cc("cc-verify", full_package, "-m", example_model, "--peer", env={"PATH": "."}, status=2).stderr
    )


def test_it_is_an_error_where_it_cannot_apply(cc, package, example_model):
    for arguments in (
        ["--peer", "--", "true"],
        ["-m", example_model, "--loads", "--peer"],
        ["-m", example_model, "--expected", "o.npz", "--peer"],
    ):
        assert "--peer" in cc("cc-verify", package, *arguments, status=2).stderr
    assert "--peer needs models" in cc("cc-build", package, "-o", "out", "--peer", status=2).stderr


def test_expected_outputs_take_the_same_rule(cc, faulty_package):
    x, w = noise(8, 4096) * 30, noise(4096, 512)
    model = chain(node("MatMul", ["x", "w"], ["y"]), w=w)
    np.savez("in.npz", x=x)
    np.savez("out.npz", y=(x.astype("f8") @ w).astype("f4"))
    arguments = ["cc-verify", faulty_package, "-m", model, "-i", "in.npz", "--expected", "out.npz"]

    assert "against out.npz" in cc(*arguments).stdout
    cc(*arguments, "--rtol", 1e-5, status=1)
    cc(*arguments, env={"FAULT": "scale y"}, status=1)


@pytest.mark.parametrize("faulty_branch", ["then_branch", "else_branch"])
def test_a_bool_that_chooses_a_branch_is_tried_both_ways(cc, faulty_package, faulty_branch):
    def branch(name):
        # The fault "crash" strikes when the first element of the output is negative.
        nodes = [
            node("Exp", ["x"], ["e"]),
            node("Neg" if name == faulty_branch else "Identity", ["e"], [name]),
        ]
        return helper.make_graph(nodes, name, [], [port(name)])

    choice = node("If", ["c"], ["y"], **{name: branch(name) for name in ("then_branch", "else_branch")})
    inputs = [port("x", shape=[4]), port("c", TensorProto.BOOL, [])]
    arguments = [
        "cc-verify",
        faulty_package,
        "-m",
        save_model(Path("m.onnx"), [choice], inputs, [port("y")], opset=21),
    ]

    assert "with c inverted" in cc(*arguments, "--peer", LIBRARY).stdout
    cc(*arguments, "--peer", LIBRARY, env={"FAULT": "crash"}, status=1)


def test_pass_rates_count_a_case_that_fails_only_against_the_peer(cc, faulty_package):
    model = save_model(
        Path("suite/a/model.onnx"), [node("Neg", ["x"], ["y"])], [port("x")], [port("y")], opset=21
    )
    x = noise(4)
    save_data_set(
        model.parent, [numpy_helper.from_array(x)], [numpy_helper.from_array(-x * np.float32(1.01))]
    )

    result = cc(
        "cc-verify",
        faulty_package,
        "--cases",
        "suite",
        "--peer",
        LIBRARY,
        "--json",
        env={"FAULT": "scale y"},
        status=1,
    )

    assert all(check["ok"] == (check["kind"] == "case") for check in report(result)["checks"])
    assert report(result)["rates"]["failing_operators"] == ["Neg"]
