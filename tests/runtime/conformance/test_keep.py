"""cc-build --keep: a kept operator passes its cases of the suite."""

import hashlib
import json
from collections import defaultdict
from fnmatch import fnmatchcase

import pytest

from conformance.cases import find_cases
from conformance.check import PASSED


@pytest.fixture(scope="module")
def passing(full_outcomes):
    """Each case that passes in the full build, with its operators."""
    return [
        (case, case.operators() - {"Constant"})
        for case in find_cases()
        if full_outcomes[case.name].status == PASSED
    ]


@pytest.mark.parametrize(
    "pattern",
    [
        "Conv*",
        "Mean",
        pytest.param("Dropout", marks=pytest.mark.slow),
        pytest.param("[A-L]*", marks=pytest.mark.slow),
    ],
)
def test_kept_operators_pass_their_cases(cc, run_suite, passing, tmp_path, pattern):
    names = [
        case.name
        for case, operators in passing
        if operators and all(fnmatchcase(op, pattern) for op in operators)
    ]
    cc("cc-build", "--keep", pattern, "-o", tmp_path / "pkg")

    outcomes = run_suite("--package", tmp_path / "pkg", *(f"^{name}$" for name in names))

    assert names and {name: outcomes[name].status for name in names} == dict.fromkeys(names, PASSED)


def test_the_list_of_needs_covers_what_every_case_records(instrumented_package, passing, instrumented_run):
    exported = json.loads((instrumented_package / "share/whittle/needs.json").read_text())
    needs = {gate.rpartition("/")[2]: names for gate, names in exported.items()}
    recorded, fused_swish = defaultdict(set), set()
    for digest, domain, gate in (
        name.split(" ", 2) for domain, name in instrumented_run[1] if domain == "cc.need"
    ):
        is_optional = domain == "passes" or gate.startswith("Fused") or gate == "overridable_initializers"
        recorded[digest] |= set() if is_optional else {gate}
        if gate == "fuse_swish":
            fused_swish.add(digest)
    for digest in fused_swish:  # the pass brought this operator, and is skipped without it
        recorded[digest] -= {"Swish", "Swish<f32>"}
    missing = {}

    for case, operators in passing:
        kept = operators | {"*"}
        for _ in range(3):
            kept |= {name for cause in kept for name in needs.get(cause, ())}
        gates = recorded[hashlib.sha256(case.model.read_bytes()).hexdigest()]
        if lacking := {
            gate for gate in gates - kept - {"Cast"} if gate.split("<")[0].split(".")[0] not in kept
        }:
            missing[case.name] = lacking

    assert missing == {} and len(recorded) > 1000


def test_a_pattern_that_matches_nothing_suggests_near_names(cc, tmp_path):
    assert (
        "Did you mean Softmax" in cc("cc-build", "--keep", "Sofmax*", "-o", tmp_path / "pkg", status=2).stderr
    )


def test_an_operators_full_name_keeps_only_that_of_its_domain(cc, tmp_path):
    cc("cc-build", "--keep", "com.microsoft.Gelu", "-o", tmp_path / "pkg")

    gates = json.loads((tmp_path / "pkg/share/whittle/manifest.json").read_text())["gates"]

    assert [domain for domain, names in gates.items() if "Gelu" in names] == ["ops_microsoft_activations"]
