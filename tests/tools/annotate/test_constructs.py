import re
import signal

import pytest

from annotate.constructs import CONSTRUCTS, write_project
from commands.support import report, run

COMPILERS = {"gcc": {"CC": "gcc", "CXX": "g++"}, "clang": {"CC": "clang-19", "CXX": "clang++-19"}}


@pytest.fixture(scope="module")
def annotated(cc, tmp_path_factory):
    folder = tmp_path_factory.mktemp("constructs")
    return folder, report(
        cc("cc-annotate", write_project(folder / "source"), "-o", folder / "copy", "--json")
    )


@pytest.fixture(scope="module", params=COMPILERS)
def builds(request, cc, annotated):
    """A folder with a package for each mode and policy, and one of the sources as they were."""
    root, _ = annotated
    folder = root / request.param
    env = COMPILERS[request.param] | {"WHITTLE_CACHE": root / "cache"}
    cc("cc-build", "--source", root / "source", "--mode", "off", "-o", folder / "untouched", env=env)
    for mode in ("off", "collect"):
        cc("cc-build", "--source", root / "copy", "--mode", mode, "-o", folder / mode, env=env)
    cc(
        "cc-collect",
        "-o",
        folder / "stats/run",
        "--package",
        folder / "collect",
        "--",
        "sh",
        "-ec",
        ";".join(CONSTRUCTS),
    )
    for policy in ("careful", "aggressive"):
        cc(
            "cc-build",
            "--source",
            root / "copy",
            folder / "stats",
            "--policy",
            policy,
            "-o",
            folder / policy,
            env=env,
        )
    return folder


@pytest.mark.parametrize("name", CONSTRUCTS)
def test_it_behaves_the_same_or_stops_at_its_gate(builds, name):
    construct = CONSTRUCTS[name]
    for arguments in ([], ["other"]):
        expected = run(builds / "untouched/bin" / name, *arguments).stdout
        for build in ("off", "collect", "careful", "aggressive"):
            result = run(builds / build / "bin" / name, *arguments, status=None)
            if not (arguments and build == "aggressive" and (construct.stops_at or construct.only_careful)):
                assert (result.returncode, result.stdout) == (0, expected), (build, result.stderr)
                continue
            assert result.returncode == -signal.SIGABRT
            assert re.match(
                rf"(\S+):\d+: gate '\1:{re.escape(construct.stops_at or 'mend()')}' was left out",
                result.stderr,
            )


@pytest.mark.parametrize("name", [name for name, construct in CONSTRUCTS.items() if construct.skipped])
def test_what_is_skipped_is_reported_with_the_reason(annotated, name):
    construct = CONSTRUCTS[name]
    files = {f"{name}.{construct.suffix}", *construct.files}

    assert any(
        skip["file"] in files and construct.skipped in skip["reason"] for skip in annotated[1]["skipped"]
    )
    assert not any("cannot parse" in skip["reason"] for skip in annotated[1]["skipped"])
