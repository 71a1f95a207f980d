#!/usr/bin/env python3
"""Run clang-tidy on C and C++ sources, skipping those that were clean with exactly the same inputs.

Headers are checked through the sources that include them.
"""

import argparse
import functools
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

REPO = Path(__file__).resolve().parents[1]
CLANG = "clang-19"
# Only these decide what the parser sees. Leaving out the rest also leaves out those that only g++ knows.
PARSER_FLAGS = ("-D", "-U", "-I", "-std=", "-m", "-fno-exceptions", "-fno-rtti", "-pthread")
GCC_ONLY_FLAGS = ("-mstringop-strategy", "-malign-data")
PARSER_FLAGS_WITH_VALUE = ("-isystem", "-iquote", "-include")
# Clang 19 cannot otherwise parse the xarray of Debian 12's xtensor.
XTENSOR_FLAGS = ["-fno-relaxed-template-template-args", "-Wno-deprecated"]


@dataclass(frozen=True)
class Unit:
    source: Path
    flags: list[str]


def parser_flags(command: str) -> list[str]:
    flags = []
    words = iter(shlex.split(command))
    for word in words:
        if word in PARSER_FLAGS_WITH_VALUE:
            flags += [word, next(words)]
        elif word.startswith(PARSER_FLAGS) and not word.startswith(GCC_ONLY_FLAGS):
            flags.append(word)
    return flags


def find_units(sources: list[Path], build: Path) -> list[Unit]:
    """One unit for each way that a source is compiled, such as once for each instruction set."""
    database = build / "compile_commands.json"
    if not database.exists():
        sys.exit(f"tidy.py: no compile_commands.json in {build}; run scripts/test first")
    compiled: dict[Path, list[list[str]]] = {}
    for entry in json.loads(database.read_text()):
        source = Path(entry["directory"], entry["file"]).resolve()
        compiled.setdefault(source, []).append(parser_flags(entry["command"]))
    # The SIMD families are compiled, and so checked, as parts of one source.
    texts = (source.read_text(errors="replace") for source in sources)
    parts = {name for text in texts for name in re.findall(r'#include "(.+\.cpp)"', text)}
    return [
        Unit(source, flags)
        for source in sources
        if not source.as_posix().endswith(tuple(parts))
        for flags in compiled.get(source, [user_flags(source)])
    ]


@functools.cache
def headers_of_gcc() -> str:
    """Some, such as quadmath.h, come with no other compiler."""
    return subprocess.check_output(["gcc", "-print-file-name=include"], text=True).strip()


def user_flags(source: Path) -> list[str]:
    """For examples and other projects that only tests build. They see just the public headers."""
    folders = [REPO / "runtime/include", REPO / "itt_stubs/include", source.parent / "include"]
    if source.is_relative_to(REPO / "fuzz"):
        folders += [REPO / "fuzz", REPO / "tools/lib"]
    # As Clang's own tools do, take what such a project's build defines from a file beside the source.
    listed = source.with_name("compile_flags.txt")
    own = listed.read_text().splitlines() if listed.exists() else []
    folders += [source.parent / flag[2:] for flag in own if flag.startswith("-I")]
    standard = "-std=gnu11" if source.suffix == ".c" else "-std=c++20"
    return [
        standard,
        *(f"-I{folder}" for folder in folders),
        *(flag for flag in own if not flag.startswith("-I")),
        f"-idirafter{headers_of_gcc()}",
    ]


@functools.cache
def digest(file: str) -> bytes:
    return hashlib.sha256(Path(file).read_bytes()).digest()


def fingerprint(unit: Unit, version: bytes) -> str | None:
    """A hash of all that clang-tidy's verdict depends on, or None if the includes cannot be listed."""
    listing = subprocess.run([CLANG, "-M", *unit.flags, unit.source], capture_output=True, text=True)
    if listing.returncode:
        return None
    files = shlex.split(listing.stdout.replace("\\\n", " ").partition(": ")[2])
    settings = [str(file) for folder in unit.source.parents if (file := folder / ".clang-tidy").exists()]
    return hashlib.sha256(version + repr(unit).encode() + b"".join(map(digest, files + settings))).hexdigest()


def is_clean(unit: Unit, tidy: str, cache: Path, version: bytes) -> bool:
    key = fingerprint(unit, version)
    if key and (cache / key).exists():
        return True
    flags = unit.flags + (XTENSOR_FLAGS if b"version 19" in version else [])
    result = subprocess.run([tidy, "--quiet", unit.source, "--", *flags], capture_output=True, text=True)
    if result.returncode:
        print(result.stdout or result.stderr, flush=True)
    elif key:
        (cache / key).touch()
    return result.returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--tidy", required=True, help="the clang-tidy program")
    parser.add_argument("--build", type=Path, required=True, help="a configured build folder")
    parser.add_argument("--cache", type=Path, required=True, help="where clean results are remembered")
    parser.add_argument("-j", "--jobs", type=int, default=len(os.sched_getaffinity(0)))
    arguments = parser.parse_args()

    sources = [file.resolve() for file in arguments.files if file.suffix in (".c", ".cpp")]
    units = find_units(sources, arguments.build)
    arguments.cache.mkdir(parents=True, exist_ok=True)
    version = subprocess.check_output([arguments.tidy, "--version"])
    with ThreadPoolExecutor(arguments.jobs) as pool:
        verdicts = list(
            pool.map(lambda unit: is_clean(unit, arguments.tidy, arguments.cache, version), units)
        )
    print(f"clang-tidy: {sum(verdicts)} of {len(units)} sources are clean")
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
