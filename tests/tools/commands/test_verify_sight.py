"""Outputs that show nothing of the computation."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper

from commands.support import port, report, save_model

node = helper.make_node
CONSTANTS = {"zero": 0, "nan": np.nan, "huge": 1e30, "two": 2}


def chain(*steps, outputs=("y",)):
    """A step is an operator and its further operands. Step N makes vN, and the last one y."""
    names = ["x", *(f"v{number}" for number in range(1, len(steps))), "y"]
    nodes = [
        node(op, [names[number], *operands], [names[number + 1]])
        for number, (op, *operands) in enumerate(map(str.split, steps))
    ]
    nodes.append(node("Shape", ["x"], ["shape"]))
    ports = [onnx.ValueInfoProto(name=name) for name in outputs]
    constants = {name: np.float32([value]) for name, value in CONSTANTS.items()}
    return save_model(Path("m.onnx"), nodes, [port("x", shape=[2, 20])], ports, constants, 21)


@pytest.fixture
def verify(cc, faulty_package):
    def check(model, *arguments, status=0, fault=""):
        env = {"WHITTLE_ISA": "baseline", "FAULT": fault}
        return report(
            cc("cc-verify", faulty_package, "-m", model, "--json", *arguments, status=status, env=env)
        )

    return check


@pytest.mark.parametrize("steps", [["Add nan", "Exp"], ["Mul zero", "Exp"], ["Greater huge", "NonZero"]])
@pytest.mark.parametrize("outputs", [["y"], ["shape", "y"]])
def test_outputs_that_never_show_anything_are_inconclusive(verify, steps, outputs):
    model = chain(*steps, outputs=outputs)

    (check,) = verify(model, status=3)["checks"]

    assert (check["verdict"], check["blind_outputs"]) == ("inconclusive", ["y"])
    assert "-i" in check["errors"][0]
    assert verify(model, "--allow-unverified")["verdict"] == "inconclusive"


def test_other_inputs_are_tried(verify):
    model = chain("Sub two", "Sqrt")

    assert verify(model)["checks"][-1]["inputs"] == "other generated inputs"
    assert verify(model, fault="scale y", status=1)["checks"][-1]["differences"]


def test_then_inner_values_are(verify):
    model = chain("Sin", "Exp", "Mul zero")

    assert "2 of its 3 steps" in verify(model)["checks"][-1]["inputs"]
    assert verify(model, fault="scale v2", status=1)["checks"][-1]["differences"][0]["name"] == "v2"


def test_a_plain_answer_counts_if_the_inputs_are_the_users_or_have_no_say(verify):
    np.savez("in.npz", x=np.ones((2, 20), "f4"))

    assert len(verify(chain("Mul zero"), "-i", "in.npz")["checks"]) == 1
    assert len(verify(chain("Size"))["checks"]) == 1


def test_expected_arrays_without_a_number_are_inconclusive(verify):
    np.savez("in.npz", x=np.ones((2, 20), "f4"))
    np.savez("out.npz", y=np.full((2, 20), np.nan, "f4"))

    verify(chain("Add nan"), "-i", "in.npz", "--expected", "out.npz", status=3)
