"""Plays the steps of action.yml for a pull request, against a stand-in for GitHub's API on loopback."""

import http.server
import json
import os
import re
import threading
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import pytest

from commands.support import run
from size.support import commit, git

BUILD = "mkdir -p dist && gcc -g -O1 $PWD/app.c -o dist/app && cp *.onnx dist"
SOURCE = (
    "#include <stdio.h>\nconst char table[%d] = {1};\nint main(int n) { return puts(__FILE__) + table[n]; }\n"
)


class Api(http.server.BaseHTTPRequestHandler):
    def answer(self, status, body):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def do_GET(self):
        address = urlsplit(self.path)
        if address.path != "/repos/o/r/issues/7/comments":
            return self.answer(403, {})
        page, size = (int(parse_qs(address.query)[key][0]) for key in ("page", "per_page"))
        return self.answer(200, self.server.comments[(page - 1) * size : page * size])

    def do_POST(self):
        if self.headers["Authorization"] != "Bearer may-write":
            return self.answer(403, {})
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        comments = self.server.comments
        if self.command == "POST":
            assert self.path == "/repos/o/r/issues/7/comments"
            comments.append({"id": len(comments), "user": {"type": "Bot"}} | body)
        else:
            comments[int(self.path.removeprefix("/repos/o/r/issues/comments/"))] |= body
        return self.answer(200, {})

    def do_PATCH(self):
        self.do_POST()


@pytest.fixture
def github():
    with http.server.HTTPServer(("127.0.0.1", 0), Api) as server:
        server.comments = []
        threading.Thread(target=server.serve_forever).start()
        yield server
        server.shutdown()


@pytest.fixture
def action(repo, build_dir, github, tmp_path):
    """action(status, **inputs) checks out the head of `origin` alone, as a workflow does."""
    text = (repo / "action.yml").read_text()
    git("init", "origin")
    Path("origin/app.c").write_text(SOURCE % 100)
    Path("origin/a.onnx").write_bytes(bytes(1000))

    def start(status, base_commit, **inputs):
        run("rm", "-rf", "checkout", "outputs")
        git("clone", "--depth=1", (tmp_path / "origin").as_uri(), "checkout")
        Path("event.json").write_text(
            json.dumps({"pull_request": {"number": 7, "base": {"sha": base_commit}}})
        )
        known = os.environ | {
            "PATH": f"{build_dir}/bin:{os.environ['PATH']}",
            "GITHUB_ACTION_PATH": str(repo),
            "GITHUB_API_URL": f"http://127.0.0.1:{github.server_port}",
            "GITHUB_REPOSITORY": "o/r",
            "GITHUB_EVENT_PATH": str(tmp_path / "event.json"),
            "GITHUB_OUTPUT": str(tmp_path / "outputs"),
            "RUNNER_TEMP": str(tmp_path),
            "no_proxy": "127.0.0.1",
        }
        values = {
            f"inputs.{name.replace('_', '-')}": value
            for name, value in ({"token": "may-write"} | inputs).items()
        }
        outputs = {"log": ""}
        for step, expected in zip(
            text.partition("  steps:")[2].split("\n    - ")[-2:], (status, 0), strict=True
        ):
            variables = {
                name: values.get(key, "") for name, key in re.findall(r"(\w+): \$\{\{ (\S+) }}", step)
            }
            script = re.search("run: '?(.*?)'?\n", step)[1]
            result = run("bash", "-c", script, cwd="checkout", env=known | variables, status=expected)
            outputs |= dict(line.split("=", 1) for line in Path("outputs").read_text().splitlines())
            outputs["log"] += result.stdout
            values["steps.check.outputs.summary"] = outputs["summary"]
        assert git("worktree", "list", cwd="checkout").count("\n") == 0
        return outputs

    return start


def test_a_pull_request_is_compared_with_its_base_and_has_one_comment(action, github):
    inputs = {"package": "dist/app\ndist/*.onnx", "build": BUILD, "base": "true", "max_growth": "1KB"}
    github.comments += [{"id": number, "body": "Thanks", "user": {"type": "User"}} for number in range(130)]
    base = commit("Start", cwd="origin")
    Path("origin/app.c").write_text(SOURCE % 5092)
    Path("origin/a.onnx").rename("origin/b.onnx").write_bytes(bytes(3000))
    commit("Grow", cwd="origin")

    failed = action(1, base, **inputs)

    first = github.comments[-1]["body"]
    assert (failed["verdict"], failed["growth"]) == ("fail", "6992")
    assert int(failed["bytes"]) == 3000 + Path("checkout/dist/app").stat().st_size
    assert "+4,992 bytes in table" in first and "+3,000 bytes in b.onnx" in first
    assert Path("checkout", failed["reports"], "size.html").exists()

    # Someone's copy of the comment, marker and all, is not ours to change.
    github.comments[0]["body"] = first
    git("revert", "--no-edit", "HEAD", cwd="origin")
    passed = action(0, base, **inputs)

    assert (passed["verdict"], passed["growth"]) == ("pass", "0")
    assert len(github.comments) == 131 and github.comments[0]["body"] == first
    assert "## Passed" in github.comments[-1]["body"]
    assert "::warning::" in action(1, base, **inputs, budget="1", token="read-only")["log"]


def test_a_base_that_does_not_build_is_inconclusive(action):
    Path("origin/app.c").write_text("broken")
    base = commit("Break", cwd="origin")
    Path("origin/app.c").write_text(SOURCE % 100)
    commit("Mend", cwd="origin")

    assert action(3, base, package="dist", build=BUILD, base="true")["verdict"] == "inconclusive"


def test_the_packages_of_a_config_are_compared_with_the_base(action, example_model):
    package = {"models": [str(example_model)], "files": ["a.onnx"]}
    Path("origin/whittle.json").write_text(json.dumps({"packages": {"app": package | {"budget": "1KB"}}}))
    base = commit("Start", cwd="origin")
    Path("origin/whittle.json").write_text(json.dumps({"packages": {"app": package}}))
    Path("origin/a.onnx").write_bytes(bytes(1500))
    commit("Grow", cwd="origin")

    outputs = action(1, base, base="true", max_growth="499")

    assert outputs["growth"] == "500" and "+500 bytes in a.onnx" in Path(outputs["summary"]).read_text()


def test_a_restored_toolchain_is_used_and_not_built_again(repo, build_dir, tmp_path):
    script = repo / "scripts/action-toolchain"
    places = {"WHITTLE_CACHE": "cache", "WHITTLE_BUILD_DIR": "unbuilt", "GITHUB_OUTPUT": "outputs"}
    env = os.environ | {name: str(tmp_path / place) for name, place in places.items()}

    def outputs(**changed):
        Path("outputs").write_text("")
        run(script, "name", env=env | changed)
        return dict(line.split("=", 1) for line in Path("outputs").read_text().splitlines())

    assert outputs(PATH=f"{build_dir}/bin:{env['PATH']}") == {}
    assert outputs(CXX="g++")["key"] != outputs(CXX="clang++-19")["key"]
    folder = outputs()["folder"]
    run("cmake", "--install", build_dir, "--prefix", folder)
    run(script, "install", env=env)

    assert not Path("unbuilt").exists()
    inputs = {"TOOLCHAIN": folder, "INPUT_PACKAGE": "outputs", "INPUT_BUDGET": "1MB"}
    run(repo / "scripts/check-packages", env=env | inputs)
    assert "verdict=pass" in Path("outputs").read_text()
