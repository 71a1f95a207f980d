"""Takes a project through the whole flow, and compares each policy with an untouched build."""

import json
import re
import shlex
import shutil
import signal
import subprocess
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

POLICIES = ("careful", "aggressive")


@dataclass
class Study:
    """Works in build/annotate/NAME, where its packages and figures.json stay for the benchmark."""

    cc: object
    folder: Path
    library: str
    definitions: tuple = ()

    def __post_init__(self):
        shutil.rmtree(self.folder, ignore_errors=True)
        self.source = self.folder / "source"
        self.inputs = self.folder / "inputs"
        self.inputs.mkdir(parents=True)
        self.figures = {}

    def build(self, name, source, *arguments):
        self.cc(
            "cc-build",
            "--source",
            self.folder / source,
            *self.definitions,
            *arguments,
            "-o",
            self.folder / name,
        )

    def build_untouched(self):
        self.build("untouched", "source", "--mode", "off")

    def minimize(self, workload, *options):
        self.cc("cc-annotate", self.source, *self.definitions, "-o", self.folder / "copy")
        self.build("collect", "copy", "--mode", "collect")
        script = self.folder / "workload.sh"
        script.write_text(
            "".join(shlex.join(map(str, command)) + " || echo failed\n" for command in workload)
        )
        self.cc(
            "cc-collect",
            "-o",
            self.folder / "stats/run",
            "--package",
            self.folder / "collect",
            "--",
            "sh",
            script,
            cwd=self.inputs,
            errors="replace",
        )
        for policy in POLICIES:
            self.build(policy, "copy", self.folder / "stats", "--policy", policy, *options)
            self.cc(
                "cc-verify",
                self.folder / policy,
                "--reference",
                self.folder / "untouched",
                "--",
                "sh",
                script,
                cwd=self.inputs,
            )
        self.figures["bytes"] = {
            name: (self.folder / name / self.library).stat().st_size for name in ("untouched", *POLICIES)
        }

    def shrinks_by(self, policy):
        return self.figures["bytes"]["untouched"] / self.figures["bytes"][policy]

    def run(self, package, command, emulator=()):
        program, *arguments = command
        return subprocess.run(
            [*emulator, self.folder / package / "bin" / program, *arguments],
            capture_output=True,
            cwd=self.inputs,
        )

    def compare(self, label, commands):
        """Counts "same" and "stopped" for each policy. Anything else fails."""
        counts = {policy: Counter() for policy in POLICIES}
        for command in commands:
            expected = self.run("untouched", command)
            for policy in POLICIES:
                result = self.run(policy, command)
                stopped = result.returncode == -signal.SIGABRT and re.search(
                    rb":\d+: gate '.+' was left out", result.stderr
                )
                assert stopped or (result.returncode, result.stdout) == (
                    expected.returncode,
                    expected.stdout,
                ), (policy, command)
                counts[policy]["stopped" if stopped else "same"] += 1
        self.figures[label] = counts
        (self.folder / "figures.json").write_text(json.dumps(self.figures, indent=2))
        return counts
