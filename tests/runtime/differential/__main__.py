"""Compare Whittle with onnxruntime on random graphs, and on test cases that are rewritten in many ways.

Each failure is shrunk, and saved in ONNX's backend layout for `scripts/conformance --cases FOLDER`.
Exit status: 0 if there is no fault, 1 if there is one, 2 for bad usage.

example: scripts/differential graphs --seed 7 --count 100000 --jobs 4
"""

import argparse
import os
import re
import sys
from pathlib import Path

import whittle

from . import campaign
from .cases import REPO, operator_cases, suite_cases
from .judge import FAULTS

PARTS = ("graphs", "suite", "operators")


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="scripts/differential", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)} (default: all)")
    add("--seed", type=int, default=0, help="of the random graphs (default: 0)")
    add("--count", type=int, default=10_000, help="how many random graphs (default: 10000)")
    add("--only", type=re.compile, default="", metavar="REGEX", help="only graphs and cases of such a name")
    add("-p", "--package", type=Path, help="a package or a libwhittle.so (default: the full build)")
    add("-j", "--jobs", type=int, default=1, help="worker processes (default: 1)")
    add("-o", "--output", type=Path, metavar="FOLDER", help="for failures (default: build/differential)")
    add("--shrink", type=int, default=20, metavar="N", help="shrink N failures of each part (default: 20)")
    return parser


def main() -> int:
    parser = make_parser()
    arguments = parser.parse_intermixed_args()
    if unknown := [part for part in arguments.parts if part not in PARTS]:
        parser.error(f"there is no part '{unknown[0]}'; choose from {', '.join(PARTS)}")
    if min(arguments.jobs, arguments.count) < 1 or arguments.shrink < 0:
        parser.error("--jobs and --count must be at least 1, and --shrink at least 0")
    if arguments.package:
        os.environ["WHITTLE_PACKAGE"] = str(arguments.package.resolve())
    try:
        whittle._library.load(whittle._locate.library(None))
    except whittle.Error as error:
        parser.error(str(error))

    sources = {
        "graphs": lambda: campaign.random_graphs(arguments.seed, arguments.count),
        "suite": suite_cases,
        "operators": operator_cases,
    }
    judged = faults = 0
    for part in arguments.parts or PARTS:
        if subjects := [subject for subject in sources[part]() if arguments.only.search(subject.name)]:
            folder = arguments.output or REPO / "build/differential"
            report = campaign.run(subjects, arguments.jobs, folder, arguments.shrink)
            print(f"{part}:\n{report}\n", flush=True)
            judged += len(subjects)
            faults += report.count(*FAULTS)
    if not judged:
        parser.error("no graph or case has such a name")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
