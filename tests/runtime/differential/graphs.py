"""Puts patterns, plain operators, bodies and functions together into a random trial."""

import contextlib
import itertools

import numpy as np
import onnx
from onnx import helper

from .between import BETWEEN
from .builder import Builder, DoesNotFitError, Scope, Value
from .classical import CLASSICAL, ML, ml_opset
from .compact import COMPACT
from .layers import LAYERS
from .microsoft import MICROSOFT
from .microsoft_quantized import MICROSOFT_QUANTIZED
from .patterns import PATTERNS, Step
from .plain import PLAIN
from .quantized import QUANTIZED
from .trial import Options, Trial, bodies, reads, rename

FUNCTION_DOMAIN = "local"

# Each list allows one set more, so that a CPU without that set runs the best of the others.
SLOWER_SETS = ("baseline", "baseline,dotprod,avx2", "baseline,avx2,avxvnni", "baseline,avx2,avx512")


def random_trial(seed: int, index: int) -> Trial:
    g = Builder(f"{seed} {index}")
    main = g.scopes[0]
    while not main.results:
        grow(g, g.one_of(1, 1, 2, 2, 3, 4, 6))
    outputs = results_of(g, main)
    if g.odd():
        # An input or a constant can be an output too.
        outputs = list(dict.fromkeys([*outputs, g.one_of(*g.visible)]))
    graph = helper.make_graph(
        main.nodes,
        "random",
        g.inputs,
        [g.declare(value, shaped=False) for value in outputs],
        main.initializers,
    )
    model = helper.make_model(graph, opset_imports=imports(g), functions=g.functions, ir_version=10)
    settings: list[Options] = [{}, {"optimize": 0}]
    if g.chance(0.15):
        settings.append({"threads": g.between(2, 4)})
    if g.chance(0.15):
        settings.append({"isa": g.one_of(*SLOWER_SETS)})
    return Trial(model, g.feeds, settings).with_graph(graph.node, [value.name for value in outputs], g.feeds)


def grow(g: Builder, count: int) -> None:
    """Adds `count` steps. One that turns out not to fit leaves the nodes that it had made so far."""
    for _ in range(10 * count):
        with contextlib.suppress(DoesNotFitError):
            (step,) = g.random.choices(_STEPS, cum_weights=_CUMULATIVE_WEIGHTS)
            if (step in QUANTIZED and g.opset < 10) or (step in NESTED and len(g.scopes) > 2):
                continue
            step(g)
            count -= 1
            if not count:
                return


def results_of(g: Builder, scope: Scope) -> list[Value]:
    """Whatever nothing reads, and now and then a value from inside a pattern."""
    read = {name for node in scope.nodes for name in reads(node)}
    return [value for value in scope.results if value.name not in read or g.chance(g.oddness / 2)]


def imports(g: Builder) -> list[onnx.OperatorSetIdProto]:
    versions = {"": g.opset, ML: ml_opset(g), "com.microsoft": 1, FUNCTION_DOMAIN: 1}
    return [helper.make_opsetid(*pair) for pair in versions.items()]


def body(g: Builder, scope: Scope, inputs: list[Value], outputs: list[Value]) -> onnx.GraphProto:
    results = [g.declare(value, shaped=False) for value in outputs]
    parameters = [helper.make_value_info(value.name, value.type) for value in inputs]
    return helper.make_graph(scope.nodes, g.name(), parameters, results, scope.initializers)


def last_tensor(g: Builder, scope: Scope) -> Value:
    grow(g, g.between(1, 2))
    if not scope.results or not scope.results[-1].known:
        raise DoesNotFitError
    return scope.results[-1]


def branch(g: Builder) -> None:
    taken = g.chance(0.5)
    condition = g.leaf(np.array(taken), fed=0.7)
    with g.scope() as scope:
        result = last_tensor(g, scope)
        branches = [body(g, scope, [], [result])]
    with g.scope() as scope:
        other = g.op("Identity", g.tensor(result.shape, result.dtype))
        if other.dtype == g.float and g.chance(0.5):
            other = g.op("Relu", other)
        branches.insert(taken, body(g, scope, [], [other]))
    output = g.placeholder(result.dtype, result.shape)
    g.add(
        helper.make_node(
            "If", [condition.name], [output.name], then_branch=branches[0], else_branch=branches[1]
        ),
        [output],
    )


def loop(g: Builder) -> None:
    start = g.pick()
    rounds = g.one_of(1, 2, 2, 3)
    limit, keep_going = g.leaf(np.array(rounds, np.int64), fed=0.5), g.leaf(np.array(True), fed=0.3)
    parameters = [
        g.placeholder(np.int64, ()),
        g.placeholder(np.bool_, ()),
        g.placeholder(start.dtype, start.shape),
    ]
    with g.scope(parameters[2]) as scope:
        scanned = last_tensor(g, scope)
        alike = [v for v in scope.results if v.known and (v.shape, v.dtype) == (start.shape, start.dtype)]
        carried = g.op("Tanh", alike[-1]) if alike and g.chance(0.7) else g.op("Neg", parameters[2])
        if g.opset >= 9 and g.chance(0.3):
            rounds = min(rounds, 2)
            again = g.op("Less", parameters[0], g.constant(1, np.int64))
        else:
            again = g.op("Identity", parameters[1])
        graph = body(g, scope, parameters, [again, carried, g.op("Identity", scanned)])
    outputs = [
        g.placeholder(start.dtype, start.shape),
        g.placeholder(scanned.dtype, (rounds, *scanned.shape)),
    ]
    names = [value.name for value in outputs]
    g.add(helper.make_node("Loop", [limit.name, keep_going.name, start.name], names, body=graph), outputs)


def scan(g: Builder) -> None:
    rows = g.pick(1)
    axis = g.between(0, rows.rank - 1)
    if g.opset < 9 or not 0 < rows.shape[axis] <= 4:
        raise DoesNotFitError
    shape = rows.shape[:axis] + rows.shape[axis + 1 :]
    start = g.tensor(shape)
    parameters = [g.placeholder(g.float, shape) for _ in range(2)]
    with g.scope() as scope:
        state = g.op(g.one_of("Add", "Sub", "Max"), *parameters)
        row = g.op("Identity", g.one_of(state, *parameters))
        graph = body(g, scope, parameters, [state, row])
    outputs = [g.placeholder(g.float, shape), g.placeholder(g.float, rows.shape)]
    layout = {"scan_input_axes": [axis], "scan_output_axes": [axis]}
    layout |= {f"scan_{side}_directions": [g.between(0, 1)] for side in ("input", "output")}
    names = [value.name for value in outputs]
    g.add(
        helper.make_node("Scan", [start.name, rows.name], names, body=graph, num_scan_inputs=1, **layout),
        outputs,
    )


def function(g: Builder) -> None:
    """Called once or twice, with some of its nodes' attributes given by the caller."""
    with g.scope(is_function=True) as scope:
        result = last_tensor(g, scope)
    made = {name for node in scope.nodes for name in node.output}
    parameters = list(dict.fromkeys(name for node in scope.nodes for name in reads(node) if name not in made))
    passed = []
    for attribute in (attribute for node in scope.nodes for attribute in node.attribute):
        if attribute.type != onnx.AttributeProto.GRAPH and g.chance(0.2):
            passed.append(onnx.AttributeProto.FromString(attribute.SerializeToString()))
            passed[-1].name = g.name()
            reference = onnx.AttributeProto(
                name=attribute.name, type=attribute.type, ref_attr_name=passed[-1].name
            )
            attribute.CopyFrom(reference)
    name = f"Function_{g.name()}"
    formals = [attribute.name for attribute in passed]
    # A function's names are its own, and here they are ones that its caller uses for other values.
    inside = onnx.GraphProto(node=scope.nodes)
    flat = not any(bodies(node) for node in scope.nodes)
    local = {old: f"v{index + 1}" if flat else old for index, old in enumerate([*parameters, *sorted(made)])}
    rename(inside, local)
    ports = [local[parameter] for parameter in parameters], [local[result.name]]
    g.functions.append(helper.make_function(FUNCTION_DOMAIN, name, *ports, inside.node, imports(g), formals))
    for repeat in range(g.one_of(1, 1, 2)):
        if repeat:
            # The second call gets other data, and must not share what was prepared for the first.
            data = {
                v.name: v for v in g.visible if v.known and v.dtype.kind == "f" and v.size > 4 and not v.exact
            }
            parameters = [g.op("Neg", data[item]).name if item in data else item for item in parameters]
        output = g.placeholder(result.dtype, result.shape)
        call = helper.make_node(name, parameters, [output.name], domain=FUNCTION_DOMAIN)
        call.attribute.extend(passed)
        g.add(call, [output])


NESTED: dict[Step, int] = {branch: 4, loop: 4, function: 4, scan: 1}
_WEIGHTS = {step: 2 * weight for step, weight in (PATTERNS | QUANTIZED).items()} | PLAIN | LAYERS | NESTED
_WEIGHTS |= MICROSOFT | MICROSOFT_QUANTIZED | CLASSICAL | COMPACT | BETWEEN
_STEPS = list(_WEIGHTS)
_CUMULATIVE_WEIGHTS = list(itertools.accumulate(_WEIGHTS.values()))
