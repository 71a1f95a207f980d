import csv
import json
import subprocess
import sys

import pytest

from conformance.check import Outcome

RUNNER = [sys.executable, "-m", "conformance"]


def parse_outcomes(result):
    assert result.returncode in (0, 1) and result.stdout, result.stderr
    return {name: Outcome(**fields) for name, fields in json.loads(result.stdout).items()}


@pytest.fixture(scope="session")
def run_suite(build_dir):
    """Runs the real command, and returns each case's outcome."""
    return lambda *arguments: parse_outcomes(
        subprocess.run([*RUNNER, "--json", *map(str, arguments)], capture_output=True, text=True)
    )


@pytest.fixture(scope="session")
def collect_suite(cc, tmp_path_factory):
    """The same under cc-collect. Returns the outcomes and the stats files."""

    def collect(*arguments):
        folder = tmp_path_factory.mktemp("stats")
        result = cc("cc-collect", "-o", folder / "suite", "--", *RUNNER, "--json", *arguments, status=None)
        return parse_outcomes(result), sorted(folder.glob("suite.pid*.csv"))

    return collect


@pytest.fixture(scope="session")
def full_outcomes(run_suite):
    return run_suite()


@pytest.fixture(scope="session")
def instrumented_run(collect_suite):
    """The outcomes of the whole suite in the instrumented build, and every (domain, name) it recorded."""
    outcomes, files = collect_suite()
    rows = [row for file in files for row in csv.DictReader(file.read_text().splitlines())]
    return outcomes, {(row["domain"], row["name"]) for row in rows}
