"""The cases of ONNX's suite and of the operator tests, each judged as it is and in all its rewritings."""

import hashlib
import os
import pickle
import random
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx

import whittle
from conformance import expectations
from conformance.cases import Case, find_cases
from conformance.compare import Tolerance, difference

from .accepted import RANDOM
from .engines import OracleError, run_whittle
from .judge import AGREED, AS_EXPECTED, ERROR, FAULTS, MISMATCH, REFUSED, Oracle, Verdict, excused
from .rewrites import rewrites
from .trial import Trial, Values, all_nodes

REPO = Path(__file__).resolve().parents[3]
ORIGINAL = "as it is"


@dataclass(frozen=True)
class Example:
    trial: Trial
    # Empty if the case has no outputs that Whittle is meant to give.
    expected: Values
    tolerance: Callable[[Any], Tolerance]


@dataclass(frozen=True)
class Rewritten:
    name: str
    load: Callable[[], Example]

    def judge(self) -> Verdict:
        """The oracle runs the case as it is, so that what it lacks for a rewriting takes nothing away."""
        example = self.load()
        try:
            oracle = Oracle(example.trial)
        except OracleError as error:
            return self.judge_without_oracle(Verdict(REFUSED, str(error)))
        verdict = oracle.check(example.trial)
        if verdict.status not in FAULTS:
            return _every_way(example, oracle.check, verdict)
        verdict = excused(example.trial, verdict)
        if verdict.status in FAULTS or not example.expected:
            return replace(verdict, rewriting=ORIGINAL)
        return _every_way(example, _against_expected(example), verdict)

    def judge_without_oracle(self, verdict: Verdict) -> Verdict:
        example = self.load()
        return (
            _every_way(example, _against_expected(example), Verdict(AS_EXPECTED))
            if example.expected
            else verdict
        )

    def failing_trial(self, verdict: Verdict) -> tuple[Trial, Values]:
        example = self.load()
        return dict(_variants(example.trial)).get(verdict.rewriting, example.trial), example.expected


def suite_cases(seed: int = 0, count: int | None = None) -> list[Rewritten]:
    failing = expectations.read(expectations.SUITE_FAILURES)

    def load(case: Case) -> Example:
        data = next(case.data_sets())
        expected = {} if case.name in failing else data.outputs
        return Example(Trial(onnx.load(case.model), data.inputs), expected, lambda _: case.tolerance())

    cases = find_cases()
    chosen = cases if count is None else random.Random(seed).sample(cases, count)
    return [Rewritten(case.name, lambda case=case: load(case)) for case in chosen]


def operator_cases(seed: int = 0, tests: int | None = None) -> list[Rewritten]:
    """Runs the tests of tests/runtime/operators, or a sample of them, to learn their models and inputs."""
    from operators.harness import TOLERANCES

    def tolerance(value: Any) -> Tolerance:
        array = value[0] if isinstance(value, list) and value else value
        return Tolerance(*[TOLERANCES.get(str(getattr(array, "dtype", "")), 0)] * 2)

    def load(model: bytes, feeds: Values, outputs: Values) -> Example:
        feeds = {name: np.asarray(value) if np.isscalar(value) else value for name, value in feeds.items()}
        return Example(Trial(onnx.load_from_string(model), feeds), outputs, tolerance)

    cases: dict[bytes, Rewritten] = {}
    for test, index, *run in _record("" if tests is None else f"{seed} {tests}"):
        words = re.sub(r"\W+", "_", test.removeprefix("tests/runtime/operators/").replace(".py", ""))[
            :100
        ].strip("_")
        name = f"operators/{words}_{hashlib.sha1(test.encode()).hexdigest()[:4]}_{index}"
        cases.setdefault(
            hashlib.sha1(pickle.dumps(run[:2])).digest(), Rewritten(name, lambda run=run: load(*run))
        )
    return list(cases.values())


def _record(sample: str) -> Iterator[Any]:
    with tempfile.NamedTemporaryFile() as file:
        result = subprocess.run(
            [
                sys.executable,
                "-m",
                "pytest",
                "-q",
                "--tb=no",
                "-p",
                "differential.recorder",
                "tests/runtime/operators",
            ],
            cwd=REPO,
            env=os.environ | {"WHITTLE_RECORDING": file.name, "WHITTLE_RECORDING_SAMPLE": sample},
            capture_output=True,
            text=True,
        )
        # Status 1 says that tests failed. Their cases are compared with onnxruntime all the same.
        if result.returncode not in (0, 1):
            raise RuntimeError(
                f"tests/runtime/operators did not run to the end:\n{result.stdout}{result.stderr}"
            )
        with open(file.name, "rb") as recording:
            while recording.peek():
                yield pickle.load(recording)


def _variants(trial: Trial) -> Iterator[tuple[str, Trial]]:
    yield ORIGINAL, trial
    yield from rewrites(trial)


def _every_way(example: Example, check: Callable[[Trial], Verdict], success: Verdict) -> Verdict:
    variants = list(_variants(example.trial))
    for description, trial in variants:
        if (result := check(trial)).status in FAULTS:
            return replace(result, rewriting=description)
    return replace(success, models=len(variants))


def _against_expected(example: Example) -> Callable[[Trial], Verdict]:
    """Of random draws, only the types and shapes are known."""
    model = example.trial.model
    random_values = any(
        node.op_type in RANDOM for body in (model.graph, *model.functions) for node in all_nodes(body)
    )

    def check(trial: Trial) -> Verdict:
        for options in trial.settings:
            try:
                (outputs,) = run_whittle(trial, options)
            except whittle.Error as error:
                return Verdict(ERROR, str(error), options)
            for name, actual in outputs.items():
                expected = example.expected[name]
                if random_values and isinstance(expected, np.ndarray):
                    actual, expected = np.zeros_like(actual), np.zeros_like(expected)
                if found := difference(actual, expected, example.tolerance(expected)):
                    return Verdict(MISMATCH, f"output '{name}' is not the case's: {found}", options)
        return Verdict(AGREED)

    return check
