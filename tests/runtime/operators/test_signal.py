"""Fourier transforms against numpy's in double precision, windows and mel weights."""

import numpy as np
import pytest
from onnx import helper

from operators.harness import (
    FLOATS,
    check,
    check_error,
    check_threads,
    floats,
    node,
    random,
    random_shape,
)


def to_complex(x):
    x = x.astype(np.float64)
    return x[..., 0] + 1j * x[..., 1] if x.shape[-1] == 2 else x[..., 0]


def to_parts(y, dtype):
    return [np.stack([y.real, y.imag] if np.iscomplexobj(y) else [y], -1).astype(dtype)]


@pytest.mark.parametrize(
    ("parts", "inverse", "onesided", "function"),
    [
        (1, 0, 0, "fft"),
        (2, 0, 0, "fft"),
        (1, 1, 0, "ifft"),
        (2, 1, 0, "ifft"),
        (1, 0, 1, "rfft"),
        (2, 1, 1, "irfft"),
    ],
)
def test_dft(parts, inverse, onesided, function):
    rng = np.random.default_rng(1)
    how = {"inverse": inverse, "onesided": onesided}
    for dtype in FLOATS:
        for length in [None, 1, 2, 7, 12, 16]:
            x = random(rng, (*random_shape(rng, 1, 3, least=2, most=9), parts), dtype)
            axis = int(rng.integers(x.ndim - 1))
            y = to_parts(getattr(np.fft, function)(to_complex(x), length, axis), dtype)
            check(node("DFT", x, length, axis - x.ndim, **how), y)
            check(node("DFT", x, length and np.int32(length), opset=17, axis=axis, **how), y)


@pytest.mark.parametrize("length", [2**16, 100_003])
def test_long_dft(length):
    # Scaled so that the spectrum is of unit size.
    x = random(np.random.default_rng(2), (length, 2), np.float64) / length**0.5
    check(node("DFT", x), to_parts(np.fft.fft(to_complex(x)), np.float64))


@pytest.mark.parametrize(("parts", "onesided"), [(1, 1), (1, 0), (2, 0)])
@pytest.mark.parametrize(("length", "step"), [(16, 4), (25, 10), (100, 7), (1, 33)])
def test_stft(parts, onesided, length, step):
    rng = np.random.default_rng(3)
    x, window = random(rng, (2, 100, parts)), random(rng, length)
    frames = np.lib.stride_tricks.sliding_window_view(to_complex(x), length, 1)[:, ::step]
    transform = np.fft.rfft if onesided else np.fft.fft
    check(node("STFT", x, step, window, onesided=onesided), to_parts(transform(frames * window), np.float32))
    check(node("STFT", x, step, None, length, onesided=onesided), to_parts(transform(frames), np.float32))


def test_several_threads():
    check_threads(node("STFT", random(np.random.default_rng(4), (2, 16000)), 160, None, 400))


@pytest.mark.parametrize("op", ["HannWindow", "HammingWindow", "BlackmanWindow"])
@pytest.mark.parametrize("periodic", [0, 1])
def test_windows(op, periodic):
    for size in [0, 2, 9, 64]:
        hann = np.hanning(size + periodic)[:size]
        # ONNX's Hamming window rests on 4/46, where numpy's rests on 0.08.
        y = {
            "HannWindow": hann,
            "HammingWindow": (4 + 42 * hann) / 46,
            "BlackmanWindow": np.blackman(size + periodic)[:size],
        }[op]
        for dtype in map(np.dtype, FLOATS):
            code = helper.np_dtype_to_tensor_dtype(dtype)
            check(node(op, np.int32(size), periodic=periodic, output_datatype=code), [y.astype(dtype)])


@pytest.mark.parametrize(
    "sizes", [(80, 400, 16000, 0, 8000), (13, 512, 44100, 300, 9000), (40, 33, 8000, 20, 3800)], ids=str
)
@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.float16, np.int32])
def test_mel_weights(sizes, dtype):
    code = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    check(node("MelWeightMatrix", *sizes[:3], *floats(*sizes[3:]), output_datatype=code))


SIGNAL = np.ones((1, 4, 1), np.float32)


@pytest.mark.parametrize(
    ("case", "message"),
    [
        (node("DFT", SIGNAL, None, -1), "last axis"),
        (node("DFT", SIGNAL[..., 0]), "last axis"),
        (node("DFT", SIGNAL, 0), "must be positive"),
        (node("DFT", SIGNAL, 2**63 - 1), "too large"),
        (node("DFT", SIGNAL, inverse=1, onesided=1), "one-sided"),
        (node("STFT", SIGNAL, 0), "must be positive"),
        (node("STFT", SIGNAL, 1, None, 5), "longer than the signal"),
        (node("STFT", SIGNAL, 1, floats(1, 1), 3), "as long as a frame"),
        (node("HannWindow", -1), "negative"),
        (node("MelWeightMatrix", 8, 16, 0, *floats(0, 100)), "not positive"),
        (node("MelWeightMatrix", 8, 16, 100, *floats(0, np.nan)), "finite"),
        (node("MelWeightMatrix", 8, 16, 100, *floats(0, 1e30)), "half of the sample rate"),
    ],
    ids=str,
)
def test_errors(case, message):
    check_error(case, message)
