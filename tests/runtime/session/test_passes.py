"""Each pass fires where it should and nowhere else, and never changes the answer."""

import numpy as np
import pytest

from operators.harness import assert_same, onnxruntime, random, run
from session.models import model

IMAGE = {"x": (2, 32, 7, 6)}
CONV = {"w": (32, 32, 1, 1), "b": (32,)}
NORM = {"g": (32,), "s": (32,), "m": (32,), "v": np.linspace(0.5, 2, 32, dtype=np.float32)}
DENSE = {"w": (9, 21), "b": (21,)}
HEADS = {"q": (2, 7, 3, 5), "k": (2, 11, 3, 5), "v": (2, 11, 3, 4)}
SPLIT = """qt = Transpose<perm=[0,2,1,3]>(q)  kt = Transpose<perm=[0,2,3,1]>(k)
    vt = Transpose<perm=[0,2,1,3]>(v)"""
LAYER_NORM = """mean = ReduceMean<axes=[{0}]>(x)  d = Sub(x, mean)  p = Pow(d, two)
    var = ReduceMean<axes=[{0}]>(p)  e = Add(var, eps)  r = Sqrt(e)
    n = Div(d, r)  t = Mul(n, g)  y = Add(t, s)"""
ERF_GELU = "a = Div(x, {})  e = Erf(a)  p = Add(e, one)  m = Mul(x, p)  y = Mul(m, half)"
MASKED_ROW = np.where(np.arange(7)[:, None] == 2, -np.inf, np.zeros((7, 11))).astype(np.float32)
RANKED = "qt = Transpose<perm=[0,1]>(q)  kt = Transpose<perm=[1,0]>(k)  vt = Transpose<perm=[0,1]>(v)"
MASKED = RANKED + " s = MatMul(qt, kt)  a = Add(s, mask)  p = Softmax{}(a)  y = MatMul(p, vt)"
RNG = np.random.default_rng(1)

# name: (the passes that change the graph, the model)
CASES = {
    "constants": ("fold_constants", model("c = Mul(two, three)  y = Add(x, c)", {"x": (3,)})),
    "tied embedding": (
        "share_transposed",
        model(
            "e = Gather(table, tokens)  r = Abs(e)  t = Transpose(table)  y = MatMul(r, t)",
            {"tokens": np.array([[0, 36, -1], [17, 16, -37]])},
            {"table": (37, 5)},
        ),
    ),
    "layer norm": ("fuse_layer_norm", model(LAYER_NORM.format(-1), {"x": (3, 5, 32)}, NORM, 13)),
    "norm along another axis": ("fuse_elementwise", model(LAYER_NORM.format(1), {"x": (3, 5, 32)}, NORM, 13)),
    "gelu": ("fuse_gelu", model(ERF_GELU.format("root2"), {"x": (37,)})),
    "erf with another factor": ("fuse_elementwise", model(ERF_GELU.format("two"), {"x": (37,)})),
    "tanh gelu": (
        "fuse_gelu",
        model(
            """h = Mul(x, half)  p = Pow(x, three)  c = Mul(p, cubic)  a = Add(x, c)  u = Mul(a, slope)
            t = Tanh(u)  s = Add(t, one)  y = Mul(h, s)""",
            {"x": (37,)},
        ),
    ),
    "swish": ("fuse_swish", model("s = Sigmoid(x)  y = Mul(s, x)", {"x": (37,)})),
    "hard swish": (
        "fuse_hard_swish",
        model(
            "a = Add(x, shift)  c = Clip(a, low, high)  m = Mul(x, c)  y = Div(m, high)",
            {"x": np.linspace(-8, 8, 37, dtype=np.float32)},
            {"shift": np.float32(3), "low": np.float32(0), "high": np.float32(6)},
        ),
    ),
    "gate": ("fuse_elementwise", model("s = Sigmoid(z)  y = Mul(s, x)", {"x": (37,), "z": (37,)})),
    "attention": (
        "fuse_attention",
        model(
            SPLIT
            + """ s = MatMul(qt, kt)  d = Div(s, three)  a = Add(mask, d)  p = Softmax<axis=3>(a)
            o = MatMul(p, vt)  y = Transpose<perm=[0,2,1,3]>(o)""",
            HEADS | {"mask": (2, 1, 1, 11)},
        ),
    ),
    "attention with a row masked whole": (
        "fuse_attention",
        model(
            SPLIT
            + """ qs = Mul(qt, half)  ks = Mul(kt, half)  s = MatMul(qs, ks)  a = Add(s, mask)  p = Softmax(a)
            n = IsNaN(p)  z = Where(n, zero, p)  y = MatMul(z, vt)""",
            HEADS | {"mask": MASKED_ROW},
        ),
    ),
    "long attention with shared keys and a mask of queries": (
        "fuse_attention",
        model(
            SPLIT + " s = MatMul(qt, kt)  a = Add(s, mask)  p = Softmax(a)  y = MatMul(p, vt)",
            {"q": (2, 300, 2, 3), "k": (1, 700, 1, 3), "v": (1, 700, 1, 17), "mask": (300, 1)},
        ),
    ),
    **{
        f"attention on the graph's inputs {name}": (
            "fuse_attention",
            model(
                f"s = MatMul(q, k)  {steps}  y = MatMul(p, v)",
                {"q": (2, 3, 30, 4), "k": (2, 3, 4, 11), "v": (2, 3, 11, 5)} | further,
            ),
        )
        for name, steps, further in [
            ("with an axis from the front", "d = Div(s, three)  p = Softmax<axis=3>(d)", {}),
            ("with a divisor that is fed", "d = Div(s, n)  p = Softmax(d)", {"n": np.float32([2.5])}),
            ("with a factor for each head", "d = Mul(n, s)  p = Softmax(d)", {"n": (3, 1, 1)}),
            (
                "with scores that a Where replaces",
                "d = Mul(s, half)  w = Where(seen, d, zero)  p = Softmax(w)",
                {"seen": random(RNG, (30, 11), bool)},
            ),
            (
                "with a Where that adds a batch",
                "w = Where(hidden, zero, s)  p = Softmax(w)",
                {"hidden": random(RNG, (4, 1, 1, 30, 1), bool)},
            ),
        ]
    },
    "attention along the queries": (
        "",
        model(SPLIT + " s = MatMul(qt, kt)  p = Softmax<axis=2>(s)  y = MatMul(p, vt)", HEADS),
    ),
    "attention weights that are an output": (
        "",
        model(SPLIT + " s = MatMul(qt, kt)  p = Softmax(s)  y = MatMul(p, vt)", HEADS, outputs="y p"),
    ),
    **{
        f"attention whose mask {name}": (
            "fuse_attention",
            model(MASKED.format(axis), dict(zip(("q", "k", "v", "mask"), shapes, strict=True)), opset=opset),
        )
        for name, axis, opset, shapes in [
            ("adds rows", "", 18, [(1, 4), (5, 4), (5, 3), (6, 5)]),
            ("adds columns", "", 18, [(2, 4), (1, 4), (5, 3), (2, 5)]),
            ("adds an axis before Softmax's", "<axis=1>", 18, [(2, 4), (5, 4), (5, 3), (3, 2, 5)]),
            ("adds an axis that Softmax flattens", "<axis=1>", 11, [(2, 4), (5, 4), (5, 3), (3, 2, 5)]),
        ]
    },
    "attention whose queries are a vector after all": (
        "fuse_attention",
        model(
            """size = Concat<axis=0>(none, depth)  qr = Reshape(q, size)  kt = Transpose<perm=[0,2,1]>(k)
            vt = Transpose<perm=[1,0]>(v)  s = MatMul(qr, kt)  p = Softmax(s)  y = MatMul(p, vt)""",
            {"q": (2, 2), "k": (3, 5, 4), "v": (6, 5), "none": np.zeros(0, np.int64), "depth": np.array([4])},
        ),
    ),
    "attention that is finite only if it is scaled first": (
        "fuse_attention",
        model(
            RANKED
            + """ qs = Mul(qt, tiny)  ks = Div(kt, vast)  s = MatMul(qs, ks)  p = Softmax(s)
            y = MatMul(p, vt)""",
            {
                "q": random(RNG, (9, 4)) * np.float32(1e25),
                "k": random(RNG, (5, 4)) * np.float32(1e25),
                "v": (5, 3),
            },
            {"tiny": np.float32(1e-25), "vast": np.float32(1e25)},
        ),
    ),
    **{
        f"layer norm of one element with {scale} scales and {bias} biases": (
            "fuse_layer_norm",
            model(LAYER_NORM.format(-1), {"x": (3, 1)}, {"g": (scale,), "s": (bias,)}, 13),
        )
        for scale, bias in [(4, 4), (1, 4), (4, 1), (1, 1)]
    },
    "factor that overflows the weights": (
        "channels_last",
        model(
            "c = Conv(x, w)  y = Mul(c, vast)",
            {"x": random(RNG, (1, 2, 3, 3)) * np.float32(1e-30)},
            {"w": np.full((2, 2, 1, 1), 1e20, np.float32), "vast": np.float32(1e20)},
        ),
    ),
    "clip of infinities with one bound": (
        "fuse_activation",
        model(
            "p = MatMul(x, w)  y = Clip(p, zero)",
            {"x": np.array([[np.inf], [-np.inf], [1]], np.float32)},
            {"w": (1, 5)},
        ),
    ),
    "lookups on both sides of a tied product": (
        "share_transposed",
        model(
            """a = Gather(table, i)  b = Gather(table, j)  d = Sub(a, b)  t = Transpose(table)
            p = MatMul(d, t)  k = ArgMax<axis=1>(p)  y = Gather(table, k)""",
            {"i": np.array([0, 3]), "j": np.array([5, -1])},
            {"table": (37, 5)},
        ),
    ),
    "batch norm": (
        "fold_into_conv channels_last",
        model(
            "c = Conv(x, w)  n = BatchNormalization(c, g, s, m, v)  t = Mul(each, n)  y = Add(t, half)",
            IMAGE,
            CONV | NORM | {"each": (32, 1, 1)},
        ),
    ),
    "shared weights folded once": (
        "fold_into_conv channels_last",
        model("c = Conv(x, w, b)  t = Mul(c, three)  y = Conv(t, w, b)", IMAGE, CONV),
    ),
    "scale along the width": (
        "channels_last",
        model("c = Conv(x, w, b)  y = Mul(c, each)", {"x": (1, 32, 2, 32)}, CONV | {"each": (32,)}),
    ),
    "residual block": (
        "channels_last fuse_residual fuse_activation",
        model(
            "c = Conv<pads=[1,1,1,1]>(x, k)  r = Clip(c, zero, six)"
            " d = Conv(r, w, b)  a = Add(x, d)  y = Relu(a)",
            IMAGE,
            CONV | {"k": (32, 32, 3, 3)},
        ),
    ),
    **{
        f"inverted residual, window {size}, stride {stride}": (
            "fuse_swish channels_last fuse_activation fuse_expansion",
            model(
                f"""e = Conv(x, w, b)  g = Sigmoid(e)  s = Mul(e, g)
                d = Conv<group=45, strides=[{stride},{stride}], pads={pads}>(s, k, b)  y = Relu(d)""",
                {"x": (3, 17, 13, 9)},
                {"w": (45, 17, 1, 1), "b": (45,), "k": (45, 1, size, size)},
            ),
        )
        for size, stride, pads in [
            (3, 1, [1] * 4),
            (3, 2, [0, 0, 1, 1]),
            (5, 2, [2] * 4),
            (2, 3, [3, 0, 2, 0]),
        ]
    },
    "residual that broadcasts up": (
        "channels_last fuse_residual fuse_activation",
        model(
            "c = Conv(x, w)  p = GlobalMaxPool(c)  d = Conv(p, w, b)  a = Add(d, c)  y = Tanh(a)", IMAGE, CONV
        ),
    ),
    "branches": (
        "channels_last fuse_elementwise",
        model(
            """c = Conv(x, w)  n = BatchNormalization(c, g, s, m, v)
            p = AveragePool<kernel_shape=[3,3], pads=[1,1,1,1]>(c)  j = Concat<axis=-3>(n, p)
            r = Relu(j)  e = ReduceMean(r, axes)  t = Mul(e, r)  y = Concat<axis=3>(t, j)""",
            IMAGE,
            CONV | NORM | {"axes": np.array([-1, -2])},
            outputs="y c",
        ),
    ),
    "dense layer": (
        "fuse_bias fuse_residual fuse_activation",
        model(
            "p = MatMul(x, w)  q = Add(b, p)  r = Add(q, z)  y = Sigmoid(r)",
            {"x": (2, 7, 9), "z": (2, 7, 21)},
            DENSE,
        ),
    ),
    "addition after a clamp": (
        "fuse_activation",
        model("p = MatMul(x, w)  r = Relu(p)  y = Add(r, b)", {"x": (9,)}, DENSE),
    ),
    "product with two users": (
        "fuse_elementwise",
        model("p = MatMul(x, w)  r = Relu(p)  y = Add(r, p)", {"x": (4, 9)}, DENSE),
    ),
}


@pytest.fixture(scope="module")
def recorded_passes(collect_gates):
    return {name: collect_gates(case, "passes") for name, (_, case) in CASES.items()}


@pytest.mark.parametrize("name", CASES)
def test_exactly_these_passes_change_the_graph(name, recorded_passes):
    assert recorded_passes[name] == set(CASES[name][0].split())


@pytest.mark.parametrize("options", [{}, {"optimize": 0}, {"isa": "baseline"}, {"threads": 3}], ids=str)
@pytest.mark.parametrize("name", CASES)
def test_answer_is_onnxruntimes(name, options):
    case = CASES[name][1]
    assert_same(run(case, **options), onnxruntime(case), 2e-5)


@pytest.mark.parametrize("options", [{}, {"isa": "baseline"}, {"threads": 3}], ids=str)
@pytest.mark.parametrize("odd", [np.nan, np.inf, -np.inf, 1e30, 1e9, 1e4])
def test_one_odd_pixel_reaches_only_the_outputs_that_read_it(odd, options, collect_gates):
    case = model(
        "c = Conv<pads=[1,1,1,1]>(x, w, b)  r = Conv(z, u)  a = Add(c, r)  y = LeakyRelu(a)",
        {"x": (2, 40, 11, 10), "z": (2, 16, 11, 10)},
        {"w": (33, 40, 3, 3), "b": (33,), "u": (33, 16, 1, 1)},
    )
    for place in [(0, 0, 0, 0), (0, 39, 4, 7), (1, 17, 10, 9)]:
        case.feeds["x"][place] = odd

    assert "Conv.winograd" in collect_gates(case)
    assert_same(run(case, **options), onnxruntime(case), 5e-5)


@pytest.mark.parametrize("odd", [np.inf, 1e30, 1e6])
def test_one_odd_weight_reaches_only_the_outputs_that_read_it(odd):
    weights = random(RNG, (32, 32, 3, 3))
    weights[5, 7, 1, 2] = odd
    case = model("y = Conv(x, w)", {"x": (1, 32, 8, 8)}, {"w": weights})
    case.feeds["x"][0, 7, ::2] = 0

    assert_same(run(case), onnxruntime(case), 5e-4)


@pytest.mark.parametrize(
    ("transposed", "right", "shape"), [(0, (10, 3), (1, 3)), (1, (1, 3), (10, 3))], ids=["row", "column"]
)
def test_gemm_takes_a_vector_as_a_matrix(transposed, right, shape):
    case = model(
        f"v = Reshape(x, size)  y = Gemm<transA={transposed}>(v, w)",
        {"x": (10,), "size": np.array([10])},
        {"w": right},
    )

    assert run(case)[0].shape == shape
    assert_same(run(case), onnxruntime(case))


def random_network(rng):
    """Convolutions, pooling, activations and joins in random order, each reading any earlier image."""
    weights, lines = {}, []
    images = [("x", int(rng.choice([3, 32])))]
    for step in range(rng.integers(3, 12)):
        source, channels = images[-1] if rng.random() < 0.7 else images[rng.integers(len(images))]
        partner = str(rng.choice([name for name, count in images if count == channels]))
        size, filters = int(rng.choice([1, 3, 5])), int(rng.choice([8, 32, 40]))
        window = f"kernel_shape=[{size},{size}], pads={[size // 2] * 4}"
        operation, channels, shape = [
            (f"Conv<{window}>({source}, w{step})", filters, (filters, channels, size, size)),
            (f"Conv<{window}>({source}, w{step})", 32, (32, channels, size, size)),
            (f"Conv<{window}, group={channels}>({source}, w{step})", channels, (channels, 1, size, size)),
            (f"{rng.choice(['MaxPool', 'AveragePool'])}<{window}>({source})", channels, None),
            (f"{rng.choice(['Relu', 'Sigmoid', 'HardSwish', 'Abs', 'LeakyRelu'])}({source})", channels, None),
            (f"{rng.choice(['Add', 'Add', 'Mul', 'Sub'])}({source}, {partner})", channels, None),
            (f"{rng.choice(['Add', 'Mul'])}({source}, w{step})", channels, (channels, 1, 1)),
            (f"Concat<axis=1>({source}, {partner})", 2 * channels, None),
        ][rng.integers(8)]
        if shape:
            weights[f"w{step}"] = (rng.standard_normal(shape) / np.sqrt(np.prod(shape[1:]))).astype(
                np.float32
            )
        lines.append(f"i{step} = {operation}")
        images.append((f"i{step}", channels))
    outputs = {images[-1][0], images[rng.integers(1, len(images))][0]}
    shape = (int(rng.integers(1, 3)), images[0][1], *rng.integers(1, 10, 2).tolist())
    return model("\n".join(lines), {"x": shape}, weights, outputs=" ".join(sorted(outputs)))


@pytest.mark.parametrize("seed", range(150))
def test_random_network_is_the_same_optimized(seed):
    case = random_network(np.random.default_rng(seed))
    plain = run(case, optimize=0)
    assert_same(plain, onnxruntime(case), 2e-5)
    assert_same(run(case), plain, 2e-5)


def test_a_huge_factor_after_a_convolution_keeps_the_sign_of_an_overflow():
    # Scaled first, the two terms would be infinities of opposite signs.
    weights = {"w": np.float32([[[[-1, 2]]]]), "huge": np.float32(1e30)}
    case = model("c = Conv(x, w)  y = Mul(c, huge)", {"x": np.full((1, 1, 1, 2), 1e12, np.float32)}, weights)

    assert run(case)[0].item() == np.inf


ATTENTION_FORMS = {
    "attention whose mask adds rows": set(),
    "attention whose mask adds an axis before Softmax's": {"steps"},
    "attention whose queries are a vector after all": {"steps"},
    "attention with a row masked whole": {"guard", "scales"},
}


@pytest.mark.parametrize("name", ATTENTION_FORMS)
def test_attention_records_only_the_forms_that_it_has(name, collect_gates):
    forms = {f"FusedAttention.{form}" for form in ATTENTION_FORMS[name]}

    assert collect_gates(CASES[name][1], "ops_fused_attention") == {"FusedAttention"} | forms


@pytest.mark.parametrize(("axes", "proved"), [("1,2", True), ("1,2,3", False)])
def test_a_mask_made_from_an_input_has_a_known_rank(axes, proved, collect_gates):
    case = model(
        SPLIT + f" u = Unsqueeze<axes=[{axes}]>(mask)  m = Mul(u, two)  s = MatMul(qt, kt)  a = Add(s, m)"
        "  p = Softmax<axis=3>(a)  y = MatMul(p, vt)",
        HEADS | {"mask": (2, 11)},
        opset=11,
    )

    assert ("FusedAttention.steps" not in collect_gates(case, "ops_fused_attention")) == proved
    assert_same(run(case), onnxruntime(case), 2e-5)
