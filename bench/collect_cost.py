#!/usr/bin/env python3
"""Time a command in an instrumented package against an untouched one, in alternating runs."""

import argparse
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path


def seconds(package: Path, command: list[str], prefix: Path) -> float:
    environment = os.environ | {"CC_COLLECT_PREFIX": str(prefix)}
    start = time.perf_counter()
    subprocess.run(
        [package / "bin" / command[0], *command[1:]], env=environment, stdout=subprocess.DEVNULL, check=True
    )
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("untouched", type=Path)
    parser.add_argument("instrumented", type=Path)
    parser.add_argument(
        "command", nargs=argparse.REMAINDER, help="a program in the packages' bin, and its arguments"
    )
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        prefix = Path(folder, "run")
        pairs = [
            [
                seconds(package, arguments.command, prefix)
                for package in (arguments.untouched, arguments.instrumented)
            ]
            for _ in range(61)
        ]
    ratio = statistics.median(collecting / plain for plain, collecting in pairs)
    base = statistics.median(plain for plain, _ in pairs)
    print(f"collecting takes {ratio:.2f} times as long as {base:.3f} s")


if __name__ == "__main__":
    main()
