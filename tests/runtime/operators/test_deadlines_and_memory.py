"""Operators stop when a run is to end, and hold no more memory than they need."""

import resource
import threading
import time

import numpy as np
import pytest
from onnx import TensorProto, helper

import whittle
from operators.harness import assert_same, check, floats, graph, ints, node, onnxruntime, random, run
from operators.text_models import parsed

MB = 1 << 20


def noise(*shape):
    return np.random.default_rng(0).random(shape, np.float32)


def texts(count, text):
    return np.full(count, text, object)


def separate_boxes(count):
    corners = np.arange(count, dtype=np.float32)[:, None] * 2
    return (corners + floats(0, 0, 1, 1))[None]


def repeated(op, text, count, *more, **attributes):
    """One long string many times over, which takes little memory."""
    nodes = [
        helper.make_node("Expand", ["text", "count"], ["x"]),
        helper.make_node(op, ["x"], ["y", *more], **attributes),
    ]
    return graph(nodes, {"text": texts(1, text), "count": ints(count)}, ["y"])


def generated(op, count, *inputs, outputs=1, **attributes):
    """The node's first input is `count` scattered numbers, which the run makes in a moment."""
    names = [f"x{index}" for index in range(len(inputs))]
    results = [f"y{index}" for index in range(outputs)]
    nodes = [
        helper.make_node("Tile", ["seed", "times"], ["x"]),
        helper.make_node(op, ["x", *names], results, **attributes),
    ]
    feeds = {"seed": noise(1 << 20), "times": ints(count >> 20), **dict(zip(names, inputs, strict=True))}
    return graph(nodes, feeds, results)


# Each would take ten seconds or far more, in one task or on one thread.
LONG = {
    "Cast to string": lambda: node("Cast", noise(1 << 22).astype("d") * 1e300, to=TensorProto.STRING),
    "Cast from string": lambda: repeated("Cast", "0" * MB, 1 << 16, to=TensorProto.FLOAT),
    "CausalConvWithState": lambda: node("CausalConvWithState", noise(1, 1, MB), noise(1, 1, MB), outputs=2),
    "Det": lambda: node("Det", noise(5000, 5000)),
    "Einsum": lambda: node("Einsum", *[np.ones((4000, 4000), np.int8)] * 2, equation="ij,jk"),
    "LRN": lambda: node("LRN", noise(1, 4 * MB, 1), size=4 * MB),
    "MaxRoiPool": lambda: node(
        "MaxRoiPool", noise(1, 1, 1, MB), floats(0, 0, 0, MB, 0)[None], pooled_shape=[MB, 1]
    ),
    "NonMaxSuppression": lambda: node("NonMaxSuppression", separate_boxes(MB), noise(1, 1, MB), ints(MB)),
    "RNN": lambda: node(
        "RNN", noise(20000, 1, 1).astype("d"), np.ones((1, 2000, 1)), np.ones((1, 2000, 2000))
    ),
    "RoiAlign": lambda: node(
        "RoiAlign",
        noise(1, 1, 9, 9),
        floats(0, 0, 8, 8)[None],
        ints(0),
        sampling_ratio=1024,
        output_height=MB,
    ),
    "StringSplit": lambda: repeated("StringSplit", " " * MB, 1 << 18, "counts"),
    "TfIdfVectorizer": lambda: node(
        "TfIdfVectorizer",
        np.arange(MB),
        mode="TF",
        min_gram_length=2,
        max_gram_length=2,
        max_skip_count=MB,
        ngram_counts=[0, 0],
        ngram_indexes=[0],
        pool_int64s=[1, 2],
    ),
    "TopK": lambda: generated("TopK", 32 * MB, ints(32 * MB), outputs=2),
    "Unique": lambda: generated("Unique", 64 * MB),
    "Unique of strings": lambda: repeated("Unique", "a" * MB, 1 << 16),
}
# A guard against a hang, and far above the time between two checks.
PATIENCE_SECONDS = 8


@pytest.mark.parametrize("name", LONG)
def test_a_deadline_ends_a_long_kernel(name):
    case = LONG[name]()
    session = whittle.InferenceSession(case.model.SerializeToString(), threads=1, options={"timeout_ms": 300})
    start = time.process_time()

    with pytest.raises(whittle.Error, match="timeout_ms=300"):
        session.run(None, case.feeds)

    assert time.process_time() - start < PATIENCE_SECONDS


def test_cancel_ends_a_long_kernel():
    case = LONG["NonMaxSuppression"]()
    session = whittle.InferenceSession(case.model.SerializeToString(), threads=1)
    ended = threading.Event()

    def cancel_until_it_ends():
        while not ended.wait(0.2):
            session.cancel()

    threading.Thread(target=cancel_until_it_ends, daemon=True).start()
    try:
        with pytest.raises(whittle.Error, match=r"NonMaxSuppression node .* cancelled"):
            session.run(None, case.feeds)
    finally:
        ended.set()


@pytest.mark.parametrize("op", ["ScatterElements", "ScatterND"])
def test_a_deadline_ends_a_scatter(op):
    # Each update copies the string, so going on to the end would touch every page up to the limit.
    indices = np.zeros((MB,) if op == "ScatterElements" else (MB, 1), np.int64)
    case = node(op, texts(1, "a" * 4000), indices, texts(MB, ""), reduction="add")

    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt

    with pytest.raises(whittle.Error, match="timeout_ms"):
        run(case, timeout_ms=20, memory_limit=2000 * MB)

    assert (resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before) * resource.getpagesize() < 1000 * MB


GROWING = """
g (int64 n, string[1] start, string[1] piece) => (string[1] y) {
  y = Loop(n, "", start) <body = b (int64 i, bool c, string[1] s) => (bool d, string[1] t) {
    d = Identity(c)
    t = StringConcat(s, piece)
  }>
}"""

SCANNING = """
g (string[1] start, string[N, 1] pieces) => (string[1] y) {
  y = Scan(start, pieces) <num_scan_inputs = 1, body = b (string[1] s, string[1] p) => (string[1] t) {
    t = StringConcat(s, p)
  }>
}"""


def test_a_loop_holds_only_the_strings_that_are_alive():
    start, expected = texts(1, ">"), [texts(1, ">" + "abcde" * 20_000)]
    check(parsed(GROWING, n=20_000, start=start, piece=texts(1, "abcde")), expected, memory_limit=4 * MB)
    check(parsed(SCANNING, start=start, pieces=texts((20_000, 1), "abcde")), expected, memory_limit=4 * MB)


# Strings outlive their turn in every way: carried, shared, stacked, in a sequence, and out of inner loops.
SURVIVING = """
g (int64 n, int64 inner_n, string[1] start, string[1] piece, int64[1] three)
    => (string[1] last, string[3] shared, seq(string[1]) mapped, string[N, 1] stacked) {
  none = SequenceEmpty<dtype = 8>()
  thrice = Expand(start, three)
  last, shared, items, stacked = Loop(n, "", start, thrice, none) <
    body = b (int64 i, bool c, string[1] s, string[3] w, seq(string[1]) q)
        => (bool d, string[1] t, string[3] w2, seq(string[1]) q2, string[1] o) {
      d = Identity(c)
      number = Cast<to = 8>(i)
      t = StringConcat(s, number)
      w2 = Expand(t, three)
      o = Loop(inner_n, "", t) <body = bb (int64 j, bool e, string[1] u) => (bool f, string[1] v) {
        f = Identity(e)
        v = StringConcat(u, piece)
      }>
      q2 = SequenceInsert(q, o)
    }>
  mapped = SequenceMap(items) <body = m (string[1] item) => (string[1] twice) {
    twice = StringConcat(item, item)
  }>
}"""


def test_strings_that_outlive_their_turn_are_kept():
    case = parsed(SURVIVING, n=150, inner_n=40, start=texts(1, ">"), piece=texts(1, "é" * 20), three=ints(3))
    last = ">" + "".join(map(str, range(150)))
    rows = [">" + "".join(map(str, range(turn + 1))) + "é" * 800 for turn in range(150)]
    mapped = [texts(1, row * 2) for row in rows]
    check(case, [texts(1, last), texts(3, last), mapped, np.array(rows, object)[:, None]])


@pytest.mark.parametrize(("op", "gates"), [("RNN", 1), ("GRU", 3), ("LSTM", 4)])
def test_recurrent_layers_share_their_packed_weights(op, gates):
    rng = np.random.default_rng(1)
    # One tensor is both W and R, which GRU packs in different ways.
    weights = {"w": random(rng, (1, gates * 128, 128), low=-0.1, high=0.1)}
    names = [f"y{index}" for index in range(200)]
    nodes = [helper.make_node(op, ["x", "w", "w"], [name], hidden_size=128) for name in names]
    case = graph(nodes, {"x": random(rng, (2, 1, 128))}, names, initializers=weights)
    one = graph(nodes[:1], case.feeds, names[:1], initializers=weights)

    assert_same(run(case, memory_limit=8 * MB), onnxruntime(one) * len(names))
