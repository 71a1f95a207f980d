import json
import re
import shutil
from pathlib import Path

import pytest

from commands.support import report, run


def section_bytes(file):
    """Code and data, by binutils."""
    text, data = run("size", "--totals", file).stdout.splitlines()[-1].split()[:2]
    return int(text) + int(data)


def test_sizes_are_those_of_the_files_and_of_binutils(cc, package, full_package):
    libraries = report(cc("cc-size", package, "--json"))["libraries"]
    table = cc("cc-size", package).stdout

    assert [library["path"] for library in libraries] == ["lib/libwhittle.a", "lib/libwhittle.so"]
    for library in libraries:
        for name, measure in (("file", lambda file: file.stat().st_size), ("sections", section_bytes)):
            full, minimized = (measure(root / library["path"]) for root in (full_package, package))
            percent = 100 * (minimized - full) / full
            assert minimized < full
            assert library[name] == {
                "full": full,
                "minimized": minimized,
                "difference": minimized - full,
                "percent": pytest.approx(percent, abs=0.005),
            }
            assert re.search(rf"{name} +{full:,} +{minimized:,} +{minimized - full:,} +{percent:.1f}%", table)


def test_a_larger_library_fails(cc, package, package_copy):
    with open(package_copy / "lib/libwhittle.so", "ab") as library:
        library.write(b"\0")

    result = cc("cc-size", package_copy, "--reference", package, "--json", status=1)

    assert "lib/libwhittle.so is larger" in result.stderr
    assert [library["ok"] for library in report(result)["libraries"]] == [True, False]


def test_it_warns_only_if_nothing_shrank(cc, package, full_package):
    assert "warning: nothing shrank" in cc("cc-size", full_package).stderr
    assert cc("cc-size", package).stderr == ""


def test_a_library_that_is_cut_short_does_not_pass_as_small(cc, package_copy):
    library = package_copy / "lib/libwhittle.so"
    library.write_bytes(library.read_bytes()[:10_000])

    assert "cut short" in cc("cc-size", package_copy, status=2).stderr


def test_another_architecture_is_not_compared(cc):
    Path("arm/lib").mkdir(parents=True)
    run("aarch64-linux-gnu-gcc", "-shared", "-xc", "-", "-o", "arm/lib/libwhittle.so", input="int x;")

    assert "another architecture" in cc("cc-size", "arm", status=2).stderr


def test_a_package_of_unknown_sources_needs_a_reference(cc, package_copy, full_package):
    file = package_copy / "share/whittle/manifest.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | {"sources": "0123"}))

    assert "--reference" in cc("cc-size", package_copy, env={"WHITTLE_CACHE": "cache"}, status=2).stderr
    assert "differ in sources" in cc("cc-size", package_copy, "--reference", full_package).stderr


def test_a_matching_full_build_is_made_from_the_sources_each_time(cc, repo):
    cache = {"WHITTLE_CACHE": "cache"}
    source = shutil.copytree(repo / "examples/digest", Path("source"))
    cc(
        "cc-build",
        "--source",
        source,
        "--mode",
        "collect",
        "-o",
        "built",
        env=cache | {"CC": "clang-19", "CXX": "clang++-19"},
    )

    first = cc("cc-size", "built", "--json", env=cache, status=None)
    shutil.rmtree(source)
    second = cc("cc-size", "built", "--json", env=cache, status=None)

    manifest = json.loads(Path(report(first)["reference"], "share/whittle/manifest.json").read_text())
    assert (manifest["mode"], manifest["compiler"]["id"]) == ("off", "Clang")
    assert "building a full" in first.stderr
    assert second.returncode == 2
    assert "are not on this machine" in report(second)["error"]
