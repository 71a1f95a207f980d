"""Files under 1 MB that try to make the reader spend much time or memory."""

import itertools

import numpy as np
from onnx import AttributeProto, TensorProto, helper, numpy_helper

from operators.harness import graph
from session.wire_format import GROUP_END, GROUP_START, field

make = helper.make_node
IMPORTS = [helper.make_opsetid("", 21), helper.make_opsetid("own", 1)]
FEEDS = {"x": np.float32([1]), "c": np.array(True)}
LONG = "n" * 300_000


def model(nodes, functions=()):
    return graph(nodes, FEEDS, ["y"], domains={"own": 1}, functions=functions).model


def doubling(body, levels=40, imports=IMPORTS, change=lambda leaf: None):
    """Functions that each call the one before twice. The first has this body, from x and c to y."""
    functions = [helper.make_function("own", "F0", ["x", "c"], ["y"], body, imports)]
    change(functions[0])
    for level in range(levels):
        calls = [make(f"F{level}", [a, "c"], [b], domain="own") for a, b in ("xm", "my")]
        functions.append(helper.make_function("own", f"F{level + 1}", ["x", "c"], ["y"], calls, IMPORTS))
    return model([make(f"F{levels}", ["x", "c"], ["y"], domain="own")], functions)


def names(count):
    letters = [chr(code) for code in range(ord("A"), ord("Z") + 1)] + list("0123456789_-+=abdef")
    return ["".join(name) for name in itertools.islice(itertools.product(letters, repeat=3), count)]


def branch(nodes, output):
    return helper.make_graph(nodes, "", [], [helper.make_empty_tensor_value_info(output)])


NEG = [make("Neg", ["x"], ["y"])]


def with_constant(**value):
    return doubling([make("Constant", [], ["w"], **value), make("Add", ["x", "w"], ["y"])])


def sparse(index):
    values, indices = (
        numpy_helper.from_array(np.float32([1]), "w"),
        numpy_helper.from_array(np.int64([index])),
    )
    return helper.make_sparse_tensor(values, indices, [1 << 31])


def with_sparse_initializer(nodes, index):
    result = model(nodes)
    result.graph.sparse_initializer.append(sparse(index))
    return result


def colliding_names():
    """Names whose hashes, which are those of runtime/onnx/scope.cpp, crowd into a few places of a table."""
    letters = np.random.default_rng(0).integers(ord("a"), ord("z") + 1, (4_000_000, 6), np.uint8)
    hashes = np.full(len(letters), 0xCBF29CE484222325, np.uint64)
    for column in letters.T:
        hashes = (hashes ^ column) * np.uint64(0x100000001B3)
    crowded = (hashes ^ hashes >> np.uint64(32)) % np.uint64(1 << 18) < 6000
    return model([make("Split", ["x"], ["y", *{row.tobytes().decode() for row in letters[crowded]}])])


def many_references():
    node = make("Neg", ["x"], ["y"])
    node.attribute.extend(AttributeProto(name="a", ref_attr_name=name) for name in names(40_000))
    call = make("F", ["x"], ["y"], domain="own")
    call.attribute.extend(AttributeProto(name=name) for name in names(40_000))
    return model([call], [helper.make_function("own", "F", ["x"], ["y"], [node], IMPORTS)])


def many_opsets():
    steps = ["x", *names(25_000), "y"]
    result = model([make("Neg", [a], [b]) for a, b in itertools.pairwise(steps)])
    result.opset_import.extend(helper.make_opsetid(name, 1) for name in names(50_000))
    return result


def many_functions_of_one_name():
    steps = ["x", *names(20_000), "y"]
    functions = [helper.make_function(domain, "Neg", [], [], [], []) for domain in names(40_000)]
    return model([make("Neg", [a], [b]) for a, b in itertools.pairwise(steps)], functions)


def many_untyped_inputs():
    result = model(NEG)
    for ports in result.graph.input, result.graph.value_info:
        ports.extend(helper.make_empty_tensor_value_info(name) for name in names(60_000))
    return result


def reversed_calls_that_pass_through():
    steps = ["x", *names(45_000), "y"]
    calls = [make("F", [a], [b], domain="o") for a, b in itertools.pairwise(steps)]
    return model([*reversed(calls)], [helper.make_function("o", "F", ["x"], ["x"], [], IMPORTS)])


def nest(inner, depth):
    """The bytes of a graph that holds `inner` in this many Ifs. Protobuf's own code refuses such depths."""
    otherwise = helper.make_attribute("else_branch", branch([make("Neg", ["x"], ["y"])], "y"))
    node = make("If", ["c"], ["y"])
    node.attribute.append(otherwise)
    header = AttributeProto(name="then_branch", type=AttributeProto.GRAPH).SerializeToString()
    for level in range(depth):
        nodes = field(1, node.SerializeToString() + field(5, header + field(6, inner)))
        inner = nodes + (branch([], "y").SerializeToString() if level < depth - 1 else b"")
    return field(7, inner)


def deep_captures():
    values = names(80_000)
    inner = branch([make("Sum", values, ["y"])], "y").SerializeToString()
    return model([make("Split", ["x"], values, num_outputs=len(values))]).SerializeToString() + nest(
        inner, 62
    )


def if_of(nodes):
    return [make("If", ["c"], ["y"], then_branch=branch(nodes, "y"), else_branch=branch(nodes, "y"))]


def halves(op):
    casts = [
        make("Cast", ["x"], ["h"], to=TensorProto.FLOAT16),
        make("Cast", ["r"], ["y"], to=TensorProto.FLOAT),
    ]
    return [*casts, make(op, ["h"], ["r"])]


def padded(junk):
    return lambda leaf: leaf.MergeFromString(junk)


FILES = {
    "endless calls": lambda: doubling(NEG),
    **{f"{levels} doublings": lambda levels=levels: doubling(NEG, levels) for levels in (16, 17, 18, 19)},
    "operators that expand": lambda: doubling(halves("MeanVarianceNormalization"), 16),
    "many branches": lambda: doubling(if_of(NEG), 16),
    "missing operators": lambda: doubling(
        [make(name, ["x"], [name]) for name in names(600)] + [make("Sum", names(600), ["y"])], 9
    ),
    "long node name": lambda: doubling([make("Neg", ["x"], ["y"], LONG)]),
    "long value name": lambda: doubling([make("Neg", ["x"], [LONG]), make("Neg", [LONG], ["y"])]),
    "long list": lambda: with_constant(value_ints=[1] * 400_000),
    "large tensor": lambda: with_constant(value=numpy_helper.from_array(np.ones(200_000, np.float32))),
    "many strings": lambda: with_constant(value_strings=[b""] * 400_000),
    "sparse constant": lambda: with_constant(sparse_value=sparse(0)),
    "unknown fields": lambda: doubling(NEG, change=padded(b"\xf8\x01\x00" * 300_000)),
    "groups": lambda: doubling(
        NEG, change=padded((field(3, b"", GROUP_START) + field(3, b"", GROUP_END)) * 400_000)
    ),
    "many parameters": lambda: doubling(NEG, change=lambda leaf: leaf.input.extend(names(90_000))),
    "many operands": lambda: doubling([make("Sum", ["x"] * 300_000, ["y"])], 6),
    "many imports": lambda: doubling(NEG, imports=IMPORTS * 50_000),
    "many parts": lambda: model(NEG).SerializeToString() + field(7, b"") * 490_000,
    "unused sparse tensor": lambda: with_sparse_initializer(NEG, 0),
    "bad sparse tensor": lambda: with_sparse_initializer([make("Add", ["x", "w"], ["y"])], -1),
    **{
        function.__name__.replace("_", " "): function
        for function in (
            colliding_names,
            many_references,
            many_opsets,
            many_functions_of_one_name,
            many_untyped_inputs,
            reversed_calls_that_pass_through,
            deep_captures,
        )
    },
}


def content_of(name):
    made = FILES[name]()
    return made if isinstance(made, bytes) else made.SerializeToString()
