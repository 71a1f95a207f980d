"""The entry point of the cc-* commands in a wheel."""

import os
import shutil
import signal
import sys
from pathlib import Path

from ._locate import prefix


def _callers_environment() -> dict[bytes, bytes]:
    """Python sets LC_CTYPE in its environment as it starts. The kernel keeps what it was given."""
    entries = Path("/proc/self/environ").read_bytes().split(b"\0")
    return {name: value for name, _, value in (entry.partition(b"=") for entry in entries) if name}


def main() -> None:
    program = prefix() / "bin" / Path(sys.argv[0]).name
    # Python ignores these, and a program that it executes would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    environment = _callers_environment()
    if not shutil.which("ninja"):
        # pip has put one beside the commands, in a folder that need not be on PATH.
        environment[b"PATH"] = os.fsencode(
            os.pathsep.join([*os.get_exec_path(), str(Path(sys.argv[0]).resolve().parent)])
        )
    try:
        os.execve(program, [str(program), *sys.argv[1:]], environment)
    except OSError as error:
        print(f"{program.name}: cannot run {program}: {error.strerror}", file=sys.stderr)
        sys.exit(2)
