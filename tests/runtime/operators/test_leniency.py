"""What onnxruntime runs beyond the standard, or reads in its own way. docs/onnxruntime.md lists it."""

import numpy as np
import pytest
from onnx import TensorProto, helper

from operators.harness import Case, check, check_error, floats, graph, ints, node, onnxruntime, random
from operators.text_models import parsed

RNG = np.random.default_rng(0)
IMAGE = random(RNG, (2, 3, 4, 5))
MATRIX = random(RNG, (2, 3))
THREE = floats(0.5, 1, 2)
QUERIES = random(RNG, (1, 2, 3, 4))


def strings(*values):
    return np.array(values, object)


def empty(*shape):
    return np.zeros(shape, np.float32)


def without_ranks(case):
    """onnxruntime's shape inference refuses some nodes that its kernels run."""
    for value in case.model.graph.input:
        value.type.tensor_type.ClearField("shape")
    return Case(case.model, case.feeds)


def with_empty_list(case, name):
    case.model.graph.node[0].attribute.append(helper.make_attribute(name, [], attr_type=7))
    return case


EXPERIMENTAL = [
    ("Affine", {"alpha": 0.5, "beta": -2.0}),
    ("Affine", {"note": "any attribute passes"}),
    ("Scale", {"scale": 3.0}),
    ("ImageScaler", {"scale": 0.25, "bias": [1.0, -2.0, 3.0]}),
    ("ScaledTanh", {"alpha": 1.5, "beta": 0.5}),
    ("ParametricSoftplus", {"alpha": 1.5, "beta": 40.0}),
    ("Crop", {"border": [1, 0, 2, 1]}),
    ("Crop", {"border": [2, 1, 0, 0], "scale": [3, 2]}),
]


@pytest.mark.parametrize("opset", [1, 9])
@pytest.mark.parametrize(("op", "attributes"), EXPERIMENTAL, ids=str)
def test_experimental_operators(op, attributes, opset):
    check(node(op, IMAGE, opset=opset, **attributes), onnxruntime)
    check_error(node(op, IMAGE, opset=10, **attributes), "removed in opset 10")


@pytest.mark.parametrize("dtype", [np.float16, np.float64])
def test_image_scaler_of_other_types(dtype):
    x = IMAGE.astype(dtype)
    case = node("ImageScaler", x, opset=7, scale=0.25, bias=THREE.tolist())
    check(case, [x / 4 + THREE.astype(dtype)[:, None, None]])


@pytest.mark.parametrize(
    "case",
    [
        node("DynamicSlice", MATRIX, ints(0, 1), ints(1, 9), opset=9),
        node("DynamicSlice", MATRIX, np.int32([-2]), np.int32([3]), np.int32([1]), opset=9),
        node("ThresholdedRelu", MATRIX, opset=7, alpha=0.5),
        *(
            node("MeanVarianceNormalization", IMAGE, opset=8, across_channels=a, normalize_variance=b)
            for a, b in [(None, None), (1, 1), (0, 0), (1, 0)]
        ),
        node("SimplifiedLayerNormalization", MATRIX, THREE, opset=1),
        node("SimplifiedLayerNormalization", MATRIX, THREE, opset=21, outputs=2, epsilon=0.5),
        node("SimplifiedLayerNormalization", IMAGE, IMAGE[0, 0], opset=14, outputs=2, axis=2),
        node("SimplifiedLayerNormalization", MATRIX.astype("e"), THREE.astype("e"), opset=14, outputs=2),
        node("MemcpyFromHost", MATRIX, opset=13),
        node("MemcpyToHost", MATRIX, opset=13),
    ],
    ids=str,
)
def test_operators_outside_their_opsets(case):
    check(case, onnxruntime)


@pytest.mark.parametrize(
    "case",
    [
        node("PRelu", THREE - 1, IMAGE[..., :3]),
        node("PRelu", np.float32(-2), THREE),
        node("PRelu", MATRIX[:, :1], MATRIX[:1]),
        node("Squeeze", empty(1, 2, 1), ints()),
        with_empty_list(node("Squeeze", empty(1, 2, 1), opset=11), "axes"),
        node("Squeeze", empty(1, 2, 1), ints(0, -3)),
        node("ReduceSum", IMAGE, ints(1, 1, -1, 3)),
        node("ReduceMax", IMAGE, axes=[2, 2], keepdims=0, opset=13),
        node("ReduceSumSquare", np.float32(3), ints(0)),
        node("ArgMax", np.float32(3)),
        node("ArgMax", empty(0, 0), axis=1, keepdims=0),
        node("MeanVarianceNormalization", IMAGE[0]),
        node("MeanVarianceNormalization", IMAGE, axes=[1, 1, 7]),
        node("Concat", MATRIX, empty(0, 7), MATRIX, axis=0),
        node("Concat", empty(5, 0), MATRIX, empty(0, 0), axis=-1),
        node("Concat", empty(0, 2), empty(0, 3), axis=1),
        node("Concat", empty(0, 2), empty(0, 3), axis=0),
        node("Compress", MATRIX, np.array([[True, False], [True, True]])),
        node("Compress", MATRIX, np.array(True), axis=1),
        node("Pad", MATRIX, ints(1, 2, 3, 4), None, ints(0, 0)),
        node("GroupNormalization", IMAGE, floats(2), np.float32(1), num_groups=3),
        node("DFT", IMAGE[0, ..., :2], onesided=1, axis=1, opset=17),
    ],
    ids=str,
)
def test_lenient_operands(case):
    check(without_ranks(case), onnxruntime)


@pytest.mark.parametrize(
    "case",
    [
        node("ReduceSum", MATRIX, keepdims=2),
        node("CumSum", MATRIX, 1, reverse=2, exclusive=-1),
        node("TopK", MATRIX, ints(1), largest=2, outputs=2),
        node("Reshape", MATRIX, ints(0, 3), allowzero=2),
        node("Split", IMAGE, axis=2, outputs=2, num_outputs=3),
        node("Constant", value_float=2.0, value_int=1),
        node("Constant", value=[1, 2]),
        node("ScatterND", MATRIX, ints(1)[None], THREE[None], reduction=""),
        node("Resize", IMAGE, None, floats(1, 1, 0.6, 1.7), nearest_mode="", opset=13),
        node("Resize", IMAGE, None, floats(1, 1, 2, 2), mode="linear", nearest_mode="none", opset=13),
        node("Resize", IMAGE, floats(1, 1, 2, 1.5), mode="cubic", opset=10),
        node("Upsample", IMAGE, floats(1, 1, 2, 1.5), mode="cubic", opset=9),
        node("RNN", IMAGE[0], IMAGE[:1, 0, :2], IMAGE[:1, 0, :2, :2], hidden_size=2, clip=-1.0),
    ],
    ids=str,
)
def test_lenient_attributes(case):
    check(without_ranks(case), onnxruntime)


@pytest.mark.parametrize(
    "case",
    [
        node("Attention", QUERIES, QUERIES, QUERIES, np.tri(3, k=-1, dtype=bool)),
        node("Attention", QUERIES, QUERIES, QUERIES, np.tile([False, True, True], (3, 1)), is_causal=1),
        node("Attention", QUERIES[:, :, :1], QUERIES, QUERIES, None, None, None, ints(2), is_causal=1),
        node("Cast", strings("\t2.5\n", " \r\v\f-7 "), to=TensorProto.FLOAT),
        node("Cast", strings("\t2\n", " \r-7 "), to=TensorProto.INT64),
        node("DequantizeLinear", np.int32([2**30 + 1]), np.float32(1), np.int32(2**30)),
        node("Gelu", floats(-np.inf, np.inf)),
        node("GroupNormalization", np.full((1, 3, 2), 100, "f"), THREE, THREE / 7, num_groups=1),
        node("LabelEncoder", ints(1), domain="ai.onnx.ml", opset=2, keys_int64s=[1, 1], values_int64s=[2, 3]),
        node("ScatterElements", strings("a", "b"), ints(1, 1), strings("c", "d"), reduction="add"),
        node("ScatterND", strings("a", "b"), ints(1, 1)[:, None], strings("c", "d"), reduction="add"),
        node("SplitToSequence", MATRIX, 1, keepdims=0),
        *(
            node("Resize", IMAGE, roi, floats(1, 1, 0.7, 1.5), mode=mode, coordinate_transformation_mode=how)
            for mode in ("nearest", "linear", "cubic")
            for how, roi in [
                ("align_corners", None),
                ("tf_crop_and_resize", floats(0, 0, 0.1, 0.2, 1, 1, 0.8, 0.9)),
            ]
        ),
    ],
    ids=str,
)
def test_values(case):
    check(case, onnxruntime)


@pytest.mark.parametrize("nothing", [empty(0), empty(0, 0, 1), empty(4, 0)], ids=lambda x: str(x.shape))
@pytest.mark.parametrize("axis", [0, -1])
def test_an_empty_input_adds_nothing_to_concat(nothing, axis):
    check(node("Concat", nothing, MATRIX, nothing, MATRIX, axis=axis), [np.concatenate([MATRIX] * 2, axis)])


def test_stacked_outputs_of_a_loop_need_only_equal_sizes():
    text = """g (int64 n, float[2, 3] x) => (last, all) {
      last, all = Loop(n, "", x) <body = b (int64 i, bool c, float[A, B] v)
          => (bool d, float[B, A] w, float[A, B] o) {
        d = Identity(c)
        w = Transpose(v)
        o = Identity(v)
      }>
    }"""
    rows = [MATRIX, MATRIX.T.reshape(2, 3), MATRIX]
    check(parsed(text, n=3, x=MATRIX), [MATRIX.T, np.stack(rows)])


@pytest.mark.parametrize("opset", [1, 6])
def test_old_dropout_passes_values_through(opset):
    check(node("Dropout", IMAGE, ratio=0.5, opset=opset), [IMAGE])


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_lengths_of_the_first_split_have_the_type_of_the_data(dtype):
    x = MATRIX.astype(dtype)
    check(node("Split", x, np.array([1, 2], dtype), axis=1, outputs=2, opset=1), np.split(x, [1], 1))
    check_error(node("Split", x, np.array([1, 2], dtype), axis=1, outputs=2, opset=13), "cannot be f")


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
@pytest.mark.parametrize(("opset", "count"), [(7, 4), (9, 4), (15, 2)])
def test_skipped_statistics_do_not_ask_for_training(opset, count, dtype):
    x, parameters = MATRIX.astype(dtype), [THREE.astype(dtype)] * 4
    case = node("BatchNormalization", x, *parameters, outputs=["y"] + [""] * count, opset=opset)
    check(case, [((x - THREE) / np.sqrt(THREE + 1e-5) * THREE + THREE).astype(dtype)])


def test_unused_statistics_do_ask_for_training():
    training = helper.make_node("BatchNormalization", ["x", *"pppp"], ["y", *"abcd"])
    expected = (MATRIX - MATRIX.mean(0)) / np.sqrt(MATRIX.var(0) + 1e-5) * THREE + THREE
    check(graph([training], {"x": MATRIX, "p": THREE}, ["y"], opset=9), [expected])


@pytest.mark.parametrize(
    ("case", "message"),
    [
        (node("Crop", IMAGE, opset=9, border=[3, 0, 3, 0]), "does not fit"),
        (node("Crop", IMAGE, opset=9, border=[0, 1, 0, 0], scale=[4, 4]), "does not fit"),
        (node("Crop", IMAGE, opset=9, border=[-1, 0, 0, 0]), "out of range"),
        (node("Crop", IMAGE, opset=9), "four borders"),
        (node("ScaledTanh", IMAGE, opset=9), "needs the attributes"),
        (node("Affine", ints(1), opset=9), "cannot be i64"),
    ],
    ids=str,
)
def test_errors(case, message):
    check_error(case, message)


@pytest.mark.parametrize("end", [2**31 - 1, 2**63 - 1])
def test_a_backward_slice_to_the_largest_integer_runs_to_the_start(end):
    x = np.arange(5, dtype=np.float32)
    case = node("Slice", x, ints(3), ints(end), ints(0), ints(-1))

    check(case, [x[3::-1]])
    check(case, onnxruntime)
