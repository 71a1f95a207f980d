"""Runs the size check, and leaves its reports, job summary and outputs. Inputs are INPUT_* variables."""

import contextlib
import glob
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from .base import BaseError, base_of_event, checked_out

FAILED, BAD_INPUT, INCONCLUSIVE = 1, 2, 3
VERDICTS = {0: "pass", FAILED: "fail", INCONCLUSIVE: "inconclusive"}


class UsageError(Exception):
    """The inputs are wrong."""


def given(name: str, default: str = "") -> str:
    return os.environ.get(f"INPUT_{name.upper().replace('-', '_')}", "").strip() or default


def lines(name: str) -> list[str]:
    return [line.strip() for line in given(name).splitlines() if line.strip()]


def options(*names: str) -> list[str]:
    return [f"--{name}={value}" for name in names for value in lines(name)]


def matches(pattern: str, folder: Path) -> list[str]:
    """Absolute paths. A name that exists is no pattern."""
    if os.path.lexists(folder / pattern):
        return [str(folder / pattern)]
    return [str(folder / name) for name in sorted(glob.glob(pattern, root_dir=folder, recursive=True))]


class Check:
    def __init__(self, scratch: Path) -> None:
        self.scratch = scratch
        self.reports = scratch / "reports"
        self.reports.mkdir()
        self.log: list[str] = []
        self.notes: list[str] = []
        self.sizes: list[dict[str, Any]] = []

    def say(self, line: str) -> None:
        print(line, flush=True)
        self.log.append(line)

    def run(self, command: list[str], folder: Path, reads_json: bool = False) -> tuple[int, dict[str, Any]]:
        with tempfile.TemporaryFile() as report:
            output, errors = (report, subprocess.PIPE) if reads_json else (subprocess.PIPE, subprocess.STDOUT)
            with subprocess.Popen(command, cwd=folder, stdout=output, stderr=errors) as process:
                for line in process.stderr or process.stdout or ():
                    self.say(line.decode(errors="replace").rstrip("\n"))
            report.seek(0)
            return process.returncode, json.loads(report.read() or "{}")

    def build(self, folder: Path) -> bool:
        command = given("build")
        return not command or self.run(["bash", "-eo", "pipefail", "-c", command], folder)[0] == 0

    def config_command(self) -> list[str]:
        allowed = given("allow-unverified", "false")
        if allowed not in ("true", "false"):
            raise UsageError("allow-unverified must be true or false")
        command = ["cc-build", "--json", f"--config={given('config', 'whittle.json')}"]
        return [*command, "--allow-unverified"] if allowed == "true" else command

    def measure_base(self, folder: Path) -> list[str]:
        """The options that compare with it. There are none if the change adds all that is measured."""
        if not folder.is_dir() or not (
            given("package") or (folder / given("config", "whittle.json")).exists()
        ):
            return []
        if not self.build(folder):
            raise BaseError("its build command failed")
        if given("package"):
            found = [path for pattern in lines("package") for path in matches(pattern, folder)]
            debug = [path for pattern in lines("debug") for path in matches(pattern, folder)]
            return [f"--reference={path}" for path in found] + [f"--debug={path}" for path in debug if found]
        baselines = f"--baselines={self.scratch / 'baselines'}"
        command = [*self.config_command(), baselines, "--update-baseline", "--allow-unverified"]
        if self.run(command, folder, reads_json=True)[0] != 0:
            raise BaseError("its packages could not be built")
        return [baselines]

    def measure(self, comparison: list[str]) -> int:
        here = Path.cwd()
        if not self.build(here):
            raise UsageError("the build command failed")
        growth = options("max-growth") if comparison or given("baseline") else []
        if not given("package"):
            command = [*self.config_command(), f"--reports={self.reports}", *comparison, *growth]
            status, report = self.run(command, here, reads_json=True)
            self.sizes = [package["size"] for package in report.get("packages", []) if "size" in package]
            return status
        # A pattern that matches nothing is left for cc-size to refuse.
        paths = [
            path for pattern in lines("package") for path in matches(pattern, here) or [str(here / pattern)]
        ]
        command = ["cc-size", *paths, "--json", "--by=folder", *comparison, *growth]
        command += options("budget", "baseline", "measure")
        command += [f"--debug={path}" for pattern in lines("debug") for path in matches(pattern, here)]
        command += ["--max-growth=0"] if comparison and not growth else []
        for kind, ending in (("markdown", "md"), ("junit", "xml"), ("html", "html")):
            command.append(f"--{kind}={self.reports / f'size.{ending}'}")
        status, report = self.run(command, here, reads_json=True)
        self.sizes = [report]
        return status

    def check(self) -> int:
        base = given("base", "false")
        check_inputs(base != "false")
        commit = base_of_event() if base == "true" else None if base == "false" else base
        with contextlib.ExitStack() as stack:
            try:
                comparison = self.measure_base(stack.enter_context(checked_out(commit))) if commit else []
            except BaseError as error:
                # The change may be what mends the base, so it is still held to its budgets.
                status = self.measure([])
                self.say(f"error: the growth is unknown, since the base cannot be measured: {error}")
                return status or INCONCLUSIVE
            if base != "false" and not comparison:
                self.notes.append("There is no earlier build to compare with, so growth was not judged.")
            return self.measure(comparison)

    def summary(self, status: int) -> str:
        parts = [file.read_text() for file in sorted(self.reports.glob("*.md"))] + self.notes
        if status != 0 and (status != FAILED or not any(part.startswith("## Failed") for part in parts)):
            # Indented, so that nothing in a model's names is read as Markdown.
            ending = [f"    {part}" for line in self.log[-30:] for part in line.splitlines()]
            outcome = "is inconclusive" if status == INCONCLUSIVE else "failed"
            parts.insert(0, f"## The check {outcome}\n\n" + "\n".join(ending) + "\n")
        return "\n".join(parts)

    def outputs(self, status: int) -> dict[str, str]:
        totals = [size["total"]["file"] for size in self.sizes if "total" in size]
        changes = [size["change"] for size in self.sizes if "change" in size]
        growth = sum(change[change["measure"]]["difference"] for change in changes)
        return {
            "verdict": VERDICTS.get(status, "error"),
            "bytes": str(sum(totals)) if totals else "",
            "growth": str(growth) if changes else "",
        }


def check_inputs(has_base: bool) -> None:
    if has_base and given("baseline"):
        raise UsageError("give either base or baseline")
    if given("max-growth") and not (has_base or given("baseline")):
        raise UsageError("max-growth needs base, or package with baseline")
    if not given("package"):
        if options("budget", "baseline", "measure", "debug"):
            raise UsageError(
                "budget, baseline, measure and debug go with package; a whittle.json has its own"
            )
    elif has_base and not given("build"):
        raise UsageError("package with base needs build, the command that makes it")
    elif has_base and any(Path(line).is_absolute() or ".." in Path(line).parts for line in lines("package")):
        raise UsageError(
            "with base, package must be below the current folder, or both commits would share it"
        )
    if has_base and Path(given("config")).is_absolute():
        raise UsageError("with base, config must be a relative path, or both commits would share it")


def append(variable: str, text: str) -> None:
    with open(os.environ.get(variable) or os.devnull, "a", encoding="utf-8") as file:
        file.write(text)


def main() -> int:
    with tempfile.TemporaryDirectory() as scratch:
        check = Check(Path(scratch))
        try:
            status = check.check()
        except UsageError as error:
            check.say(f"error: {error}")
            status = BAD_INPUT
        reports = Path(given("reports", "whittle-reports"))
        shutil.copytree(check.reports, reports, dirs_exist_ok=True)
        summary = check.summary(status)
    append("GITHUB_STEP_SUMMARY", summary)
    if os.environ.get("GITHUB_OUTPUT"):
        descriptor, summary_file = tempfile.mkstemp(".md", dir=os.environ.get("RUNNER_TEMP"))
        with open(descriptor, "w", encoding="utf-8") as file:
            file.write(summary)
        outputs = check.outputs(status) | {"reports": str(reports), "summary": summary_file}
        append("GITHUB_OUTPUT", "".join(f"{name}={value}\n" for name, value in outputs.items()))
    print(f"The size check's verdict: {VERDICTS.get(status, 'error')}")
    return status


if __name__ == "__main__":
    sys.exit(main())
