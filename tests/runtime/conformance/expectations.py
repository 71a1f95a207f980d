"""Files of expected failures. Each line has a name, then the reason; `#` starts a comment line."""

from collections.abc import Mapping
from pathlib import Path

from .check import CRASH, PASSED, Outcome

SUITE_FAILURES = Path(__file__).with_name("expected_failures.txt")
_HEADER = (
    "# Cases of ONNX's backend suite that do not pass, and why. `scripts/conformance --update` edits it.\n"
)


def read(file: Path) -> dict[str, str]:
    reasons = {}
    for number, line in enumerate(file.read_text().splitlines(), 1):
        match line.split(maxsplit=1):
            case [name, reason] if not name.startswith("#"):
                reasons[name] = reason
            case [name] if not name.startswith("#"):
                raise ValueError(f"{file}:{number}: {name} needs a reason")
    return reasons


def surprises(outcomes: Mapping[str, Outcome], reasons: Mapping[str, str]) -> list[str]:
    """New failures and unexpected passes. A crash is never expected."""
    found = []
    for name, outcome in outcomes.items():
        if outcome.status == PASSED and name in reasons:
            found.append(f"{name}: passed, but is listed as an expected failure")
        elif outcome.status == CRASH or (outcome.status != PASSED and name not in reasons):
            found.append(f"{name}: {outcome.status}: {outcome.message}")
    return found


def update(file: Path, outcomes: Mapping[str, Outcome]) -> None:
    """Drop the cases that pass now and add new failures. Reasons already there are kept."""
    reasons = read(file)
    for name, outcome in outcomes.items():
        if outcome.status == PASSED:
            reasons.pop(name, None)
        elif outcome.status != CRASH:
            reasons.setdefault(name, " ".join(f"{outcome.status}: {outcome.message}".split()))
    file.write_text(_HEADER + "".join(f"{name}  {reasons[name]}\n" for name in sorted(reasons)))
