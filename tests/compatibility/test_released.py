"""What has been released keeps working. Add to the lists and samples here, and never edit what is in them."""

import json
import re
import shutil
from pathlib import Path

import pytest

import whittle
from commands.support import report, run

HERE = Path(__file__).parent
SAMPLES = HERE / "samples"


@pytest.fixture(autouse=True)
def with_samples(tmp_path, monkeypatch, example_model):
    shutil.copytree(SAMPLES, tmp_path, dirs_exist_ok=True)
    shutil.copy(example_model, tmp_path)
    monkeypatch.chdir(tmp_path)


def test_the_exported_symbols(full_package, package_for, example_model):
    for package in (full_package, package_for(example_model)):
        exported = run(
            "nm", "--dynamic", "--defined-only", "--just-symbols", package / "lib/libwhittle.so"
        ).stdout
        assert exported == (HERE / "symbols.txt").read_text()


@pytest.mark.parametrize(
    "line", (HERE / "flags.txt").read_text().splitlines(), ids=lambda line: line.split()[0]
)
def test_the_flags(cc, line):
    command, *flags = line.split()

    assert set(
        re.findall(r"(?:^ +|, ?)(--?[A-Za-z][\w-]*)", cc(command, "--help").stdout, re.MULTILINE)
    ) == set(flags)


def test_no_gate_is_renamed(instrumented_package):
    records = (instrumented_package / "lib/libwhittle.so").read_bytes().split(b"\x7fcc-gate\0")[1:]
    released = {
        (domain, name)
        for line in (HERE / "gates.txt").read_text().splitlines()
        for domain, *names in [line.split()]
        for name in names
    }

    assert released <= {tuple(part.decode() for part in record.split(b"\0")[:2]) for record in records}


@pytest.mark.parametrize("file", ["stats-1.csv", "manifest-1.json"])
def test_stored_stats_build_a_package_that_runs_the_model(cc, file):
    cc("cc-build", file, "-o", "pkg")

    cc("cc-verify", "pkg", "-m", "shapes.onnx")
    assert "shapes.onnx" in cc("cc-stats", "why", "Conv<f32>", "pkg").stdout


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(file.stem, marks=[] if file.stem == "minilm_int8" else [pytest.mark.slow])
        for file in sorted(SAMPLES.glob("models-1/*.csv"))
    ],
)
def test_stored_stats_of_real_models_build_packages_that_run_them(cc, model, name):
    path = model(name)
    cc("cc-build", f"models-1/{name}.csv", "-o", "pkg")

    cc("cc-verify", "pkg", "-m", path, "-i", path.with_suffix(".npz"))
    whittle.InferenceSession(path, package="pkg", options={"optimize": 0})


@pytest.mark.slow
def test_a_stored_manifest_of_the_ten_models_builds_a_package_that_runs_them(cc, model):
    cc("cc-build", "ten-models-1.json", "-o", "pkg")

    for file in sorted(SAMPLES.glob("models-1/*.csv")):
        cc("cc-verify", "pkg", "-m", model(file.stem), "-i", model(file.stem).with_suffix(".npz"))


def test_a_stored_config_and_baseline(cc):
    (package,) = report(cc("cc-build", "--config", "whittle-1.json", "--json"))["packages"]

    assert (
        package["size"]["change"]["sections"]["baseline"]
        == json.loads(Path("baseline-1.json").read_text())["bytes"]["sections"]
    )
    assert package["verify"]["rates"]["passed"] == 1


def test_a_stored_suite_is_added_to(cc):
    (case,) = Path("suite-1").glob("*/*/*")
    shutil.copy(case / "model.onnx", "again.onnx")

    result = report(cc("cc-subgraphs", "-m", "again.onnx", "-o", "suite-1", "--json"))

    assert (result["models"][0]["cases"], result["models"][0]["added"]) == (1, 0)


def test_a_stored_map_of_gates(cc):
    cuts = report(cc("cc-stats", "cuts", "copy-1", "copy-1/run.csv", "--policy", "aggressive", "--json"))

    assert [cut["name"] for cut in cuts["largest"]] == ["main.c:rare"]


@pytest.mark.parametrize(
    ("pattern", "command"),
    [
        ("stats-1.csv", "cc-stats show stats-1.csv"),
        ("manifest-1.json", "cc-stats show manifest-1.json"),
        ("baseline-1.json", "cc-size /bin/ls --baseline baseline-1.json"),
        ("whittle-1.json", "cc-build --config whittle-1.json"),
        ("suite-1/*/*/*/meta.json", "cc-subgraphs -m shapes.onnx -o suite-1"),
        ("copy-1/whittle-gates.json", "cc-stats cuts copy-1 copy-1/run.csv"),
    ],
)
def test_a_newer_format_is_refused(cc, pattern, command):
    (file,) = Path().glob(pattern)
    file.write_text(re.sub(r'(format"?[:,] ?)1', r"\g<1>2", file.read_text()))

    assert "format 2" in cc(*command.split(), status=2).stderr
