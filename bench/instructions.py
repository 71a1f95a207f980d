"""Instructions executed by one run, in a package, in the full build and under cc-collect.

Callgrind counts them, which takes minutes for a large model but does not depend on the machine's noise.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from .subject import Subject
from .worker import BenchError

ONE_RUN = """
import sys, numpy, whittle
model, inputs = sys.argv[1:]
whittle.InferenceSession(model, threads=1).run(None, dict(numpy.load(inputs)))
"""


def measure(subject: Subject, toolchain: Path) -> dict[str, int]:
    if not shutil.which("valgrind"):
        raise BenchError("counting instructions needs valgrind")
    with tempfile.TemporaryDirectory() as scratch:
        profile = Path(scratch, "profile")
        counted: list[str | Path] = ["valgrind", "--tool=callgrind", "--toggle-collect=whittle_session_run"]
        counted += [f"--callgrind-out-file={profile}", sys.executable, "-c", ONE_RUN]
        counted += [subject.model, subject.model.with_suffix(".npz")]

        def count(package: Path, *launcher: str | Path) -> int:
            env = {**os.environ, "WHITTLE_PACKAGE": str(package)}
            result = subprocess.run([*launcher, *counted], env=env, capture_output=True, text=True)
            if result.returncode:
                raise BenchError(f"counting instructions failed:\n{result.stderr}")
            (total,) = re.findall(r"^totals: (\d+)", profile.read_text(), re.MULTILINE)
            return int(total)

        collect = (toolchain / "bin/cc-collect", "-o", f"{scratch}/stats", "--")
        return {
            "package": count(subject.package),
            "full": count(toolchain / "lib/whittle/full"),
            "collecting": count(toolchain / "lib/whittle/instrumented", *collect),
        }
