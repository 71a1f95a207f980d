"""Whittle against onnxruntime. The same failures come from scripts/differential, with the same names."""

import os

import pytest

from differential import campaign
from differential.accepted import ACCEPTED
from differential.cases import operator_cases, suite_cases
from differential.judge import AGREED, AS_EXPECTED, EXCEPTED, FAULTS

SEED = int(os.environ.get("WHITTLE_DIFFERENTIAL_SEED", "0"))
slow = pytest.mark.slow


def check(subjects, folder, jobs, least_compared):
    report = campaign.run(subjects, jobs, folder, most_shrunk=5)
    assert not report.count(*FAULTS), f"\n{report}"
    # An oracle that refused everything would find no fault either.
    assert report.count(AGREED, EXCEPTED, AS_EXPECTED) >= least_compared * len(subjects), f"\n{report}"
    assert report.count(AGREED) >= len(subjects) / 2, f"\n{report}"


@pytest.mark.parametrize(("count", "jobs"), [(6000, 1), pytest.param(100_000, os.cpu_count(), marks=slow)])
def test_random_graphs(count, jobs, tmp_path):
    check(campaign.random_graphs(SEED, count), tmp_path, jobs, least_compared=0.97)


@pytest.mark.parametrize("count", [500, pytest.param(None, marks=slow, id="all")])
def test_rewritten_suite(count, tmp_path):
    check(suite_cases(SEED, count), tmp_path, 1, least_compared=0.97)


@pytest.mark.parametrize(
    ("tests", "jobs"), [(60, 1), pytest.param(None, os.cpu_count(), marks=slow, id="all")]
)
def test_rewritten_operator_cases(tests, jobs, tmp_path):
    cases = operator_cases(SEED, tests)
    assert len(cases) > (tests or 5000)
    check(cases, tmp_path, jobs, least_compared=0.9)


def test_the_docs_have_a_row_for_each_exception(repo):
    page = (repo / "docs/onnxruntime.md").read_text()
    rows = page.partition("differential test accepts\n")[2].partition("|---|---|---|\n")[2].splitlines()
    assert rows == [f"| `{row.name}` | {', '.join(row.operators)} | {row.reason} |" for row in ACCEPTED]
