"""Files from onnxruntime's optimizer and quantizer, beyond what test_models.py checks of every model."""

import json

import numpy as np
import onnx
import onnxruntime
import pytest

import whittle
from model_recipes.catalog import OPTIMIZED

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("build_dir")]


def test_a_new_user_gets_a_pass_against_the_peer(cc, model, tmp_path):
    """With generated inputs. One file of each kind is enough, and they share a package."""
    names = [
        "minilm_fused_int8",
        "minilm_int8_saved",
        "whisper_decoder_fused",
        "lstm_int8",
        "mobilenetv2_qoperator",
    ]
    assert set(names) < set(OPTIMIZED)
    models = [word for name in names for word in ("-m", model(name))]

    assert "PASS" in cc("cc-build", *models, "--peer", "-o", tmp_path / "package").stdout


@pytest.mark.parametrize(
    ("name", "plain"),
    [
        ("minilm_fused", "minilm"),
        ("resnet18_saved", "resnet18"),
        ("mobilenetv2_qoperator", "mobilenetv2_int8"),
    ],
)
def test_its_package_is_hardly_larger_than_the_plain_files(cc, package_for, name, plain):
    ours, theirs = (json.loads(cc("cc-size", package_for(item), "--json").stdout) for item in (name, plain))

    assert ours["total"]["sections"] <= 1.05 * theirs["total"]["sections"]


def loudness(waveform):
    """In seven octaves, over sixteen stretches of time."""
    frames = np.lib.stride_tricks.sliding_window_view(waveform.ravel(), 1024)[::256] * np.hanning(1024)
    octaves = np.add.reduceat(np.abs(np.fft.rfft(frames)) ** 2, 2 ** np.arange(2, 9), axis=1)
    return np.sqrt([stretch.mean(0) for stretch in np.array_split(octaves, 16)])


def spectral_distance(actual, expected):
    return np.linalg.norm(loudness(actual) - loudness(expected)) / np.linalg.norm(loudness(expected))


def with_settled_phases(path):
    """Kokoro takes the phase of its source's spectrum as pi or -pi by the sign of the imaginary part.

    In the first and the last bin that part is 0 but for rounding errors. This copy counts those as positive.
    """
    content = onnx.load(path)
    spectral = set()
    for node in content.graph.node:
        if node.op_type == "STFT" or spectral & set(node.input):
            if node.op_type == "Greater":
                node.input[1] = "just below zero"
                break
            spectral |= set(node.output)
    content.graph.initializer.append(onnx.numpy_helper.from_array(np.float32(-1e-5), "just below zero"))
    return content.SerializeToString()


def test_kokoro_has_the_spectrum_that_it_has_in_onnxruntime(model):
    path = model("kokoro_int8")
    feeds = dict(np.load(path.with_suffix(".npz")))
    peer = onnxruntime.InferenceSession(path)
    (expected,) = peer.run(None, feeds)
    (backwards,) = peer.run(None, feeds | {"input_ids": feeds["input_ids"][:, ::-1].copy()})
    assert spectral_distance(backwards, expected) > 0.6

    (actual,) = whittle.InferenceSession(path).run(None, feeds)

    assert actual.size == pytest.approx(expected.size, rel=0.05)
    assert spectral_distance(actual, expected) < 0.3
    settled = with_settled_phases(path)
    (actual,), (expected,) = (
        s.run(None, feeds) for s in (whittle.InferenceSession(settled), onnxruntime.InferenceSession(settled))
    )
    assert spectral_distance(actual, expected) < 0.12
