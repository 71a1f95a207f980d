"""The comparison passes what rounding explains, and nothing else."""

import numpy as np
import pytest
from onnx import parser

from differential import judge as judging
from differential.compare import Probe, compare
from differential.engines import run_whittle
from differential.judge import AGREED, ERROR, EXCEPTED, ILL_CONDITIONED, MISMATCH, REFUSED, Oracle, judge
from differential.trial import Trial


def f32(*values):
    return np.array(values, np.float32)


def trial(graph, opset=17, **feeds):
    return Trial(parser.parse_model(f'<ir_version: 8, opset_import: ["": {opset}]> test {graph}'), feeds)


def normal(*shape):
    return np.random.default_rng(shape).standard_normal(shape).astype(np.float32)


@pytest.mark.parametrize(
    ("actual", "expected"),
    [
        (f32(1, 2.0001), f32(1, 2)),
        (f32(1e30, 1.001), f32(1e30, 1)),
        (f32(1, np.nan), f32(1, 2)),
        (f32(1, 2), f32(1, np.nan)),
        (f32(np.inf), f32(-np.inf)),
        (f32(3e38), f32(np.inf)),
        (f32(1, 2).reshape(1, 2), f32(1, 2)),
        (np.float64([1, 2]), f32(1, 2)),
        (np.float64([1 + 1e-12]), np.float64([1])),
        (np.float16([1.004]), np.float16([1])),
        (np.int64([2**62 + 1]), np.int64([2**62])),
        (np.array([True]), np.array([False])),
        (np.array(["a"], object), np.array(["a "], object)),
        ([f32(1)], [f32(1), f32(1)]),
        ([f32(1), f32(2)], [f32(1), f32(3)]),
        (None, f32(1)),
    ],
)
def test_differences(actual, expected):
    assert compare(actual, expected).difference
    assert compare(actual, expected, [Probe(expected)]).difference
    assert not compare(expected, expected.copy()).difference


def test_a_probe_excuses_only_the_elements_that_it_moved():
    expected, probe = f32(1, 1, 1), Probe(f32(1.001, 1, 1))
    assert compare(f32(0.997, 1, 1), expected, [probe]) == compare(expected, expected)
    assert "at [0]" in compare(f32(1.005, 1, 1), expected, [probe]).difference
    assert compare(f32(1.002, 1, 1), expected, [Probe(probe.value, gain=3)]).difference
    assert "at [1]" in compare(f32(1, 1.001, 1), expected, [probe]).difference


def test_an_output_that_is_mostly_noise_does_not_count_as_checked():
    assert compare(f32(2, 2, 1), f32(1, 1, 1), [Probe(f32(1.5, 1.5, 1))]).vague


def test_a_product_may_round_differently_but_not_be_a_little_wrong():
    a, b = normal(20, 300), normal(300, 20)
    oracle = Oracle(trial("(float[20,300] a, float[300,20] b) => (float[] y) { y = MatMul(a, b) }", a=a, b=b))
    one_term_at_a_time = np.cumsum(a[:, ::-1, None] * b[None, ::-1], axis=1)[:, -1]
    assert not oracle.compare({"y": one_term_at_a_time}).difference
    assert oracle.compare({"y": one_term_at_a_time * np.float32(1.0001)}).difference
    assert oracle.compare({"y": a.astype(np.float16).astype(np.float32) @ b}).difference


def test_only_a_value_near_a_tie_may_round_the_other_way():
    graph = "(float[4] x, float k) => (float[] y) { scaled = Mul(x, k) y = Round(scaled) }"
    oracle = Oracle(trial(graph, x=f32(25, 24.9, 11, 12), k=np.array(0.1, np.float32)))
    assert not oracle.compare({"y": f32(3, 2, 1, 1)}).difference
    assert oracle.compare({"y": f32(2, 3, 1, 1)}).difference


def test_a_tie_in_the_input_itself_has_one_answer():
    oracle = Oracle(trial("(float[1] x) => (float[] y) { y = Round(x) }", x=f32(2.5)))
    assert oracle.compare({"y": f32(3)}).difference


def test_cancellation_inside_a_loop_is_measured():
    graph = """(float[3] x, float[3] big, int64 n) => (float[] y) {
        y = Loop <body = body (int64 i, bool go, float[3] a) => (bool again, float[] b) {
            again = Identity(go) up = Add(a, big) b = Sub(up, big) }> (n, "", x) }"""
    oracle = Oracle(trial(graph, x=f32(0.1, 0.2, 0.3), big=f32(1e4, 0, 0), n=np.array(2)))
    assert not oracle.compare({"y": f32(0.1, 0.2, 0.3)}).difference
    assert oracle.compare({"y": f32(0.1, 0.2004, 0.3)}).difference


def test_an_f16_overflow_that_onnxruntime_avoids_is_a_difference():
    graph = "(float16[1] x, float16 two) => (float16[] y) { square = Pow(x, two) y = Sqrt(square) }"
    oracle = Oracle(trial(graph, x=np.float16([300]), two=np.array(2, np.float16)))
    assert oracle.outputs["y"] == 300
    assert oracle.compare({"y": np.float16([np.inf])}).difference


NAN_THROUGH_ERF = "(float[2] x) => (float[] y, float[] z) { e = Erf(x) y = Neg(e) z = Abs(x) }"


def test_an_exception_needs_its_operands():
    assert judge(trial(NAN_THROUGH_ERF, x=f32(np.nan, 1))).status == EXCEPTED
    assert judge(trial(NAN_THROUGH_ERF, x=f32(np.inf, 1))).status == AGREED


@pytest.mark.parametrize("spoilt", ["y", "z"])
def test_an_exception_hides_no_fault_of_another_node(spoilt, monkeypatch):
    def faulty(*arguments, **options):
        runs = run_whittle(*arguments, **options)
        return [{name: value + (name == spoilt) for name, value in run.items()} for run in runs]

    monkeypatch.setattr(judging, "run_whittle", faulty)
    assert judge(trial(NAN_THROUGH_ERF, x=f32(np.nan, 1))).status == MISMATCH


def test_a_norm_that_overflows_in_onnxruntime_is_ill_conditioned():
    graph = "(float[2] x) => (float[] y) { y = ReduceL2(x) }"
    assert judge(trial(graph, x=f32(1e30, 1))).status == ILL_CONDITIONED


def test_an_error_is_a_fault_only_where_onnxruntime_has_none():
    graph = "(float[?] a, float[?] b) => (float[] y) { y = Add(a, b) }"
    assert judge(trial(graph, a=f32(1, 2), b=f32(1, 2, 3))).status == REFUSED
    valid = trial(graph, a=f32(1, 2), b=f32(1, 2))
    assert judge(Trial(valid.model, valid.feeds, [{"memory_limit": 1}])).status == ERROR
