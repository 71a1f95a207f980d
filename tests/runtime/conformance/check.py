"""Runs one case in this process and says how it went."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import whittle

from .cases import Case
from .compare import difference

PASSED = "passed"
NOT_IMPLEMENTED = "not implemented"
NOT_IN_PACKAGE = "not in package"
LOAD_FAILURE = "load failure"
RUN_FAILURE = "run failure"
MISMATCH = "mismatch"
CRASH = "crash"
STATUSES = (PASSED, NOT_IMPLEMENTED, NOT_IN_PACKAGE, LOAD_FAILURE, RUN_FAILURE, MISMATCH, CRASH)

_REFUSALS = {
    whittle.ErrorCode.NOT_IMPLEMENTED: NOT_IMPLEMENTED,
    whittle.ErrorCode.NOT_IN_PACKAGE: NOT_IN_PACKAGE,
}


@dataclass(frozen=True)
class Outcome:
    status: str
    message: str = ""


def check(case: Case, package: Path | None, options: Mapping[str, object]) -> Outcome:
    try:
        session = whittle.InferenceSession(case.model, package, options=options)
    except whittle.Error as error:
        return Outcome(_REFUSALS.get(error.code, LOAD_FAILURE), str(error))
    outcome = Outcome(RUN_FAILURE, "there is no data set beside the model")
    for data in case.data_sets():
        try:
            outputs = session.run(list(data.outputs), data.inputs)
        except whittle.Error as error:
            return Outcome(RUN_FAILURE, str(error))
        for (name, expected), actual in zip(data.outputs.items(), outputs, strict=True):
            if found := difference(actual, expected, case.tolerance()):
                return Outcome(MISMATCH, f"{data.name}, output '{name}': {found}")
        outcome = Outcome(PASSED)
    return outcome
