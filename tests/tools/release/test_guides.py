import os
import re
import shutil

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
