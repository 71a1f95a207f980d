import csv
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

from commands.support import report, run
from toolchain.support import HEADER, rows, write_stats


def test_show_profile_merge_diff_and_why(cc, example_model, new_model, package):
    cc("cc-collect", "-o", "stats/old", "-m", example_model)
    cc("cc-collect", "-o", "stats/new", "-m", new_model)
    recorded = {
        key: row
        for file in Path("stats").iterdir()
        for key, row in rows(file).items()
        if not key[0].startswith("cc.")
    }

    shown = report(cc("cc-stats", "show", "stats", "--json"))
    profile = report(cc("cc-stats", "show", "stats", "--profile", "--json"))["profile"]
    cc("cc-stats", "merge", "stats/*.csv", "-o", "all.csv")
    difference = report(cc("cc-stats", "diff", package, "all.csv", "--json"))

    assert {(gate["domain"], gate["name"]) for gate in shown["gates"]} == set(recorded)
    conv = sum(int(row["total"]) for (_, name), row in recorded.items() if name.startswith("Conv"))
    assert [row["total_ns"] for row in profile if row["name"] == "Conv"] == [conv]
    assert sum(row["share"] for row in profile) == pytest.approx(1)
    assert (difference["added_models"], difference["removed_gates"]) == (["new.onnx"], [])
    assert cc("cc-stats", "why", "Sin<f32>", "all.csv").stdout.endswith("/Sin<f32>: new.onnx\n")
    assert "Did you mean Conv" in cc("cc-stats", "why", "Cnov", package, status=2).stderr
    assert "would be lost" in cc("cc-stats", "merge", package, "-o", "all.csv", status=2).stderr


def test_ten_thousand_files_merge_in_the_memory_of_a_hundred(build_dir):
    text = HEADER + "".join(f"ops,Gate{number},1,1,1,1,1\n" for number in range(200))
    peaks = {}
    for count in (100, 10_000):
        Path(str(count)).mkdir()
        for pid in range(count):
            Path(f"{count}/run.pid-{pid}.csv").write_text(text)
        timed = run(
            "/usr/bin/time", "-f", "%M", build_dir / "bin/cc-stats", "merge", count, "-o", f"{count}.csv"
        )
        peaks[count] = int(timed.stderr)

    with open("10000.csv", newline="") as merged:
        assert {row["count"] for row in csv.DictReader(merged) if row["domain"] == "ops"} == {"10000"}
    assert peaks[10_000] < peaks[100] + 1024


def test_verify_says_whether_a_package_runs_a_model(cc, package, example_model, new_model):
    cc("cc-verify", package, "-m", example_model, "--loads")

    assert "Sin" in cc("cc-verify", package, "-m", new_model, "--loads", status=1).stdout


def test_verify_against_the_users_outputs(cc, package, example_model):
    inputs = example_model.with_suffix(".npz")
    session = onnxruntime.InferenceSession(example_model)
    outputs = session.run(None, dict(np.load(inputs)))
    np.savez("named.npz", **{session.get_outputs()[0].name: outputs[0]})
    np.savez("unnamed.npz", *outputs)
    np.savez("wrong.npz", outputs[0] + 0.1)
    np.savez("other.npz", nothing=outputs[0])
    verify = ("cc-verify", package, "-m", example_model, "-i", inputs, "--expected")

    cc(*verify, "named.npz")
    cc(*verify, "unnamed.npz")
    assert "differs" in cc(*verify, "wrong.npz", status=1).stdout
    assert "the model's outputs are" in cc(*verify, "other.npz", status=2).stderr


def test_merges_that_run_at_once_lose_no_update(cc):
    write_stats("all.csv", *(("ops", f"old{number}") for number in range(5000)))
    files = [write_stats(f"{number}.csv", ("ops", f"new{number}")) for number in range(12)]

    with ThreadPoolExecutor(len(files)) as pool:
        list(pool.map(lambda file: cc("cc-stats", "merge", "all.csv", file, "-o", "all.csv"), files))

    assert {("ops", f"new{number}") for number in range(12)} <= set(rows("all.csv"))


def test_old_stats_keep_their_names_and_pass_on_no_folder(cc):
    models = [("cc.model", f"{digit * 64} /home/secret{digit}/model.onnx") for digit in "12"]
    write_stats("old.csv", ("ops", "'=a"), ("ops", "=a"), *models)

    cc("cc-stats", "merge", "old.csv", "-o", "new.csv")

    assert "secret" not in Path("new.csv").read_text()
    for file in ("old.csv", "new.csv"):
        shown = report(cc("cc-stats", "show", file, "--json"))
        assert [gate["name"] for gate in shown["gates"]] == ["'=a", "=a"]
        assert [model["name"] for model in shown["models"]] == ["model.onnx#11111111", "model.onnx#22222222"]
