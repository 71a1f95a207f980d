"""The 4-bit language model: its arithmetic, its package, and the example that chats with it."""

import subprocess
import sys

import numpy as np
import onnx
import onnxruntime
import pytest

import whittle
from model_recipes.agreement import disagreement
from model_recipes.catalog import FLOAT_TOLERANCE

pytestmark = pytest.mark.slow
MODEL = "smollm2_int4"


def test_without_rounding_to_bytes_it_generates_as_onnxruntime_does(model):
    proto = onnx.load(model(MODEL))
    for attribute in (attribute for node in proto.graph.node for attribute in node.attribute):
        if attribute.name == "accuracy_level":
            attribute.i = 1
    content = proto.SerializeToString()
    ours, theirs = whittle.InferenceSession(content), onnxruntime.InferenceSession(content)
    our_feeds = their_feeds = dict(np.load(model(MODEL).with_suffix(".npz")))
    names = [name for name in our_feeds if name.startswith("past")]

    for total in range(33, 41):
        scores, *our_cache = ours.run_with_ort_values(None, our_feeds)
        expected, *their_cache = theirs.run(None, their_feeds)
        assert disagreement([scores.numpy()], [expected]) <= FLOAT_TOLERANCE
        step = {"input_ids": expected[:, -1:].argmax(-1), "attention_mask": np.ones((1, total), np.int64)}
        our_feeds, their_feeds = (
            step | dict(zip(names, cache, strict=True)) for cache in (our_cache, their_cache)
        )

    assert disagreement([value.numpy() for value in our_cache], their_cache) <= FLOAT_TOLERANCE


def test_the_example_remembers_the_conversation_in_a_small_package(cc, model, repo, tmp_path, monkeypatch):
    cc("cc-build", "-m", model(MODEL), "-o", tmp_path / "pkg", "--peer", sys.executable)
    monkeypatch.setenv("WHITTLE_PACKAGE", str(tmp_path / "pkg"))
    command = [sys.executable, repo / "examples/chat/chat.py", model(MODEL), "--most-tokens", "30"]
    questions = "What is the capital of France?\nWhich river flows through that city?\n"

    answers = subprocess.run(command, input=questions, capture_output=True, text=True, check=True).stdout

    assert "Paris" in answers
    assert "Seine" in answers
