"""The limits that docs/runtime.md states, and the ways to end a run."""

import contextlib
import subprocess
import sys
import threading

import numpy as np
import onnx
import pytest
from onnx import helper, parser

import whittle
from operators.harness import check, check_error, graph, ints, node, run
from whittle import ErrorCode

MB = 1 << 20
FOREVER = """y = Loop("", go, x) <body = b (i, c, float[] v) => (d, w) { d = Identity(c)  w = Neg(v) }>"""


def session_for(case, **options):
    return whittle.InferenceSession(case.model.SerializeToString(), threads=2, options=options)


def failure(function, *arguments, **options):
    with pytest.raises(whittle.Error) as caught:
        function(*arguments, **options)
    return caught.value


def endless_loop():
    feeds = {"x": np.ones(3, np.float32), "go": np.array(True)}
    return graph(parser.parse_graph(f"g () => () {{ {FOREVER} }}").node, feeds, ["y"])


def chain(length):
    nodes = [helper.make_node("Neg", [f"v{index}"], [f"v{index + 1}"]) for index in range(length)]
    return graph(nodes, {"v0": np.ones(2, np.float32)}, [f"v{length}"])


def nested(depth):
    """Functions that call each other, since protobuf's own parser refuses deeply nested graphs."""
    imports = [helper.make_opsetid("", 21), helper.make_opsetid("own", 1)]
    calls = [helper.make_node("Neg", ["x"], ["y"])]
    calls += [helper.make_node(f"F{level}", ["x"], ["y"], domain="own") for level in range(depth)]
    functions = [
        helper.make_function("own", f"F{n}", ["x"], ["y"], [calls[n]], imports) for n in range(depth)
    ]
    return graph(calls[-1:], {"x": np.float32([1])}, ["y"], domains={"own": 1}, functions=functions)


def test_rank():
    check(node("Neg", np.ones([1] * 12, np.float32)))
    check_error(node("Unsqueeze", np.ones([1] * 12, np.float32), ints(0)), "12")


def test_nesting():
    check(nested(60), [np.float32([-1])])
    check_error(nested(70), "64")


def test_functions_that_double_forty_times_are_refused():
    imports = [helper.make_opsetid("", 21), helper.make_opsetid("own", 1)]
    functions, op, domain = [], "Neg", ""
    for level in range(40):
        body = [helper.make_node(op, [a], [b], domain=domain) for a, b in ("xm", "my")]
        op, domain = f"F{level}", "own"
        functions.append(helper.make_function(domain, op, ["x"], ["y"], body, imports))
    call = helper.make_node(op, ["x"], ["y"], domain=domain)
    case = graph([call], {"x": np.float32([1])}, ["y"], domains={"own": 1}, functions=functions)

    check_error(case, "too large for a file of this size")
    assert failure(run, case, memory_limit=10 * MB).code == ErrorCode.OUT_OF_MEMORY


def test_a_run_over_the_memory_limit_fails_and_the_next_works():
    case = node("ConstantOfShape", ints(1))
    session = session_for(case, memory_limit=8 * MB)
    for _ in range(3):
        error = failure(session.run, None, {"x0": ints(3 * MB)})
        assert (error.code, f"memory_limit={8 * MB}" in str(error)) == (ErrorCode.OUT_OF_MEMORY, True)
        assert session.run(None, {"x0": ints(MB // 2)})[0].shape == (MB // 2,)


def test_a_refused_request_takes_nothing_from_other_threads(compile_host, tmp_path):
    onnx.save(node("ConstantOfShape", ints(1)).model, tmp_path / "model.onnx")
    assert subprocess.check_output([compile_host("refused_requests.c"), tmp_path / "model.onnx"]) == b"0\n"


@pytest.mark.parametrize("large", [7 * MB // 8, 3 * MB // 2], ids=["granted", "refused"])
def test_a_large_request_leaves_no_memory_taken(large):
    """Afterwards, a run that needs half of the limit works beside a tiny one that never ends."""
    text = f"a = ConstantOfShape(size)  b = Neg(a)  x = ReduceMax(b)  {FOREVER}"
    feeds = {"size": ints(large), "go": np.array(False)}
    case = graph(parser.parse_graph(f"g () => () {{ {text} }}").node, feeds, ["y"])
    session = session_for(case, memory_limit=8 * MB)
    with contextlib.suppress(whittle.Error):
        session.run(None, feeds)
    endless = {"size": ints(1), "go": np.array(True)}
    thread = threading.Thread(target=failure, args=[session.run, None, endless])
    thread.start()
    try:
        # Time for it to begin, and so to be the run that gets whatever the session keeps between runs.
        thread.join(0.1)
        for _ in range(100):
            session.run(None, feeds | {"size": ints(MB // 2)})
    finally:
        while thread.is_alive():
            session.cancel()
            thread.join(0.01)


def test_weights_count_against_the_memory_limit():
    case = node("MatMul", np.ones((1, 1024), np.float32), np.ones((1024, 1024), np.float32), constants=[1])

    assert failure(session_for, case, memory_limit=3 * MB).code == ErrorCode.OUT_OF_MEMORY
    check(case, memory_limit=9 * MB)


def test_every_memory_limit_gives_the_result_or_an_error(example_model):
    feeds = dict(np.load(example_model.with_suffix(".npz")))
    (expected,) = whittle.InferenceSession(example_model).run(None, feeds)
    codes = set()
    for limit in (int(1.15**step) for step in range(1, 125)):
        try:
            session = whittle.InferenceSession(example_model, options={"memory_limit": limit})
            assert session.run(None, feeds)[0].tobytes() == expected.tobytes()
            codes.add(None)
        except whittle.Error as error:
            codes.add(error.code)
    assert codes == {None, ErrorCode.OUT_OF_MEMORY}


UNDER_ULIMIT = """
import resource, sys, numpy, whittle
whittle.InferenceSession(sys.argv[1], threads=1)
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + (30 << 20),) * 2)
try:
    whittle.InferenceSession(sys.argv[2], threads=1).run(None, {})
except whittle.Error as error:
    print(error.code.name)
"""


@pytest.mark.parametrize(
    "make",
    [lambda: chain(150_000), lambda: node("ConstantOfShape", ints(1 << 30), constants=[0])],
    ids=["nodes", "bytes"],
)
def test_running_out_of_address_space_is_an_error(make, example_model, tmp_path):
    onnx.save(make().model, tmp_path / "model.onnx")
    command = [sys.executable, "-c", UNDER_ULIMIT, example_model, tmp_path / "model.onnx"]

    assert subprocess.check_output(command, text=True) == "OUT_OF_MEMORY\n"


def test_a_deadline_ends_an_endless_loop():
    case = endless_loop()
    session = session_for(case, timeout_ms=1000)

    error = failure(session.run, None, case.feeds)

    assert (error.code, "timeout_ms=1000" in str(error)) == (ErrorCode.CANCELLED, True)
    assert session.run(None, case.feeds | {"go": np.array(False)})[0].tolist() == [1, 1, 1]


def test_a_deadline_ends_one_long_product():
    text = "a = ConstantOfShape(size)  y = MatMul(a, a)"
    case = graph(parser.parse_graph(f"g () => () {{ {text} }}").node, {"size": ints(8000, 8000)}, ["y"])

    assert failure(session_for(case, timeout_ms=300).run, None, case.feeds).code == ErrorCode.CANCELLED


def test_cancel_ends_the_runs_that_have_begun_and_no_later_one():
    case = endless_loop()
    session = session_for(case)
    errors = []
    threads = [
        threading.Thread(target=lambda: errors.append(failure(session.run, None, case.feeds)))
        for _ in range(2)
    ]
    for thread in threads:
        thread.start()
    for thread in threads:
        while thread.is_alive():
            session.cancel()
            thread.join(0.01)

    assert [error.code for error in errors] == [ErrorCode.CANCELLED] * 2
    assert session.run(None, case.feeds | {"go": np.array(False)})[0].tolist() == [1, 1, 1]
