"""What a small file may cost: time, memory and stack."""

import itertools
import platform
import subprocess
import sys

import pytest
from onnx import AttributeProto, helper, parser

from operators.harness import Case, check
from session.costly_files import FEEDS, FILES, IMPORTS, content_of, model, names
from session.wire_format import field

MB = 1 << 20

# Prints the growth of the process at its peak, in KB.
LOAD = """
import resource, sys, whittle
def peak(): return int(next(line for line in open("/proc/self/status") if "VmHWM" in line).split()[1])
before = peak()
# A guard against hangs, which each of these files would cause if its cost were quadratic or worse.
resource.setrlimit(resource.RLIMIT_CPU, (10, 10))
try:
    whittle.InferenceSession(sys.argv[1], threads=1)
except whittle.Error as error:
    assert error.code != whittle.ErrorCode.IO_ERROR and "not an ONNX model" not in str(error), error
print(peak() - before)
"""


@pytest.mark.parametrize("name", FILES)
def test_a_file_under_a_megabyte_loads_or_is_refused_within_bounds(name, tmp_path):
    assert (tmp_path / "model.onnx").write_bytes(content_of(name)) < MB
    assert int(subprocess.check_output([sys.executable, "-c", LOAD, tmp_path / "model.onnx"])) < 450 << 10


def test_a_small_file_may_expand_into_100_000_nodes():
    def chain(op, length, domain):
        steps = ["x", *names(length - 1), "y"]
        return [helper.make_node(op, [a], [b], domain=domain) for a, b in itertools.pairwise(steps)]

    layer = helper.make_function("own", "Layer", ["x"], ["y"], chain("Neg", 401, ""), IMPORTS)
    check(Case(model(chain("Layer", 251, "own"), [layer]), FEEDS), [-FEEDS["x"]])


def nodes_of(text):
    return list(parser.parse_graph(f"g () => () {{ {text} }}").node)


# Each maps x to y through one level: the nodes around it, its node, and the name and the rest of its graph.
LEVELS = {
    "If": ("", "y = If(c) <else_branch = e () => (y) { y = Abs(x) }>", "then_branch", "g () => (y) {}"),
    "Loop": ("n = Constant<value_int = 1>()", 'y = Loop(n, "", x)', "body", "g (i, go, x) => (go, y) {}"),
    "Scan": ("", "y = Scan<num_scan_inputs = 1>(x, x)", "body", "g (x, item) => (y) {}"),
}
LEAVES = {
    "Neg": "y = Neg(x)",
    "Conv": """s = Constant<value_ints = [1, 1, 1, 1]>()  image = Reshape(x, s)
               w = Constant<value = float[1, 1, 1, 1] {-1}>()  r = Conv(image, w)
               t = Shape(x)  y = Reshape(r, t)""",
    # The kernel with the largest buffers on the stack, in a run and at load.
    "integers": """s = Constant<value_ints = [1, 1]>()  m = Reshape(x, s)  a = Cast<to = 2>(m)
               w = Constant<value = int8[1, 1] {-1}>()  p = MatMulInteger(a, w)
               u = Constant<value = uint8[1, 1] {0}>()  folded = MatMulInteger(u, w)
               sum = Add(p, folded)  f = Cast<to = 1>(sum)
               t = Shape(x)  y = Reshape(f, t)""",
    "text": "t = Cast<to = 8>(x)  f = Cast<to = 1>(t)  y = Neg(f)",
}


def nested(kinds, depth, leaf):
    """A file with `depth` levels of these kinds in turn, written by hand since protobuf refuses the depth."""

    def as_fields(nodes, number):
        return b"".join(field(number, node) for node in nodes)

    nodes, functions = [node.SerializeToString() for node in nodes_of(leaf)], b""
    for level in range(depth):
        kind = kinds[level % len(kinds)]
        if kind == "function":
            function = helper.make_function("own", f"F{level}", ["x", "c"], ["y"], [], IMPORTS)
            functions += field(25, function.SerializeToString() + as_fields(nodes, 7))
            nodes = [helper.make_node(f"F{level}", ["x", "c"], ["y"], domain="own").SerializeToString()]
            continue
        before, text, name, rest = LEVELS[kind]
        body = parser.parse_graph(rest).SerializeToString() + as_fields(nodes, 1)
        attribute = AttributeProto(name=name, type=AttributeProto.GRAPH).SerializeToString() + field(6, body)
        *nodes, owner = (node.SerializeToString() for node in nodes_of(f"{before} {text}"))
        nodes.append(owner + field(5, attribute))
    return model([]).SerializeToString() + field(7, as_fields(nodes, 1)) + functions


@pytest.fixture(scope="module")
def on_stack(compile_host, tmp_path_factory):
    program = compile_host("small_stack.c")

    def run(content, kilobytes):
        path = tmp_path_factory.mktemp("nested") / "model.onnx"
        path.write_bytes(content)
        return subprocess.check_output([program, path, str(kilobytes)], text=True)

    return run


@pytest.mark.parametrize("leaf", LEAVES)
@pytest.mark.parametrize(
    "kinds", [["If"], ["Loop"], ["Scan"], ["function"], ["If", "Loop", "Scan", "function"]], ids="-".join
)
def test_the_deepest_nesting_fits_a_stack_of_128_kb(on_stack, kinds, leaf):
    assert on_stack(nested(kinds, 63, LEAVES[leaf]), 128).startswith("-3\n")
    assert "at most 64 deep" in on_stack(nested(kinds, 64, LEAVES[leaf]), 128)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="elsewhere a thread has at least 128 KB")
@pytest.mark.parametrize("leaf", LEAVES)
def test_63_nested_ifs_fit_a_stack_of_64_kb(on_stack, leaf):
    assert on_stack(nested(["If"], 63, LEAVES[leaf]), 64).startswith("-3\n")
