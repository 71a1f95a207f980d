from pathlib import Path

import numpy as np
import pytest
from onnx import OptionalProto, TensorProto, helper, numpy_helper
from onnx.numpy_helper import from_array, from_list

from commands.support import report, save_data_set, save_echo

FLOATS = helper.make_tensor_type_proto(TensorProto.FLOAT, None)
SEQUENCE = helper.make_sequence_type_proto(FLOATS)
ELEMENTS = sorted(set(TensorProto.DataType.keys()) - {"UNDEFINED", "STRING", "COMPLEX64", "COMPLEX128"})


@pytest.fixture
def verify(cc, full_package):
    def run(*arguments, package=full_package, status=1, env=None):
        env = {"WHITTLE_ISA": "baseline"} | (env or {})
        result = report(
            cc("cc-verify", package, "--cases", "cases", "--json", *arguments, status=status, env=env)
        )
        return {check["name"]: check for check in result["checks"]}

    return run


def save_case(name, kind, given, expected):
    """The model gives back `given`."""
    save_echo(Path("cases", name, "model.onnx"), x=kind)
    save_data_set(Path("cases", name), [given], [expected])


def save_floats(name, given, expected):
    save_case(name, FLOATS, from_array(np.float32(given)), from_array(np.float32(expected)))


def passed(checks):
    return {name for name, check in checks.items() if check["ok"]}


def test_every_element_type_in_both_of_onnxs_encodings(verify):
    for name in ELEMENTS:
        element = getattr(TensorProto, name)
        ones = np.ones(5, "f4").astype(helper.tensor_dtype_to_np_dtype(element))
        other = np.float32([1, 1, 1, 2 if name == "FLOAT8E8M0" else 0, 1]).astype(ones.dtype)
        typed = helper.make_tensor("x", element, [5], other)
        save_case(f"same/{name}", element, from_array(other), typed)
        save_case(f"other/{name}", element, from_array(ones), typed)

    checks = verify()

    assert passed(checks) == {f"same/{name}" for name in ELEMENTS}
    for name in ELEMENTS:
        (difference,) = checks[f"other/{name}"]["differences"]
        assert (difference["differing"], difference["first"]["position"], difference["first"]["error"]) == (
            1,
            [3],
            1,
        )


def test_strings_sequences_and_optionals(verify):
    one, two = np.float32([1]), np.float32([2, 2])
    some, none = numpy_helper.from_optional(one), OptionalProto(elem_type=OptionalProto.TENSOR)
    values = {
        "strings": (TensorProto.STRING, *(from_array(np.array(["é", last], object)) for last in "ab")),
        "item": (SEQUENCE, from_list([one, two]), from_list([one, two + 1])),
        "length": (SEQUENCE, from_list([]), from_list([one])),
        "some": (helper.make_optional_type_proto(FLOATS), some, none),
        "none": (helper.make_optional_type_proto(FLOATS), none, some),
        "nested": (
            helper.make_optional_type_proto(SEQUENCE),
            *map(numpy_helper.from_optional, ([one], [one + 1])),
        ),
    }
    for name, (kind, value, other) in values.items():
        save_case(f"same/{name}", kind, value, value)
        save_case(f"other/{name}", kind, value, other)

    checks = verify()

    assert passed(checks) == {f"same/{name}" for name in values}
    assert all(checks[f"other/{name}"]["differences"] for name in values)


def test_the_tolerance_is_onnxs_then_the_cases_then_the_users(verify):
    save_floats("near", [1000.9], [1000])
    save_floats("far", [1001.1], [1000])
    save_floats("lenient", [1001.1], [1000])
    Path("cases/lenient/data.json").write_text('{"atol": 0.2}')

    assert passed(verify()) == {"near", "lenient"}
    assert passed(verify("--rtol", 0)) == set()
    assert passed(verify("--atol", 0.2, status=0)) == {"near", "far", "lenient"}


def test_every_data_set_counts(verify):
    save_floats("case", [1], [1])
    save_data_set(Path("cases/case"), [from_array(np.float32([1]))], [from_array(np.float32([2]))], number=1)

    assert verify()["case"]["inputs"] == "test_data_set_1"


def test_a_crash_or_a_refusal_fails_its_case_and_the_rest_go_on(verify, faulty_package, package):
    save_floats("a", [-1], [-1])
    save_floats("b", [1], [1])
    save_case("c", TensorProto.STRING, *[from_array(np.array(["text"], object))] * 2)

    crashing = verify(package=faulty_package, env={"FAULT": "crash"})

    assert "killed by signal" in crashing["a"]["errors"][0]
    assert crashing["b"]["ok"]
    assert "cc-build" in verify(package=package)["c"]["errors"][0]


@pytest.mark.parametrize(
    ("file", "content", "cause"),
    [
        ("test_data_set_0/output_0.pb", None, "output_0.pb: No such file"),
        ("test_data_set_0/output_0.pb", b"\x08\x09\x10\x01", "does not fit its shape [9]"),
        ("test_data_set_0/input_0.pb", b"\x4a\x7f", "cut short"),
        ("test_data_set_0/output_1.pb", b"", "the model has 1 output"),
        ("data.json", b"{", "data.json is not a JSON object"),
        ("model.onnx", b"", "it has no graph"),
    ],
)
def test_a_broken_case_is_bad_input(verify, file, content, cause):
    save_floats("broken", [1], [1])
    save_floats("good", [1], [1])
    path = Path("cases/broken", file)
    path.unlink() if content is None else path.write_bytes(content)

    checks = verify(status=2)

    assert cause in checks["broken"]["errors"][0]
    assert passed(checks) == {"good"}


def test_cases_behind_links_are_run(verify):
    save_floats("good", [1], [1])
    for name in (".store", "moved"):
        save_floats(name, [1], [2])
    Path("cases/moved").rename("moved")
    Path("cases/outside").symlink_to("../moved")
    Path("cases/stored").symlink_to(".store")
    Path("cases/loop").symlink_to(".")

    assert {name: check["ok"] for name, check in verify().items()} == {
        "good": True,
        "outside": False,
        "stored": False,
    }


def test_a_case_that_cannot_be_found_whole_is_an_error(cc, full_package):
    save_floats("good", [1], [1])
    save_floats("other", [1], [1])
    Path("cases/other/model.onnx").unlink()
    arguments = ["cc-verify", full_package, "--cases", "cases"]

    assert "cases/other has no model.onnx" in cc(*arguments, status=2).stderr
    Path("cases/gone").symlink_to("nowhere")
    assert "cases/gone is a broken link" in cc(*arguments, status=2).stderr


def test_cases_that_all_expect_no_number_are_inconclusive(verify):
    save_floats("nan", [np.nan], [np.nan])
    save_floats("empty", [], [])

    assert passed(verify(status=3)) == set()
    save_floats("number", [1], [1])
    assert passed(verify(status=0)) == {"nan", "empty", "number"}
