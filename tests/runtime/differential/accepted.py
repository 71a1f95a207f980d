"""The disagreements with onnxruntime that are accepted. Each is a row of the table in docs/onnxruntime.md.

An exception names operators, and tests the very operands that a node had. It excuses that node alone: the
graph is compared again with onnxruntime's result in the node's place.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import ml_dtypes
import numpy as np
from onnx import numpy_helper

from .call import Call, is_float


@dataclass(frozen=True)
class Accepted:
    name: str
    reason: str
    operators: list[str]
    applies: Callable[[Call], bool]
    # The disagreement is an error of Whittle's. No other exception excuses one.
    refuses: bool = False
    # The difference may not show when the node runs alone, as when onnxruntime returns stray memory.
    hides: bool = False


ACCEPTED: list[Accepted] = []
RANDOM = (
    "RandomNormal",
    "RandomNormalLike",
    "RandomUniform",
    "RandomUniformLike",
    "Bernoulli",
    "Multinomial",
    "Dropout",
)


def exception_for(call: Call) -> str | None:
    """None for a node on which the two agree: it is then a pass that made the difference."""
    rows = [
        row
        for row in ACCEPTED
        if call.op in row.operators and row.refuses == (call.ours is None) and (row.hides or not call.agrees)
    ]
    with np.errstate(all="ignore"):
        return next((row.name for row in rows if row.applies(call)), None)


def _accept(operators: str, **kind: bool) -> Callable[[Callable[[Call], bool]], None]:
    """The function's name is the exception's, and its docstring is the reason."""
    return lambda test: ACCEPTED.append(
        Accepted(test.__name__, str(test.__doc__), operators.split(), test, **kind)
    )


@_accept(" ".join(RANDOM))
def random_draws(call: Call) -> bool:
    """The standard prescribes no generator."""
    return call.op != "Dropout" or bool(call.input(2))


def _has_nan(call: Call) -> bool:
    return any(np.isnan(array).any() for array in call.floats())


@_accept(
    "ArgMax ArgMin GlobalMaxPool Hardmax MaxPool ReduceMax ReduceMin ScatterElements ScatterND TopK Unique"
)
def nan_in_an_ordering(call: Call) -> bool:
    """The standard does not order NaN, and what onnxruntime does depends on where in the tensor it lies."""
    return _has_nan(call)


@_accept("Erf GRU LSTM RNN")
def nan_lost(call: Call) -> bool:
    """onnxruntime clamps the argument of its approximation, which turns NaN into a number."""
    return (
        any(not np.isfinite(array).all() for array in call.floats()) if call.op != "Erf" else _has_nan(call)
    )


@_accept("Cast CastLike")
def float_outside_integer_range(call: Call) -> bool:
    """The standard leaves it undefined, and onnxruntime gives what the CPU does."""
    if not is_float(call.inputs[0]) or call.outputs[0].dtype.kind not in "iu":
        return False
    limits, values = np.iinfo(call.outputs[0].dtype), call.floats()[0]
    return not ((values > limits.min - 1.0) & (values < limits.max + 1.0)).all()


@_accept("DynamicQuantizeLinear DynamicQuantizeLSTM DynamicQuantizeMatMul")
def quantizing_without_a_range(call: Call) -> bool:
    """With NaN or an infinity in the data there is no scale, and the standard names no result."""
    return not np.isfinite(call.inputs[0]).all()


@_accept(
    "ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum "
    "ReduceSumSquare"
)
def axes_of_an_empty_reduction(call: Call) -> bool:
    """For an empty tensor, onnxruntime ignores negative axes and `noop_with_empty_axes`."""
    axes = call.attributes.get("axes", []) if call.input(1) is None else call.input(1)
    ignored = min(axes) < 0 if len(axes) else call.attributes.get("noop_with_empty_axes")
    return call.inputs[0].size == 0 and bool(ignored)


@_accept("ReduceMean")
def mean_of_nothing(call: Call) -> bool:
    """The standard leaves it undefined. onnxruntime gives 0, and numpy and Whittle NaN."""
    return bool(call.inputs[0].size == 0 and call.outputs[0].size)


@_accept("MatMul MatMulInteger QLinearMatMul")
def broadcasting_empty_matrices(call: Call) -> bool:
    """If an operand is empty, onnxruntime may keep the batch axes of the first instead of broadcasting."""
    return any(array.size == 0 for array in call.inputs if array is not None) and not call.has_our_shapes()


@_accept("Pad", hides=True)
def wrap_wider_than_axis(call: Call) -> bool:
    """onnxruntime reads memory that it has not written."""
    if call.attributes.get("mode") != "wrap":
        return False
    data, pads = call.inputs[:2]
    sizes = np.array(data.shape)[slice(None) if call.input(3) is None else call.input(3)]
    return bool((pads.reshape(2, -1) > sizes).any())


@_accept("Attention BlackmanWindow DFT Gelu GroupNormalization HammingWindow HannWindow Shrink STFT")
def f64_computed_in_f32(call: Call) -> bool:
    """onnxruntime rounds f64 data or constants to f32 on the way."""
    return call.outputs[0].dtype == np.float64 and call.is_within(1e-6)


@_accept("Shrink")
def integers_computed_in_f32(call: Call) -> bool:
    """onnxruntime takes integers through f32, which loses the low bits of large ones."""
    is_large = (
        call.inputs[0].dtype.kind in "iu" and np.abs(call.inputs[0].astype(float)).max(initial=0) > 2**24
    )
    return bool(is_large and call.is_within(1e-6))


@_accept("DFT STFT")
def imprecise_fourier_transform(call: Call) -> bool:
    """onnxruntime's error grows with the length, far beyond that of rounding."""
    return call.is_within(1e-3)


@_accept("DFT")
def dft_without_a_batch_axis(call: Call) -> bool:
    """For a signal of rank 2, onnxruntime gives a result of rank 3."""
    return bool(call.inputs[0].ndim == 2)


@_accept("DFT")
def inverse_of_half_a_spectrum(call: Call) -> bool:
    """onnxruntime does not implement it, and fails the standard's own test."""
    return bool(call.attributes.get("inverse") and call.attributes.get("onesided"))


@_accept("STFT")
def stft_of_complex_signal(call: Call) -> bool:
    """onnxruntime steps twice as far between frames, and reads past the signal's end."""
    return bool(call.inputs[0].shape[2:] == (2,))


@_accept("ConvInteger MatMulInteger QLinearConv QLinearMatMul")
def saturated_byte_products(call: Call) -> bool:
    """On an x86 CPU without VNNI, onnxruntime adds pairs of products in 16 bits, which saturate."""
    operands = call.inputs[0], call.inputs[3 if call.op.startswith("QLinear") else 1]
    return any(array.dtype == np.int8 and (np.abs(array.astype(int)) > 64).any() for array in operands) and (
        operands[1].dtype == np.int8 or call.op == "ConvInteger"
    )


@_accept("Attention")
def mask_before_softcap(call: Call) -> bool:
    """onnxruntime caps the scores after masking, so masked keys leak. It fails the standard's own tests."""
    masked = call.input(3) is not None or call.input(6) is not None or call.attributes.get("is_causal")
    shows_capped = call.attributes.get("qk_matmul_output_mode") in (1, 2) and len(call.outputs) > 3
    return bool((masked and call.attributes.get("softcap")) or shows_capped)


@_accept("Attention")
def causal_attention_of_one_query(call: Call) -> bool:
    """onnxruntime lets a lone query see every key. By the standard it sees only the first new one."""
    queries, keys = (array.shape[-2] for array in call.inputs[:2])
    return bool(call.attributes.get("is_causal")) and queries == 1 < keys and call.input(6) is None


@_accept("Cast CastLike")
def number_to_string(call: Call) -> bool:
    """The standard asks for plain notation. onnxruntime prints only 8 digits, with an exponent."""
    return is_float(call.inputs[0]) and call.outputs[0].dtype == object


@_accept("Cast CastLike")
def exponent_in_an_integer(call: Call) -> bool:
    """onnxruntime stops at the `e` of `1e3`."""
    texts = call.inputs[0].flat if call.inputs[0].dtype == object else ()
    return call.outputs[0].dtype.kind in "iu" and any("e" in text.lower() for text in texts)


@_accept("Attention")
def nan_in_a_hidden_key(call: Call) -> bool:
    """The unused slots of a cache may hold anything, so in Whittle a hidden key has no effect at all."""
    hides = call.input(3) is not None or call.input(6) is not None or call.attributes.get("is_causal")
    operands = (call.input(index) for index in (0, 1, 2, 4, 5))
    return bool(hides) and any(array is not None and not np.isfinite(array).all() for array in operands)


@_accept("Gather")
def gather_of_string_rows(call: Call) -> bool:
    """onnxruntime copies only the first string of each row."""
    data = call.inputs[0]
    return (
        data.dtype == object and math.prod(data.shape[call.attributes.get("axis", 0) % data.ndim + 1 :]) > 1
    )


@_accept("BitShift")
def shift_by_the_whole_width(call: Call) -> bool:
    """The standard leaves it open, and onnxruntime gives what the CPU does. In Whittle no bit is left."""
    return bool((call.inputs[1] >= 8 * call.inputs[0].itemsize).any())


@_accept("Pow")
def power_outside_integer_range(call: Call) -> bool:
    """onnxruntime converts a float that is too large or not whole, and gives what the CPU does."""
    if call.inputs[0].dtype.kind != "i":
        return False
    exact = np.float_power(*call.inputs)
    return not (np.abs(exact) < min(np.iinfo(call.inputs[0].dtype).max, 2**53)).all()


@_accept("GRU LSTM RNN", hides=True)
def recurrence_without_steps(call: Call) -> bool:
    """Whittle returns the initial state. onnxruntime returns zeros, or memory that it has not written."""
    return bool(call.inputs[0].size == 0)


@_accept("Col2Im")
def col2im_of_one_or_three_axes(call: Call) -> bool:
    """With padding, onnxruntime adds blocks in the wrong place, and reads past its input."""
    return len(call.inputs[1]) != 2 and any(call.attributes.get("pads", []))


@_accept("Cast CastLike")
def f8_overflow_without_saturation(call: Call) -> bool:
    """Just past the largest f8, onnxruntime departs from the standard's table of conversions."""
    if "float8" not in call.outputs[0].dtype.name or call.attributes.get("saturate", 1):
        return False
    return bool((np.abs(call.floats()) > float(ml_dtypes.finfo(call.outputs[0].dtype).max)).any())


@_accept("QuantizeLinear")
def two_bit_rows_inside_a_byte(call: Call) -> bool:
    """With a scale for each slice, onnxruntime misplaces 2-bit values where slices share a byte."""
    return call.outputs[0].dtype.name in ("int2", "uint2") and call.inputs[1].size > 1


@_accept("ReduceLogSumExp")
def log_sum_exp_beside_infinity(call: Call) -> bool:
    """onnxruntime takes the wrong maximum off a row that holds an infinity or NaN, and underflows."""
    return not np.isfinite(call.floats()[0]).all() if call.floats() else False


@_accept("TfIdfVectorizer")
def skip_count_overflows(call: Call) -> bool:
    """onnxruntime adds 1 to the largest integer, and then counts nothing."""
    return bool(call.attributes["max_skip_count"] == 2**63 - 1)


@_accept("Gemm")
def gemm_of_nothing_ignores_beta(call: Call) -> bool:
    """When the sum has no terms, onnxruntime returns C without multiplying it by beta."""
    return call.inputs[0].size == 0 and call.attributes.get("beta", 1) != 1


@_accept("LRN")
def lrn_by_a_running_sum(call: Call) -> bool:
    """onnxruntime subtracts each square as it leaves the window, so a huge one spoils all later channels."""
    return not (np.abs(call.inputs[0]) < 100).all()


@_accept("PRelu")
def prelu_of_infinity(call: Call) -> bool:
    """onnxruntime computes both sides and multiplies one by 0, which gives NaN."""
    return any(not np.isfinite(array).all() for array in call.floats())


@_accept("MaxPool GlobalMaxPool")
def maximum_of_minus_infinity(call: Call) -> bool:
    """onnxruntime starts from the lowest finite number, and gives that, with an index outside the input."""
    return any((array <= np.finfo(call.inputs[0].dtype).min).any() for array in call.floats())


@_accept("ReduceMax ReduceMin")
def extreme_of_no_integers(call: Call) -> bool:
    """The standard asks for the type's limit, and onnxruntime gives 0."""
    return call.inputs[0].size == 0 and not call.floats()


@_accept("MatMulInteger QLinearMatMul", hides=True)
def integer_product_of_nothing(call: Call) -> bool:
    """When the sums have no terms, onnxruntime leaves its result unwritten."""
    return bool(call.inputs[0].shape[-1] == 0)


@_accept("LogSoftmax")
def log_softmax_beside_nan(call: Call) -> bool:
    """In f64, onnxruntime gives numbers for the rest of a row that holds NaN or +inf."""
    return call.inputs[0].dtype == np.float64 and not (call.inputs[0] < np.inf).all()


@_accept("MeanVarianceNormalization")
def variance_without_epsilon(call: Call) -> bool:
    """onnxruntime leaves out the standard's epsilon, which matters where the data hardly vary."""
    return bool((np.std(call.floats()[0], tuple(call.attributes.get("axes", (0, 2, 3)))) < 1e-3).any())


@_accept("GridSample Resize RoiAlign Upsample")
def interpolating_what_is_not_finite(call: Call) -> bool:
    """Whether a neighbour of weight 0 is read is open, and 0 times NaN or an infinity is NaN."""
    nearest = call.attributes.get("mode", "nearest" if call.op in ("Resize", "Upsample") else "") == "nearest"
    return not nearest and is_float(call.inputs[0]) and not np.isfinite(call.inputs[0]).all()


@_accept("Resize")
def resize_skips_an_axis(call: Call) -> bool:
    """Where a length does not change, onnxruntime ignores that axis's scale and crop."""
    data, result = call.inputs[0], call.outputs[0]
    axes = call.attributes.get("axes", range(data.ndim))
    roi, scales = (None, call.input(1)) if call.opset < 11 else (call.input(1), call.input(2))
    moved = np.zeros(len(axes), bool)
    if scales is not None and scales.size:
        moved |= scales != 1
    if call.attributes.get("coordinate_transformation_mode") == "tf_crop_and_resize":
        moved |= (roi.reshape(2, -1) != [[0], [1]]).any(axis=0)
    moved |= call.attributes.get("keep_aspect_ratio_policy", "stretch") != "stretch"
    return any(
        flag and data.shape[axis] == result.shape[axis] for axis, flag in zip(axes, moved, strict=True)
    )


@_accept("Resize")
def resize_truncates_integers(call: Call) -> bool:
    """onnxruntime makes 59 of an interpolated 59.99999. Whittle rounds, as ONNX's reference does."""
    if call.inputs[0].dtype.kind not in "iu" or not call.ours or not call.has_our_shapes():
        return False
    linear = call.attributes.get("mode") == "linear"
    return linear and bool((np.abs(call.ours[0].astype(int) - call.outputs[0]) <= 1).all())


@_accept("ReverseSequence", hides=True)
def reversing_nothing(call: Call) -> bool:
    """For a length of 0, onnxruntime leaves the sequence unwritten instead of copying it."""
    return bool((call.inputs[1] == 0).any())


@_accept("BatchNormalization")
def saved_variance(call: Call) -> bool:
    """Before opset 14, onnxruntime's fifth output is the inverse of the standard deviation."""
    return len(call.outputs) == 5 and call.is_within(1e-5, 4)


@_accept("NonZero")
def non_zero_of_a_scalar(call: Call) -> bool:
    """onnxruntime gives one row, against the standard and its own shape inference."""
    return bool(call.inputs[0].ndim == 0)


@_accept("TreeEnsemble")
def numbering_of_post_transforms(call: Call) -> bool:
    """onnxruntime numbers `post_transform` in another order than the standard."""
    return bool(call.attributes.get("post_transform"))


@_accept("Dropout")
def mask_of_old_dropout(call: Call) -> bool:
    """Before opset 12, onnxruntime's mask is all zeros, although nothing was dropped."""
    return call.opset < 12 and len(call.outputs) == 2 and call.is_within(0, 1)


@_accept("Resize")
def symmetric_resize_at_a_tie(call: Call) -> bool:
    """An output lies exactly on the border between two inputs, where rounding errors pick the nearest."""
    modes = call.attributes.get("mode", "nearest"), call.attributes.get("coordinate_transformation_mode")
    if modes != ("nearest", "half_pixel_symmetric") or call.input(2) is None:
        return False
    axes = call.attributes.get("axes", range(call.inputs[0].ndim))
    for axis, scale in zip(axes, call.inputs[2], strict=False):
        count = call.outputs[0].shape[axis]
        doubled = (2 * np.arange(count) + 1 - count) / float(scale)
        if scale != 1 and (np.abs(doubled - np.round(doubled)) < 1e-4).any():
            return True
    return False


@_accept("Mod")
def remainder_of_large_integers(call: Call) -> bool:
    """With `fmod`, onnxruntime takes 64-bit integers through f64, which loses their last digits."""
    large = any((np.abs(array.astype(np.float64)) >= 2**53).any() for array in call.inputs)
    return bool(call.attributes.get("fmod")) and not call.floats() and large


@_accept("Concat", hides=True)
def joining_an_empty_tensor_that_has_length(call: Call) -> bool:
    """onnxruntime counts its length along the axis, and leaves that part of the result unwritten."""
    axis = call.attributes["axis"]
    odd = any(array.size == 0 and array.shape[axis:][:1] != (0,) for array in call.inputs)
    return odd and call.outputs[0].size > 0


@_accept("AveragePool MaxPool", hides=True)
def pool_with_negative_pads(call: Call) -> bool:
    """onnxruntime reads memory that it has not written."""
    return min(call.attributes.get("pads", [0])) < 0


@_accept("QuantizeLinear")
def blocked_quantization_overflows(call: Call) -> bool:
    """With a block size, onnxruntime converts to int32 before it saturates, so a huge value changes sign."""
    return bool(call.attributes.get("block_size")) and _quotient_overflows(call)


def _quotient_overflows(call: Call) -> bool:
    if len(call.floats()) < 2:
        return False
    data, scales = call.floats()[:2]
    return not np.abs(data).max(initial=0) / np.abs(scales).min(initial=np.inf) < 2**31 - 2**16


@_accept("GroupNormalization InstanceNormalization", hides=True)
def infinite_scale_of_a_norm(call: Call) -> bool:
    """Whether it gives NaN or an infinity depends on when the mean is subtracted, which is left open."""
    return bool(np.isinf(call.inputs[1]).any())


@_accept("QLinearConv", hides=True)
def bias_that_is_no_constant(call: Call) -> bool:
    """With VNNI, onnxruntime drops the bias of constant symmetric weights unless it is a constant too."""
    return (
        call.input(8) is not None
        and call.input(3).dtype == np.int8
        and not call.input(5).any()
        and call.fed[8]
    )


@_accept("QuantizeLinear")
def four_bit_quantization_overflows(call: Call) -> bool:
    """For a 4-bit type, onnxruntime converts to int32 before it saturates, so a huge value changes sign."""
    return "int4" in call.outputs[0].dtype.name and _quotient_overflows(call)


@_accept("QLinearSoftmax")
def softmax_of_one_value(call: Call) -> bool:
    """For a row of one value, onnxruntime's table of exponentials overflows."""
    shape, axis = call.inputs[0].shape, call.attributes.get("axis", -1)
    return bool((math.prod(shape[axis:]) if call.attributes["opset"] < 13 else shape[axis]) == 1)


@_accept("MatMulNBits")
def zero_points_with_g_idx(call: Call) -> bool:
    """With g_idx, onnxruntime ignores packed zero points."""
    return call.input(4) is not None and call.input(3) is not None and call.input(3).dtype == np.uint8


@_accept("MatMulBnb4", hides=True)
def untransposed_bnb4(call: Call) -> bool:
    """With transB=0, onnxruntime transposes the weights all the same, and may read past their end."""
    return bool(call.attributes.get("transB", 1) == 0)


@_accept("GatherBlockQuantized")
def odd_rows_of_zero_points(call: Call) -> bool:
    """onnxruntime does not skip the half byte that pads a row with an odd number of zero points."""
    packs = call.inputs[0].dtype == np.uint8 and call.attributes.get("bits", 4) == 4
    return bool(packs and call.input(3) is not None and call.inputs[2].shape[-1] % 2)


@_accept("GroupQueryAttention")
def padding_of_a_prompt(call: Call) -> bool:
    """Padding after a sample's end attends to scores that onnxruntime has not computed. All else agrees."""
    is_real = np.arange(call.inputs[0].shape[1]) <= call.inputs[5][:, None]
    ours, theirs = ([side[0][is_real], *side[1:]] for side in (call.ours or [], call.outputs))
    share = 2e-3 if call.inputs[0].dtype == np.float16 else 1e-4
    return not is_real.all() and replace(call, ours=ours, outputs=theirs).is_within(share)


@_accept("GroupQueryAttention")
def nan_outside_the_window(call: Call) -> bool:
    """onnxruntime multiplies the values before the window by 0, so a NaN or an infinity there spreads."""
    ours, theirs = (call.ours or [])[0], call.outputs[0]
    spoiled = replace(call, ours=[np.where(np.isnan(theirs), theirs, ours), *(call.ours or [])[1:]])
    is_spoiled = not np.isfinite(call.outputs[2]).all() and spoiled.is_within(2e-3)
    return bool(call.attributes.get("local_window_size", -1) >= 0 and is_spoiled)


@_accept("Sigmoid", hides=True)
def sigmoid_far_below_zero(call: Call) -> bool:
    """Below -16, onnxruntime gives 0 for a small positive number, which a large factor can bring to light."""
    return bool(((call.inputs[0] < -16) & (call.outputs[0] == 0)).any())


@_accept("ArgMax ArgMin", refuses=True)
def position_among_nothing(call: Call) -> bool:
    """An empty axis has no extreme. If it is counted from the end, onnxruntime returns a wrong shape."""
    axis = call.attributes.get("axis", 0)
    return bool(axis < 0 and call.inputs[0].shape[axis] == 0)


@_accept("TreeEnsembleClassifier")
def probability_of_two_classes(call: Call) -> bool:
    """onnxruntime 1.26 takes a forest's single probability for a margin, unlike its other versions."""
    tensor = call.attributes.get("class_weights_as_tensor")
    weights = numpy_helper.to_array(tensor) if tensor else np.array(call.attributes["class_weights"])
    is_single = call.outputs[1].shape[1] == 2 and len(set(call.attributes["class_ids"])) == 1
    is_plain = call.attributes.get("post_transform") != "LOGISTIC" and "base_values" not in call.attributes
    return bool(is_single and is_plain and (weights >= 0).all())


@_accept("TreeEnsembleClassifier")
def second_of_two_classes(call: Call) -> bool:
    """If the second class has weights, onnxruntime does not compare the scores, and mixes up base values."""
    ids = set(call.attributes["class_ids"])
    has_two_bases = len(call.attributes.get("base_values", ())) == 2
    return call.outputs[1].shape[1] == 2 and (ids == {0, 1} or (ids == {1} and has_two_bases))


@_accept("TreeEnsembleRegressor")
def base_value_alone(call: Call) -> bool:
    """Of several targets, onnxruntime gives 0 instead of the base value to one that no leaf names."""
    weights = call.attributes["nodes_modes"].count(b"LEAF") * call.attributes["n_targets"]
    return "base_values" in call.attributes and len(call.attributes["target_ids"]) < weights


EXCEPTED_OPERATORS = {op for row in ACCEPTED for op in row.operators}
