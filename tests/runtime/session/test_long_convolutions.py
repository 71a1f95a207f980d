"""Winograd's algorithm along one axis, against onnxruntime."""

import numpy as np
import pytest

from operators.harness import assert_same, onnxruntime, run
from session.models import model

SETTINGS = [{}, {"isa": "baseline"}, {"threads": 3}]


def residual_block(taps, dilation, length, pads=None):
    reach = (taps - 1) * dilation
    before, after = pads or (reach // 2, reach - reach // 2)
    return model(
        f"""c = Conv<pads=[{before},{after}], dilations=[{dilation}]>(x, w, b)  r = Conv(z, u)
        a = Add(c, r)  y = LeakyRelu(a)""",
        {"x": (2, 49, length), "z": (2, 16, length + before + after - reach)},
        {"w": (51, 49, taps), "b": (51,), "u": (51, 16, 1)},
    )


@pytest.mark.parametrize("taps", range(3, 14))
def test_each_length_of_kernel(taps):
    for dilation, length, pads in [(1, 13, None), (1, 400, (0, 20)), (3, 121, None), (12, 190, (0, 0))]:
        case = residual_block(taps, dilation, length, pads)
        results = [run(case, **options) for options in SETTINGS]

        for result in results:
            assert_same(result, onnxruntime(case), 5e-5)
        np.testing.assert_array_equal(results[0], results[2])


@pytest.mark.parametrize("odd", [np.nan, np.inf, 1e30, 1e4])
def test_one_odd_pixel_reaches_only_the_outputs_that_read_it(odd, collect_gates):
    case = residual_block(7, 2, 150)
    for place in [(0, 0, 0), (0, 48, 70), (1, 17, 149)]:
        case.feeds["x"][place] = odd

    assert "Conv.winograd_1d" in collect_gates(case)
    for options in SETTINGS:
        assert_same(run(case, **options), onnxruntime(case), 5e-5)
