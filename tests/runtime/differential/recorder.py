"""A pytest plugin (-p differential.recorder) that saves every model that the tests run with success.

It appends to $WHITTLE_RECORDING. With $WHITTLE_RECORDING_SAMPLE="SEED COUNT", only that many tests run.
"""

import copy
import os
import pickle
import random
from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest

import whittle

# The model, the feeds and the outputs of each run of the current test.
_runs: list[tuple[bytes, dict[str, Any], dict[str, Any]]] = []


def pytest_configure() -> None:
    session: Any = whittle.InferenceSession
    load, run = session.__init__, session.run

    def remember(self: Any, model: Any, *arguments: Any, **options: Any) -> None:
        load(self, model, *arguments, **options)
        self.recorded_model = model if isinstance(model, bytes) else None

    def record(self: Any, names: Any, feeds: Any) -> Any:
        outputs = run(self, names, feeds)
        if self.recorded_model and not names:
            named = {port.name: value for port, value in zip(self.get_outputs(), outputs, strict=True)}
            _runs.append((self.recorded_model, *copy.deepcopy((dict(feeds), named))))
        return outputs

    session.__init__, session.run = remember, record


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    if sample := os.environ.get("WHITTLE_RECORDING_SAMPLE"):
        seed, count = map(int, sample.split())
        items[:] = random.Random(seed).sample(items, min(count, len(items)))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, None, None]:
    """The outputs count as expected ones only if the test accepted them."""
    _runs.clear()
    passed = False
    try:
        yield
        passed = True
    finally:
        with Path(os.environ["WHITTLE_RECORDING"]).open("ab") as file:
            for index, (model, feeds, outputs) in enumerate(_runs):
                pickle.dump((item.nodeid, index, model, feeds, outputs if passed else {}), file)
