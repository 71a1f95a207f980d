from pathlib import Path

import onnx
from onnx import TensorProto, helper

from commands.support import port, run, save_echo, save_model
from operators.text_models import parsed


def test_the_wrapper_is_right_and_leaks_nothing(full_package, tmp_path):
    nodes = [helper.make_node("Sub", ["a", "b"], ["difference"])]
    save_model(
        tmp_path / "subtract.onnx", nodes, [port("a", shape=["rows", 2]), port("b")], [port("difference")]
    )
    offset = "g (float[N] x, float a, float b) => (y) <float a = {1}, float b = {20}> { y = Sum(x, a, b) }"
    onnx.save(parsed(offset).model, tmp_path / "offset.onnx")
    integers = helper.make_tensor_type_proto(TensorProto.INT64, None)
    save_echo(
        tmp_path / "echo.onnx",
        text=TensorProto.STRING,
        items=helper.make_sequence_type_proto(integers),
        maybe=helper.make_optional_type_proto(integers),
    )
    scores = """<ir_version: 10, opset_import: ["ai.onnx.ml": 1]> g (map(string, float) x) => (y) {
        row = ai.onnx.ml.DictVectorizer <string_vocabulary = ["a", "b"]> (x)
        y = ai.onnx.ml.ZipMap <classlabels_int64s = [7, 3]> (row)
    }"""
    onnx.save(onnx.parser.parse_model(scores), tmp_path / "maps.onnx")
    run(
        *("c++", "-std=c++17", "-Wall", "-Wextra", "-Wshadow", "-pedantic", "-Werror", "-fsanitize=address"),
        *(Path(__file__).parent / "programs/wrapper_test.cpp", "-o", tmp_path / "wrapper_test"),
        *(
            f"-I{full_package}/include",
            full_package / "lib/libwhittle.a",
            "-lgtest_main",
            "-lgtest",
            "-pthread",
        ),
    )

    assert "PASSED" in run(tmp_path / "wrapper_test", cwd=tmp_path).stdout
