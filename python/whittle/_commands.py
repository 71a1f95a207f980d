"""The entry point of the cc-* commands in a wheel."""

import os
import signal
import sys
from pathlib import Path

from ._locate import prefix


def main() -> None:
    program = prefix() / "bin" / Path(sys.argv[0]).name
    # Python ignores these, and a program that it executes would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execv(program, [str(program), *sys.argv[1:]])
    except OSError as error:
        print(f"{program.name}: cannot run {program}: {error.strerror}", file=sys.stderr)
        sys.exit(2)
