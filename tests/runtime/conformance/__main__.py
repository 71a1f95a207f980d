"""Run ONNX's backend test suite on a Whittle library, and print each failure and the coverage.

Exit status: 0 if the failures are the expected ones, 1 if not, 2 for bad usage.

example: scripts/conformance --op Conv --op MaxPool --package build/lib/whittle/full
"""

import argparse
import dataclasses
import functools
import json
import os
import re
import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

import whittle

from . import expectations, operator_table
from .cases import SUITE_FOLDERS, Case, find_cases
from .check import NOT_IMPLEMENTED, NOT_IN_PACKAGE, PASSED, STATUSES, Outcome, check
from .workers import run_all


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="scripts/conformance", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("patterns", nargs="*", type=re.compile, metavar="REGEX", help="only cases whose name matches one")
    add("--op", action="append", default=[], help="only cases that use this operator; repeats, or A,B")
    add("-p", "--package", type=Path, help="a package or a libwhittle.so (default: the full build)")
    add("-O", "--option", action="append", default=[], metavar="KEY=VALUE", help="a session option")
    add("--cases", action="append", type=Path, metavar="DIR", help="run DIR/*/model.onnx, not the suite")
    add("-j", "--jobs", type=int, default=1, help="worker processes (default: 1)")
    add("--timeout", type=float, default=60, metavar="SECONDS", help="for one case (default: 60)")
    add("-q", "--quiet", action="store_true", help="do not list cases that were refused at load")
    add("--json", action="store_true", help="print every outcome as JSON")
    add("--update", action="store_true", help="update expected_failures.txt and docs/operators.md")
    return parser


def select(cases: list[Case], patterns: Sequence[re.Pattern[str]], operators: set[str]) -> list[Case]:
    if patterns:
        cases = [case for case in cases if any(pattern.search(case.name) for pattern in patterns)]
    return [case for case in cases if not operators or operators & case.operators()]


def print_report(outcomes: Mapping[str, Outcome], reasons: Mapping[str, str], quiet: bool) -> None:
    for name, outcome in outcomes.items():
        if outcome.status == PASSED:
            if name in reasons:
                print(f"{name}: passed, but is listed as an expected failure")
        elif not (quiet and outcome.status in (NOT_IMPLEMENTED, NOT_IN_PACKAGE)):
            expected = " (expected)" if name in reasons else ""
            print(f"{name}: {outcome.status}{expected}: {' '.join(outcome.message.split())}")
    counts = Counter(outcome.status for outcome in outcomes.values())
    print(", ".join(f"{counts[status]} {status}" for status in STATUSES))
    print(f"coverage: {counts[PASSED]} of {len(outcomes)} ({counts[PASSED] / len(outcomes):.1%})")


def main() -> int:
    parser = make_parser()
    arguments = parser.parse_args()
    operators = {name for names in arguments.op for name in names.split(",")}
    cases = select(find_cases(arguments.cases or SUITE_FOLDERS), arguments.patterns, operators)
    if not cases:
        parser.error("no case matches")
    if arguments.update and arguments.cases:
        parser.error("--update is for ONNX's suite, not for --cases")
    if arguments.jobs < 1:
        parser.error("--jobs must be at least 1")
    if arguments.package:
        os.environ["WHITTLE_PACKAGE"] = str(arguments.package)
    try:
        whittle._library.load(whittle._locate.library(None))
    except whittle.Error as error:
        parser.error(str(error))

    options = dict(option.partition("=")[::2] for option in arguments.option)
    check_one = functools.partial(check, package=None, options=options)
    outcomes = run_all(cases, check_one, arguments.jobs, arguments.timeout)

    if arguments.update:
        expectations.update(expectations.SUITE_FAILURES, outcomes)
        operator_table.PAGE.write_text(operator_table.render())
    reasons = expectations.read(expectations.SUITE_FAILURES)
    if arguments.json:
        print(json.dumps({name: dataclasses.asdict(outcome) for name, outcome in outcomes.items()}, indent=1))
    else:
        print_report(outcomes, reasons, arguments.quiet)
    return 1 if expectations.surprises(outcomes, reasons) else 0


if __name__ == "__main__":
    sys.exit(main())
