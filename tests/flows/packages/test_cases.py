"""The small models in tests/cases, which runtimes get wrong."""

from commands.support import report


def passing(cc, package, cases_dir):
    checks = report(cc("cc-verify", package, "--cases", cases_dir, "--json"))["checks"]
    return {check["name"] for check in checks if check["ok"]}


def test_they_pass_in_the_full_build_and_in_a_package(cc, cases_dir, full_package, tmp_path):
    cases = [path for path in cases_dir.iterdir() if path.is_dir()]
    cc("cc-collect", "-o", tmp_path / "stats/run", *(f"-m={case}/model.onnx" for case in cases))
    cc("cc-build", tmp_path / "stats", "-o", tmp_path / "package")

    assert len(cases) >= 41
    for package in (full_package, tmp_path / "package"):
        assert passing(cc, package, cases_dir) == {case.name for case in cases}


def test_external_weights_of_a_model_given_by_bare_name(cc, cases_dir, tmp_path):
    cc("cc-infer", "-m", "model.onnx", "-r", tmp_path, cwd=cases_dir / "external_weights")

    assert (tmp_path / "model.onnx.npz").exists()
