"""Helpers for tests that compile and run small gated programs."""

import csv
import json
import os
import subprocess
from pathlib import Path

REPO = Path(__file__).resolve().parents[3]
PROGRAMS = Path(__file__).parent / "programs"
HEADER = "domain,name,min,max,avg,total,count\n"
STUBS = {
    "off": "typedef int nothing;\n",
    "collect": '#define CC_IMPL_SOURCE_TEXT "Demo 1234"\n#include <cc/impl/itt_stub.h>\n',
    "on": "#include <cc/impl/removed.h>\n",
}


def run(*command, status=0, env=None, **options):
    environment = os.environ | {key: str(value) for key, value in (env or {}).items()}
    result = subprocess.run(
        list(map(str, command)), capture_output=True, text=True, env=environment, **options
    )
    assert status in (None, result.returncode), f"{command}\n{result.stdout}\n{result.stderr}"
    return result


def compile_program(compiler, source, mode, folder, *flags):
    """Builds without CMake, whose system include path would hide warnings in the gate headers."""
    stub = folder / f"stub_{mode}.c"
    stub.write_text(STUBS[mode])
    program = folder / f"{Path(source).stem}_{mode}"
    run(
        compiler,
        *("-Wall", "-Wextra", "-Wshadow", "-Wundef", "-pedantic", "-Werror", "-O1"),
        *("-ffunction-sections", "-fdata-sections", "-Wl,--gc-sections"),
        *(f"-DCC_MODE={list(STUBS).index(mode)}", f"-I{REPO}/itt_stubs/include", f"-I{folder}"),
        *flags,
        *(PROGRAMS / source, stub, "-o", program),
    )
    return program


def rows(file):
    """The rows of a stats file by domain and name, as Python's own CSV reader sees them."""
    with open(file, newline="", encoding="utf-8") as stream:
        return {(row["domain"], row["name"]): row for row in csv.DictReader(stream)}


def counts(file):
    return {
        name: int(row["count"]) for (domain, name), row in rows(file).items() if not domain.startswith("cc.")
    }


def write_stats(file, *gates):
    with open(file, "w", newline="", encoding="utf-8") as stream:
        stream.write(HEADER)
        csv.writer(stream, lineterminator="\n").writerows([*gate, 0, 0, 0, 0, 1] for gate in gates)
    return file


def manifest(package):
    return json.loads((package / "share/whittle/manifest.json").read_text())


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
