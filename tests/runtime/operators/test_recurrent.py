"""RNN, GRU and LSTM."""

import itertools

import numpy as np
import pytest

from operators.harness import check, check_error, check_threads, node, onnxruntime, random, reference

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
FUNCTIONS = {"RNN": 1, "GRU": 2, "LSTM": 3}
VARIANTS = {"GRU": "linear_before_reset", "LSTM": "input_forget"}


def operands(rng, op, directions=1, steps=4, batch=3, size=5, hidden=7):
    """Every input of the operator, in order."""
    width = GATES[op] * hidden
    spread = hidden**-0.5
    state = (directions, batch, hidden)
    inputs = [
        random(rng, (steps, batch, size), low=-1, high=1),
        random(rng, (directions, width, size), low=-0.5, high=0.5),
        random(rng, (directions, width, hidden), low=-spread, high=spread),
        random(rng, (directions, 2 * width), low=-1, high=1),
        random(rng, batch, np.int32, 0, steps + 1),
        random(rng, state, low=-1, high=1),
    ]
    if op == "LSTM":
        inputs += [random(rng, state), random(rng, (directions, 3 * hidden), low=-1, high=1)]
    return inputs


def layer(op, inputs, **attributes):
    return node(op, *inputs, outputs=3 if op == "LSTM" else 2, hidden_size=inputs[2].shape[2], **attributes)


@pytest.mark.parametrize("op", GATES)
@pytest.mark.parametrize("direction", ["forward", "reverse", "bidirectional"])
def test_optional_inputs_and_attributes(op, direction):
    rng = np.random.default_rng(1)
    for turn in range(12):
        sizes = rng.integers(1, [6, 9, 20, 40]).tolist()
        inputs = operands(rng, op, 2 if direction == "bidirectional" else 1, *sizes)
        inputs[3:] = [value if rng.random() < 0.6 else None for value in inputs[3:]]
        attributes = {VARIANTS[op]: turn // 2 % 2} if op in VARIANTS else {}
        case = layer(
            op,
            inputs,
            direction=direction,
            clip=0.7 if turn % 3 == 0 else None,
            constants=(1, 2) if turn % 2 else (),
            opset=[7, 14, 22][turn % 3],
            **attributes,
        )
        check(case, onnxruntime)


@pytest.mark.parametrize("op", GATES)
@pytest.mark.parametrize(
    ("name", "alpha", "beta"),
    [
        ("Relu", None, None),
        ("Softsign", None, None),
        ("Softplus", None, None),
        ("LeakyRelu", 0.2, None),
        ("ThresholdedRelu", 0.1, None),
        ("Elu", 0.7, None),
        ("Affine", 0.3, 0.1),
        ("ScaledTanh", 0.8, 1.5),
        ("HardSigmoid", 0.3, 0.4),
    ],
)
def test_activations(op, name, alpha, beta):
    inputs = operands(np.random.default_rng(2), op, steps=2)
    case = layer(
        op,
        inputs,
        activations=[*["Sigmoid", "Tanh"][: FUNCTIONS[op] - 1], name],
        activation_alpha=alpha and [alpha],
        activation_beta=beta and [beta],
    )
    check(case, onnxruntime)


@pytest.mark.parametrize("op", GATES)
def test_batch_first_layout(op):
    inputs = operands(np.random.default_rng(3), op, 2)
    y, *states = onnxruntime(layer(op, inputs, direction="bidirectional"))
    swapped = [value.swapaxes(0, 1).copy() if at in (0, 5, 6) else value for at, value in enumerate(inputs)]
    expected = [y.transpose(2, 0, 1, 3), *(state.swapaxes(0, 1) for state in states)]
    check(layer(op, swapped, direction="bidirectional", layout=1), expected)


@pytest.mark.parametrize(("op", "dtype"), list(itertools.product(GATES, [np.float64, np.float16])))
def test_other_types(op, dtype):
    inputs = [value.astype(dtype) for value in operands(np.random.default_rng(4), op)[:4]]
    expected = node(op, *(value.astype(np.float64) for value in inputs), outputs=2, hidden_size=7)
    check(node(op, *inputs, outputs=2, hidden_size=7), [y.astype(dtype) for y in reference(expected)])


@pytest.mark.parametrize("op", GATES)
def test_a_wide_layer_is_split_into_blocks(op):
    case = layer(op, operands(np.random.default_rng(5), op, batch=2, hidden=270), constants=(1, 2))
    check(case, onnxruntime)
    check(case, onnxruntime, isa="baseline")
    check_threads(case)


def test_no_steps_keep_the_state():
    x, w, r, _, _, hidden, cell, _ = operands(np.random.default_rng(6), "LSTM", steps=0)
    case = layer("LSTM", [x, w, r, None, None, hidden, cell])
    check(case, [np.zeros((0, 1, 3, 7), np.float32), hidden, cell])


@pytest.mark.parametrize("position", range(8))
def test_an_input_of_the_wrong_shape(position):
    inputs = operands(np.random.default_rng(7), "LSTM")
    inputs[position] = inputs[position][..., 1:]
    check_error(node("LSTM", *inputs, hidden_size=7), "shape|fit")


def test_bad_lengths_and_activations():
    inputs = operands(np.random.default_rng(8), "GRU")
    check_error(layer("GRU", inputs, activations=["Tanh", "Cosine"]), "'Cosine' is unknown")
    check_error(layer("GRU", inputs, activations=["Tanh"]), "must list 2")
    inputs[4][0] = 5
    check_error(layer("GRU", inputs), "length 5 is out of range")
