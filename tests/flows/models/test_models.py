"""Every model of scripts/models.py matches onnxruntime, and goes through collect, build and verify."""

import numpy as np
import onnxruntime
import pytest
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

import whittle
from model_recipes.agreement import disagreement
from model_recipes.catalog import CATALOG, CLASSICAL

pytestmark = pytest.mark.usefixtures("build_dir")

NETWORKS = [name for name in CATALOG if name not in CLASSICAL]
# No two runtimes give one waveform, so test_optimized.py compares the spectrum.
SPEECH = {"kokoro_int8"}
QUICK = {
    "light_squeezenet",
    "light_shufflenet",
    "light_inception_v1",
    "light_inception_v2",
    "minilm",
    "minilm_int8",
}


def reference(path):
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(path, options)


def inputs_of(path):
    return dict(np.load(path.with_suffix(".npz")))


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=[] if name in QUICK else [pytest.mark.slow])
        for name in NETWORKS
        if name not in SPEECH
    ],
)
def test_matches_onnxruntime(model, name):
    path = model(name)
    expected = reference(path).run(None, inputs_of(path))

    actual = whittle.InferenceSession(path).run(None, inputs_of(path))

    assert disagreement(actual, expected) <= CATALOG[name].tolerance


@pytest.mark.slow
@pytest.mark.parametrize("name", NETWORKS)
def test_its_package_gives_the_full_builds_bits(model, package_for, name):
    path = model(name)
    expected = whittle.InferenceSession(path, threads=1).run(None, inputs_of(path))

    actual = whittle.InferenceSession(path, package_for(name), threads=2).run(None, inputs_of(path))

    assert [array.tobytes() for array in actual] == [array.tobytes() for array in expected]


def generate(session, prompt, count):
    """Greedy decoding that starts with an empty cache and then feeds one token at a time."""
    slots = [port.name for port in session.get_inputs() if port.name.startswith("past.")]
    cache = [np.zeros((1, 12, 0, 64), np.float32)] * len(slots)
    tokens, seen = list(prompt), 0
    for _ in range(count):
        feeds = {
            "input_ids": np.array([tokens[seen:]], np.int64),
            "attention_mask": np.ones((1, len(tokens)), np.int64),
            "position_ids": np.arange(seen, len(tokens))[None],
        }
        logits, *cache = session.run(None, feeds | dict(zip(slots, cache, strict=True)))
        seen = len(tokens)
        tokens.append(int(logits[0, -1].argmax()))
    return tokens[len(prompt) :]


@pytest.mark.slow
def test_distilgpt2_writes_the_same_text_as_in_onnxruntime(model, package_for):
    tokenizer = Tokenizer.from_file(hf_hub_download("distilbert/distilgpt2", "tokenizer.json")).compile()
    prompt = list(tokenizer.encode("The best way to learn a new programming language is").ids)
    path = model("distilgpt2_kv")
    expected = tokenizer.decode(generate(reference(path), prompt, 24))
    assert len(set(expected.split())) >= 8

    for package in (None, package_for("distilgpt2_kv")):
        assert tokenizer.decode(generate(whittle.InferenceSession(path, package), prompt, 24)) == expected
