"""Instructions executed by one run, in a package, in the full build and under cc-collect.

Callgrind counts them, which takes minutes for a large model but does not depend on the machine's noise. The
model runs in cc-infer, because callgrind loses track of calls that ctypes makes.
"""

import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from .subject import Subject
from .worker import BenchError

CALLGRIND = ("valgrind", "--tool=callgrind", "--trace-children=yes", "--toggle-collect=whittle_session_run")


def measure(subject: Subject, toolchain: Path) -> dict[str, int]:
    if not shutil.which("valgrind"):
        raise BenchError("counting instructions needs valgrind")
    return {
        "package": _count(subject.model, toolchain, subject.package),
        "full": _count(subject.model, toolchain, toolchain / "lib/whittle/full"),
        "collecting": _count(subject.model, toolchain, toolchain / "lib/whittle/instrumented", collect=True),
    }


def _count(model: Path, toolchain: Path, package: Path, collect: bool = False) -> int:
    with tempfile.TemporaryDirectory() as scratch:
        command: list[str | Path] = (
            [toolchain / "bin/cc-collect", "-o", f"{scratch}/stats", "--"] if collect else []
        )
        command += [*CALLGRIND, f"--callgrind-out-file={scratch}/profile.%p", toolchain / "bin/cc-infer"]
        command += ["-m", model, "-i", model.with_suffix(".npz"), "-r", scratch]
        command += ["--package", package, "--threads", "1"]
        result = subprocess.run(command, capture_output=True, text=True)
        profiles = "".join(file.read_text() for file in Path(scratch).glob("profile.*"))
    total = sum(map(int, re.findall(r"^totals: (\d+)", profiles, re.MULTILINE)))
    if result.returncode or not total:
        raise BenchError(f"counting instructions failed:\n{result.stderr}")
    return total
