"""Images stay channels last between convolutions: each rule saves its Transposes, and keeps the answer."""

import numpy as np
import pytest

from operators.harness import assert_same, check_error, check_threads, ints, onnxruntime, run
from session.models import model

# With so few channels, the first convolution transposes its input itself.
FIRST = "c = Conv(x, w)  "
LAST = "  y = Conv(t, k)"
CHANNELS = np.linspace(0.5, 2, 12, dtype=np.float32)
LAYER_NORM = """a = Transpose<perm=[0,2,3,1]>(c)  n = LayerNormalization(a, g)
    t = Transpose<perm=[0,3,1,2]>(n)"""
GROUP_NORM = "r = Reshape(c, split)  n = InstanceNormalization(r, g, b)  t = Reshape(n, whole)"
SHUFFLE = "r = Reshape(c, split)  p = Transpose<perm=[0,2,1,3,4]>(r)  t = Reshape(p, whole)"


def between(body, weights=None, channels=12, *, space=(5, 6), after=None, feeds=None, opset=18):
    """`body` leads from c to t, between two convolutions. The second has `after` spatial axes."""
    filters = {"w": (12, 3) + (1,) * len(space), "k": (2, channels) + (1,) * (after or len(space))}
    return model(FIRST + body + LAST, {"x": (2, 3, *space)} | (feeds or {}), filters | (weights or {}), opset)


def ending(body, weights=None, opset=18):
    """`body` leads from a convolution's c to the output."""
    return model(FIRST + body, {"x": (2, 3, 5, 6)}, {"w": (12, 3, 1, 1)} | (weights or {}), opset)


# name: (the rules beyond the pass's own, the model)
CASES = {
    "concat": ("concat", between("a = Abs(c)  t = Concat<axis=1>(a, c)", channels=24)),
    "concat with the input": ("concat", between("t = Concat<axis=-3>(x, c)", channels=15)),
    "split": (
        "split",
        between("a, b, d = Split<axis=1>(c, n)  t = Mul(a, d)", {"n": ints(5, 2, 5)}, channels=5),
    ),
    "split of the width": ("split", between("a, b = Split<axis=-1, num_outputs=2>(c)  t = Sub(a, b)")),
    "slice": (
        "",
        between(
            "t = Slice(c, from, to, axes, by)",
            {"to": ints(-99, 4), "axes": ints(1, -1), "by": ints(-2, 2)},
            channels=6,
            feeds={"from": ints(-1, 1)},
        ),
    ),
    "slice of the first axes": (
        "",
        between("t = Slice(c, a, b)", {"a": ints(1, 2, 1), "b": ints(2, 9, 4)}, 7),
    ),
    **{
        f"pad, {mode}": (
            "",
            between(
                f't = Pad<mode="{mode}">(c, pads)', channels=13, feeds={"pads": ints(0, 1, 2, 0, 0, 0, 1, 3)}
            ),
        )
        for mode in ("constant", "reflect", "edge")
    },
    "pad of listed axes": (
        "",
        between("t = Pad(c, n, two, axes)", {"n": ints(1, -1, 0, 2), "axes": ints(3, 2)}),
    ),
    **{
        f"resize, {mode}": (
            "",
            between(f't = Resize<mode="{mode}">(c, , s)', {"s": np.float32([1, 1, 2, 1.5])}),
        )
        for mode in ("nearest", "linear", "cubic")
    },
    "resize of listed axes": ("", between("t = Resize<axes=[3,2]>(c, , , n)", {"n": ints(4, 11)})),
    "upsample": ("", between("t = Upsample(c, s)", {"s": np.float32([1, 1, 3, 2])}, opset=9)),
    "resize to a shape": (
        "shape",
        between("p = MaxPool<kernel_shape=[3,4]>(c)  n = Shape(c)  t = Resize(p, , , n)"),
    ),
    "zeros like": ("shape", between("n = Shape(c)  z = ConstantOfShape(n)  t = Sub(z, c)")),
    "norm pool": ("", between("t = LpPool<kernel_shape=[2,3]>(c)")),
    "mean of the pixels": ("mean", between("t = ReduceMean(c, n)", {"n": ints(3, 2)})),
    **{
        f"{kind} of axes {axes}": ("", between(f"r = {kind}(c, n)  t = Sub(c, r)", {"n": ints(*axes)}))
        for kind, axes in [
            ("ReduceMean", [1]),
            ("ReduceMax", [2, 3]),
            ("ReduceSum", [0, 2]),
            ("ReduceL2", [-1]),
        ]
    },
    "reduction that drops an axis": ("", ending("y = ReduceSum<keepdims=0>(c, n)", {"n": ints(2)})),
    "classes of a segmentation": ("", ending("y = ArgMax<axis=1, keepdims=0>(c)")),
    **{
        f"{kind} of axis {axis} at opset {opset}": ("", between(f"t = {kind}<axis={axis}>(c)", opset=opset))
        for kind, axis, opset in [
            ("Softmax", 1, 18),
            ("Softmax", 2, 18),
            ("LogSoftmax", 3, 18),
            ("Softmax", 1, 11),
            ("Softmax", 2, 11),
        ]
    },
    "batch norm": (
        "batch_norm",
        between("r = Abs(c)  t = BatchNormalization(r, g, g, g, g)", {"g": CHANNELS}),
    ),
    "instance norm": (
        "",
        between("t = InstanceNormalization(c, g, b)", {"g": CHANNELS, "b": (12,)}, space=(90, 70)),
    ),
    "group norm": (
        "",
        between("t = GroupNormalization<num_groups=3>(c, g, b)", {"g": CHANNELS, "b": (12,)}, opset=21),
    ),
    **{
        f"local response, beta {beta}": ("", between(f"t = LRN<size=5, alpha=0.7, beta={beta}>(c)"))
        for beta in (0.75, 0.5)
    },
    "group norm as torch exports it": (
        "group_norm shape",
        between("whole = Shape(c) " + GROUP_NORM, {"split": ints(0, 3, -1), "g": (3,), "b": (3,)}),
    ),
    "groups that cut channels": (
        "group_norm",
        between(GROUP_NORM, {"split": ints(2, 5, -1), "whole": ints(1, 12, 10, 6), "g": (5,), "b": (5,)}),
    ),
    "slopes": ("constants", between("t = PRelu(c, s)", {"s": (12, 1, 1)})),
    "scalar": ("", between("t = Max(c, half)")),
    "mask": (
        "operands",
        between("a = Mul(c, m)  b = Sin(a)  t = Mul(m, b)", space=(9,), feeds={"m": (2, 1, 9)}),
    ),
    "operand of a lower rank": ("operands", between("t = Sub(v, c)", feeds={"v": (12, 1, 6)})),
    "comparison": (
        "operands",
        between("b = Less(c, half)  f = Cast<to=1>(b)  t = Where(b, c, f)"),
    ),
    "operand of a higher rank": (
        "",
        model(FIRST + "y = Sub(v, c)", {"x": (2, 3, 5, 6), "v": (3, 1, 1, 1, 6)}, {"w": (12, 3, 1, 1)}),
    ),
    "layer norm of the channels": (
        "transpose",
        between(
            LAYER_NORM,
            {"g": CHANNELS},
        ),
    ),
    "end of a stage of ConvNeXt": (
        "transpose",
        ending(
            LAYER_NORM + "  r = Sub(t, c)  y = Transpose<perm=[0,2,3,1]>(r)",
            {"g": CHANNELS},
        ),
    ),
    "enlarged output": ("", ending('y = Resize<mode="linear">(c, , s)', {"s": np.float32([1, 1, 4, 4])})),
    "another transpose": ("transpose", ending("y = Transpose<perm=[3,0,1,2]>(c)")),
    "one axis as two": (
        "squeeze",
        between(
            "u = Unsqueeze(c, n)  p = MaxPool<kernel_shape=[1,2]>(u)  t = Squeeze(p, n)",
            {"n": ints(-2)},
            space=(9,),
        ),
    ),
    "squeeze at opset 11": ("squeeze", between("t = Squeeze<axes=[3]>(c)", space=(5, 1), after=1, opset=11)),
    **{
        f"shuffle of {groups} groups": (
            "regroup",
            between(SHUFFLE, {"split": ints(0, groups, -1, 5, 6), "whole": ints(2, -1, 5, 6)}),
        )
        for groups in (2, 3, 4)
    },
    "shuffle of an open batch": (
        "regroup shape",
        between(
            "s = Shape(c)  n = Gather(s, first)  u = Unsqueeze(n, none)  whole = Concat<axis=0>(u, rest)  "
            + SHUFFLE,
            {"split": ints(0, 2, 6, 5, 6), "first": np.int64(0), "none": ints(0), "rest": ints(12, 5, 6)},
        ),
    ),
    "what only looks like a shuffle": (
        "regroup",
        between(SHUFFLE, {"split": ints(2, 5, 3, 8, 3), "whole": ints(3, 4, 10, 6)}, channels=4),
    ),
    "pixel shuffle": (
        "regroup",
        between(
            "r = Reshape(c, split)  p = Transpose<perm=[0,1,4,2,5,3]>(r)  t = Reshape(p, whole)",
            {"split": ints(2, 3, 2, 2, 5, 6), "whole": ints(2, 3, 10, 12)},
            channels=3,
        ),
    ),
    "patches": (
        "regroup",
        ending("r = Reshape(c, n)  y = Transpose<perm=[0,2,1]>(r)", {"n": ints(0, 0, -1)}),
    ),
    **{
        f"depth to space, {mode}": (
            "",
            between(f't = DepthToSpace<blocksize=2, mode="{mode}">(c)', channels=3),
        )
        for mode in ("DCR", "CRD")
    },
    "space to depth": ("", between("t = SpaceToDepth<blocksize=2>(c)", channels=48, space=(4, 6))),
    **{
        f"transposed convolution of {len(space)} axes": (
            "",
            between(
                f"u = ConvTranspose<group=2, strides={[2] * len(space)}>(c, up)  t = Relu(u)",
                {"up": (12, 5) + (3,) * len(space)},
                channels=10,
                space=space,
            ),
        )
        for space in [(9,), (5, 6)]
    },
    "bytes": (
        "quantized",
        between(
            "q = QuantizeLinear(c, eps)  p = MaxPool<kernel_shape=[2,2]>(q)  t = DequantizeLinear(p, eps)"
        ),
    ),
}
# In the other cases, only the output is transposed.
TRANSPOSES = {
    "concat with the input": 2,
    "mask": 2,
    "operand of a lower rank": 2,
    "reduction that drops an axis": 0,
    "classes of a segmentation": 0,
    "patches": 0,
    "end of a stage of ConvNeXt": 0,
}


@pytest.mark.parametrize("name", CASES)
def test_these_rules_leave_so_few_transposes(name, count_gates):
    rules, case = CASES[name]

    counts = count_gates(case)

    assert {gate.partition(".")[2] for gate in counts if gate.startswith("channels_last.")} == set(
        rules.split()
    )
    assert counts.get("Transpose", 0) == TRANSPOSES.get(name, 1)


@pytest.mark.parametrize("options", [{}, {"isa": "baseline"}], ids=str)
@pytest.mark.parametrize("name", CASES)
def test_answer_is_onnxruntimes(name, options):
    case = CASES[name][1]
    assert_same(run(case, **options), onnxruntime(case), 2e-5)


def test_the_bits_of_an_instance_norm_do_not_depend_on_the_threads():
    check_threads(CASES["instance norm"][1])


def test_a_shuffle_with_a_wrong_count_is_refused():
    case = between(SHUFFLE, {"split": ints(2, 2, 6, 5, 6), "whole": ints(2, 12, 5, 7)})

    check_error(case, r"cannot reshape \[2,6,2,5,6\] to \[2,12,5,7\]")


def test_a_graph_without_convolutions_keeps_its_transposes(count_gates):
    case = model("t = Transpose<perm=[0,2,1]>(x)  y = Abs(t)", {"x": (2, 3, 4)})

    assert "channels_last" not in count_gates(case)


@pytest.mark.parametrize("groups", [1, 2])
def test_a_batch_norm_is_folded_into_a_transposed_convolution(groups, count_gates):
    case = model(
        f"""u = ConvTranspose<group={groups}, strides=[2,2]>(x, w)  a = Add(u, b)
        y = BatchNormalization(a, g, g, g, g)""",
        {"x": (2, 6, 4, 5)},
        {"w": (6, 12 // groups, 2, 3), "b": (12, 1, 1), "g": CHANNELS},
    )

    assert not {"Add", "Mul", "BatchNormalization"} & set(count_gates(case))
    assert_same(run(case), onnxruntime(case), 2e-5)
