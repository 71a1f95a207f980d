"""A key-value cache that is fed back gives onnxruntime's answers however it is used, and is not copied."""

import ctypes
import re
import resource
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from onnx import parser

import whittle
from operators.harness import Case, assert_same, graph, onnxruntime, random

BATCH, HEADS, SIZE = 2, 2, 64
SPLIT = "{0}r = Reshape({0}, split)  {0}h = Transpose<perm=[0,2,1,3]>({0}r)  "
GROUPED = """y, keys, values = com.microsoft.GroupQueryAttention<num_heads=2, kv_num_heads=2>(
    q, k, v, past_keys, past_values, last, total)"""
SPELLED_OUT = "".join(map(SPLIT.format, "qkv")) + (
    """keys = Concat<axis=-2>(past_keys, kh)  values = Concat<axis=2>(past_values, vh)
    kt = Transpose<perm=[0,1,3,2]>(keys)  ks = Mul(kt, half)  s = MatMul(qh, ks)  p = Softmax(s)
    y = MatMul(p, values)"""
)
IN_BRANCH = re.sub(r"\b(y|keys|values)\b", r"\g<1>1", SPELLED_OUT)
BODIES = {
    "GroupQueryAttention": (GROUPED, np.float32),
    "GroupQueryAttention in f16": (GROUPED, np.float16),
    "Attention": (
        "y, keys, values = Attention<q_num_heads=2, kv_num_heads=2>(q, k, v, , past_keys, past_values)",
        np.float32,
    ),
    "Concat": (SPELLED_OUT, np.float32),
    "Concat in a branch": (
        f"""y, keys, values = If(yes) <then_branch = a () => (y1, keys1, values1) {{ {IN_BRANCH} }},
            else_branch = b () => (y2, k2, v2) {{ y2 = Neg(q)  k2 = Neg(k)  v2 = Neg(v) }}>""",
        np.float32,
    ),
}
READ_BY_ANOTHER = {
    "Concat that another node reads": (SPELLED_OUT.replace("y =", "o =") + " y = Neg(keys)", np.float32)
}


class Decoder:
    def __init__(self, name):
        body, self.dtype = (BODIES | READ_BY_ANOTHER)[name]
        self.empty = [np.zeros((BATCH, HEADS, 0, SIZE), self.dtype)] * 2
        constants = {"split": np.array([0, 0, HEADS, SIZE]), "half": np.float32(0.5)}
        self.model = graph(
            parser.parse_graph(f"g () => () {{ {body} }}").node,
            self.feeds(self.empty, 1, 0),
            ["y", "keys", "values"],
            opset=23,
            initializers=constants,
            domains={"com.microsoft": 1},
        ).model
        self.session = whittle.InferenceSession(self.model.SerializeToString(), threads=2)

    def feeds(self, past, count, seed):
        rng = np.random.default_rng(seed)
        shape = past[0].shape() if isinstance(past[0], whittle.OrtValue) else past[0].shape
        total = shape[2] + count
        fresh = {name: random(rng, (BATCH, count, HEADS * SIZE), self.dtype, -1, 1) for name in "qkv"}
        counts = {"last": np.full(BATCH, total - 1, np.int32), "total": np.array(total, np.int32)}
        return fresh | counts | {"yes": np.array(True), "past_keys": past[0], "past_values": past[1]}

    def step(self, state, count=1, seed=0):
        """A state is our cache as values that nothing has read, and onnxruntime's as arrays."""
        ours, theirs = state or (self.empty, self.empty)
        y, *ours = self.session.run_with_ort_values(None, self.feeds(ours, count, seed))
        # onnxruntime takes several tokens after a past only in a batch of one.
        feeds = self.feeds(theirs, count, seed)
        samples = [
            onnxruntime(
                Case(self.model, {name: x[at : at + 1] if x.ndim else x for name, x in feeds.items()})
            )
            for at in range(BATCH)
        ]
        expected, *theirs = map(np.concatenate, zip(*samples, strict=True))
        assert_same(y.numpy(), expected, 2e-3 if self.dtype == np.float16 else 1e-5)
        return ours, theirs


def assert_holds(state):
    ours, theirs = state
    assert_same([value.numpy() for value in ours], theirs, 0)


@pytest.fixture(params=[*BODIES, *READ_BY_ANOTHER])
def decoder(request):
    return Decoder(request.param)


def test_every_step_keeps_its_own_contents(decoder):
    # The cache starts too small for a store, and later outgrows one.
    states = [None]
    for seed, count in enumerate([3, 1, 40, 1, 1, 2, 7, 1100, 1, 1000, 1, 1]):
        states.append(decoder.step(states[-1], count, seed))
    del decoder.session

    for state in states[1:]:
        assert_holds(state)


def test_a_past_may_be_fed_twice(decoder):
    prompt = decoder.step(None, 40)
    decoder.step(prompt, 2, seed=1)  # dropped, which frees its rows
    beams = [decoder.step(prompt, 1, seed) for seed in (2, 3, 4)]
    longer = [decoder.step(beam, 1, seed) for seed, beam in enumerate(beams * 2)]
    del beams[0]
    again = decoder.step(prompt, 3, seed=5)

    for state in [prompt, *beams, *longer, again]:
        assert_holds(state)


def test_writing_into_a_cache_changes_that_one_alone(decoder):
    past = decoder.step(None, 40)
    present = decoder.step(past, seed=1)
    later = decoder.step(present, seed=2)
    for value, array in zip(*present, strict=True):
        ctypes.memset(value._content.library.tensor_data(value._content.handle), 0, array.nbytes // 3)
        ctypes.memset(array.ctypes.data, 0, array.nbytes // 3)

    for state in [decoder.step(present, seed=3), decoder.step(later), past, present, later]:
        assert_holds(state)


def test_a_cache_may_pass_through_arrays(decoder):
    state = decoder.step(None, 40)
    for seed in range(6):
        ours, theirs = decoder.step(state, seed=seed)
        state = [value.numpy()[::-1] for value in ours], [array[::-1].copy() for array in theirs]
    assert_holds(decoder.step(decoder.step(state)))


def test_threads_may_continue_and_read_one_past(decoder):
    def work(prompt, seed):
        if seed == 3:
            assert_holds(prompt)
        assert_holds(decoder.step(decoder.step(prompt, seed=seed), seed=seed))

    with ThreadPoolExecutor(6) as pool:
        for _ in range(3):
            list(pool.map(work, [decoder.step(None, 200)] * 6, range(6)))


def fresh_bytes_in_steps(name):
    """The memory that some steps touch for the first time while all their caches are kept, and one's size."""
    decoder = Decoder(name)
    caches = [decoder.empty]

    def grow(counts):
        for count in counts:
            caches.append(decoder.session.run_with_ort_values(None, decoder.feeds(caches[-1], count, 0))[1:])
        return resource.getrusage(resource.RUSAGE_SELF).ru_minflt * resource.getpagesize()

    before = grow([500, 1, 1, 1])
    return grow([1] * 10) - before, sum(value.numpy().nbytes for value in caches[-1])


@pytest.mark.parametrize("name", BODIES)
def test_ten_steps_touch_less_memory_than_two_copies_would(name):
    fresh, size = fresh_bytes_in_steps(name)

    assert fresh < 2 * size


def test_what_a_session_and_its_caches_took_is_given_back():
    program = """
import os
from session.test_caches import Decoder
def mapped():
    decoder = Decoder("GroupQueryAttention")
    cache = decoder.empty
    for count in 300, 1, 1:
        _, *cache = decoder.session.run_with_ort_values(None, decoder.feeds(cache, count, 0))
    return int(open("/proc/self/statm").read().split()[0]) * os.sysconf("SC_PAGE_SIZE")
sizes = [mapped() for _ in range(30)]
print(sizes[-1] - sizes[9])
"""
    assert int(subprocess.check_output([sys.executable, "-c", program])) < 2_000_000
