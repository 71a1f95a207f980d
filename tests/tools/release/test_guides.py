import os
import re
import shutil
from pathlib import Path

import pytest

from commands.support import run

GUIDES = [
    ("ci", "the check failed"),
    ("migrating", "Verified"),
    pytest.param("release", "it needs a new package", marks=pytest.mark.slow),
]


@pytest.mark.parametrize(("name", "promised"), GUIDES)
def test_its_commands_work_as_written(repo, build_dir, example_model, new_model, name, promised):
    shutil.copy(example_model, "model.onnx")
    shutil.copy(new_model, "new.onnx")
    script = "".join(re.findall(r"(?s)```sh\n(.*?)```", (repo / f"docs/guides/{name}.md").read_text()))

    assert (
        promised
        in run(
            "bash", "-euc", script, env=os.environ | {"PATH": f"{build_dir}/bin:{os.environ['PATH']}"}
        ).stdout
    )


def test_the_readmes_example_prints_what_it_shows(repo, build_dir):
    Path("examples").symlink_to(repo / "examples")
    Path("build").symlink_to(build_dir)
    command, *shown = re.search(r"(?s)```console\n\$ (.*?)\n```", (repo / "README.md").read_text())[
        1
    ].splitlines()

    printed = run("bash", "-euc", command).stdout

    # The figures depend on the compiler, and the checks on the CPU.
    for line in shown:
        assert re.search(re.sub(r"(\\ |\\\.|\\-|[\d,])+", ".*", re.escape(line)), printed), line
