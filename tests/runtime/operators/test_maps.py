"""Map values, and the operators that make and read them."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

import whittle
from operators.harness import Case, check, check_error, node, onnxruntime, random, run

ML = "ai.onnx.ml"
TEXT, REAL, DOUBLE, WHOLE = TensorProto.STRING, TensorProto.FLOAT, TensorProto.DOUBLE, TensorProto.INT64


def map_type(key, value):
    return helper.make_map_type_proto(key, helper.make_tensor_type_proto(value, []))


def on_map(op, key, value, entries, domain=ML, **attributes):
    graph = helper.make_graph(
        [helper.make_node(op, ["x"], ["y"], domain=domain, **attributes)],
        "case",
        [helper.make_value_info("x", map_type(key, value))],
        [helper.make_empty_tensor_value_info("y")],
    )
    imports = [helper.make_opsetid(ML, 1), helper.make_opsetid("", 21)]
    return Case(helper.make_model(graph, opset_imports=imports, ir_version=10), {"x": entries})


@pytest.mark.parametrize("shape", [(4,), (3, 4), (0, 4)])
@pytest.mark.parametrize(
    "labels", [{"classlabels_int64s": [5, -2, 5, 0]}, {"classlabels_strings": ["é", "ab", "", "a"]}], ids=str
)
def test_zip_map_sorts_its_keys_and_takes_the_last_of_equal_ones(labels, shape):
    check(
        node("ZipMap", random(np.random.default_rng(0), shape), domain=ML, **labels), onnxruntime, tolerance=0
    )


def test_zip_map_needs_a_column_for_each_label():
    check_error(
        node("ZipMap", random(np.random.default_rng(0), (2, 3)), domain=ML, classlabels_int64s=[1, 2]),
        "one column for each",
    )
    check_error(node("ZipMap", random(np.random.default_rng(0), (2, 3)), domain=ML), "no class labels")


WORDS = {"string_vocabulary": ["c", "b", "a", "b"]}
NUMBERS = {"int64_vocabulary": [3, 1, 3, 4]}


def test_dict_vectorizer():
    check(on_map("DictVectorizer", TEXT, REAL, {"b": 1.5, "z": 2.0, "a": -1.0}, **WORDS), onnxruntime)
    check(on_map("DictVectorizer", WHOLE, REAL, {3: 0.25, 9: 1.0}, **NUMBERS), onnxruntime)


@pytest.mark.parametrize("cast_to", ["TO_FLOAT", "TO_INT64", "TO_STRING"])
@pytest.mark.parametrize("form", [{}, {"map_form": "SPARSE", "max_map": 5}], ids=str)
def test_cast_map(cast_to, form):
    check(on_map("CastMap", WHOLE, REAL, {4: -2.75, 1: 1e10, 7: 0.1}, cast_to=cast_to, **form), onnxruntime)


def test_the_maps_that_onnxruntimes_python_module_cannot_feed():
    check(on_map("DictVectorizer", TEXT, DOUBLE, {"b": 0.1}, **WORDS), [np.array([[0, 0.1, 0, 0.1]])])
    check(on_map("DictVectorizer", TEXT, WHOLE, {"c": 7}, **WORDS), [np.array([[7, 0, 0, 0]])])
    check(on_map("DictVectorizer", WHOLE, TEXT, {1: "a", 2: "b"}, **NUMBERS), [np.array([["", "a", "", ""]])])
    texts = {2: "12", 0: "-2.5"}
    check(on_map("CastMap", WHOLE, TEXT, texts), [np.float32([[-2.5, 12]])])
    check(on_map("CastMap", WHOLE, TEXT, texts, cast_to="TO_INT64"), [np.array([[-2, 12]])])
    sparse = {"cast_to": "TO_STRING", "map_form": "SPARSE", "max_map": 2}
    check(on_map("CastMap", WHOLE, TEXT, texts, **sparse), [np.array([["-2.5", "0.f"]])])


def test_what_cast_map_refuses():
    check_error(on_map("CastMap", WHOLE, TEXT, {0: "many"}), "'many' is not a number")
    check_error(on_map("CastMap", WHOLE, REAL, {-1: 1.0}, map_form="SPARSE"), "negative")
    check_error(on_map("CastMap", TEXT, REAL, {"a": 1.0}), "needs a map from i64")


def test_an_empty_map():
    check(on_map("DictVectorizer", TEXT, REAL, {}, string_vocabulary=["a"]), [np.zeros((1, 1), np.float32)])
    check(on_map("CastMap", WHOLE, REAL, {}), [np.zeros((1, 0), np.float32)])


@pytest.mark.parametrize("op", ["Identity", "SequenceLength", "Relu", "Optional"])
def test_other_operators_take_no_map(op):
    check_error(on_map(op, WHOLE, REAL, {1: 1.0}, domain=""), "cannot be f32 map")


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ([{"a": 1.0}], "a map is a dict"),
        ({1: 1.0}, "holds str"),
        ({"a": [1.0, 2.0]}, "a column for each key"),
    ],
)
def test_an_input_that_is_no_such_map(given, message):
    check_error(on_map("DictVectorizer", TEXT, REAL, given, string_vocabulary=["a"]), message)


def test_maps_are_described_and_passed_through():
    one, several = map_type(TEXT, WHOLE), helper.make_sequence_type_proto(map_type(WHOLE, REAL))
    ports = [helper.make_value_info("one", one), helper.make_value_info("several", several)]
    model = helper.make_model(helper.make_graph([], "echo", ports, ports), ir_version=10)
    feeds = {"one": {"b": 1, "a": 2}, "several": [{1: 0.5, 2: 1.0}, {2: 2.0, 1: 4.0}]}

    described = whittle.InferenceSession(model.SerializeToString()).get_inputs()

    assert [port.type for port in described] == ["map(string,tensor(int64))", "seq(map(int64,tensor(float)))"]
    assert run(Case(model, feeds)) == list(feeds.values())
    assert run(Case(model, {"one": {}, "several": []})) == [{}, []]
    check_error(Case(model, {**feeds, "several": [{1: 0.5}, {2: 0.5}]}), "the same keys")


def test_a_branch_may_give_maps_but_not_a_sequence_beside_them():
    text = """<ir_version: 10, opset_import: ["": 21, "ai.onnx.ml": 1]> g (bool c, float[1, 2] x) => (y) {{
        y = If (c) <then_branch = t () => (a) {{ a = ai.onnx.ml.ZipMap <classlabels_int64s = [1, 2]> (x) }},
                    else_branch = e () => (b) {{ b = {} (x) }}> }}"""
    feeds = {"c": np.array(False), "x": np.array([[3, 4]], np.float32)}
    both = onnx.parser.parse_model(text.format("ai.onnx.ml.ZipMap <classlabels_int64s = [6, 5]>"))

    check(Case(both, feeds), [[{5: 4.0, 6: 3.0}]])
    check_error(Case(onnx.parser.parse_model(text.format("SequenceConstruct")), feeds), "type")
