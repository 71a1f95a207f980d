"""Projects on which a command could succeed although the package is wrong, or something was lost.

Each `try.sh` does what a user would, and exits with 0 only if the right thing happens.
"""

import os
import subprocess
from pathlib import Path

import pytest

SCRIPTS = sorted(Path(__file__).parent.glob("projects/*/try.sh"))
NEED_AVX2 = {"fused_multiply_add", "fallback_behind_wrapper"}


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda script: script.parent.name)
def test_the_right_thing_happens(script, build_dir):
    if script.parent.name == "drops_privileges" and os.geteuid() != 0:
        pytest.skip("only root can give up its privileges")
    if script.parent.name in NEED_AVX2 and "avx2" not in Path("/proc/cpuinfo").read_text():
        pytest.skip("this CPU lacks AVX2")

    result = subprocess.run(
        ["sh", script],
        env=os.environ | {"PATH": f"{build_dir / 'bin'}:{os.environ['PATH']}"},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    )

    assert result.returncode == 0, result.stdout
