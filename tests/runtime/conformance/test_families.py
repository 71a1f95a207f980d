"""Real packages for single operator families: their own cases pass, and any other passes or is refused."""

import hashlib
import os
import random
import re
from collections import defaultdict

import pytest

from conformance.cases import find_cases
from conformance.check import NOT_IN_PACKAGE, PASSED

SEED = int(os.environ.get("WHITTLE_FAMILY_SEED", "0"))
SAMPLE = 2


@pytest.fixture(scope="module")
def families(instrumented_run):
    """(gate domain, its cases) in seeded order."""
    outcomes, rows = instrumented_run
    domains_of = defaultdict(set)
    for digest, domain, _ in (name.split(" ", 2) for domain, name in rows if domain == "cc.need"):
        if domain.startswith("ops_"):
            domains_of[digest].add(domain)
    needs = {
        case.name: domains_of[hashlib.sha256(case.model.read_bytes()).hexdigest()]
        for case in find_cases()
        if outcomes[case.name].status == PASSED
    }
    cases_of = {}
    for domain in sorted(set().union(*needs.values())):
        users = [name for name, domains in needs.items() if domain in domains]
        # Some families, such as control flow, have no case that uses nothing else.
        cases_of[domain] = [name for name in users if len(needs[name]) == 1] or users
    assert len(cases_of) > SAMPLE
    return random.Random(SEED).sample(list(cases_of.items()), len(cases_of))


@pytest.fixture
def check_family(cc, collect_suite, run_suite, full_outcomes, tmp_path):
    def check(domain, names):
        _, stats = collect_suite(*(f"^{re.escape(name)}$" for name in names))
        cc("cc-build", *stats, "-o", tmp_path / domain)
        outcomes = run_suite("--package", tmp_path / domain)

        assert {name: outcomes[name] for name in names if outcomes[name].status != PASSED} == {}, domain
        wrong = {
            name: outcome
            for name, outcome in outcomes.items()
            if outcome.status not in (PASSED, NOT_IN_PACKAGE, full_outcomes[name].status)
        }
        assert wrong == {}, domain
        assert any(outcome.status == NOT_IN_PACKAGE for outcome in outcomes.values()), domain

    return check


@pytest.mark.parametrize("index", range(SAMPLE))
def test_a_sampled_family(families, check_family, index):
    check_family(*families[index])


@pytest.mark.slow
def test_the_other_families(families, check_family):
    for domain, names in families[SAMPLE:]:
        check_family(domain, names)
