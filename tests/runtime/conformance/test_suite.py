"""ONNX's backend suite, and our own cases, in the full and the instrumented build."""

import pytest

from conformance import expectations, operator_table
from conformance.check import PASSED


def statuses(outcomes):
    return {name: outcome.status for name, outcome in outcomes.items()}


def assert_no_surprises(outcomes):
    surprises = expectations.surprises(outcomes, expectations.read(expectations.SUITE_FAILURES))
    assert not surprises, "\n".join(surprises)


def test_failures_are_exactly_the_listed_ones(full_outcomes):
    assert len(full_outcomes) == 1905
    assert expectations.read(expectations.SUITE_FAILURES).keys() <= full_outcomes.keys()
    assert_no_surprises(full_outcomes)


def test_the_operator_table_is_current():
    assert operator_table.PAGE.read_text() == operator_table.render(), "run scripts/conformance --update"


@pytest.mark.parametrize("option", ["optimize=0", "isa=baseline", "threads=3"])
def test_options_do_not_change_what_passes(run_suite, option):
    assert_no_surprises(run_suite("--option", option))


def test_no_case_evaluates_a_gate_while_it_runs(instrumented_run, full_outcomes):
    outcomes, rows = instrumented_run
    assert statuses(outcomes) == statuses(full_outcomes)
    assert "Conv<f32>" in {name for _, name in rows}
    assert sorted(name for domain, name in rows if domain == "cc.late") == []


def test_files_that_runtimes_get_wrong(run_suite, cases_dir):
    folders = [folder.name for folder in cases_dir.iterdir() if folder.is_dir()]
    outcomes = run_suite("--cases", cases_dir)
    assert statuses(outcomes) == {f"cases/{folder}": PASSED for folder in folders}, outcomes
