"""Builds the packages that are measured, and times cc-build."""

import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

import onnx

from .worker import BenchError

# No model of the benchmark uses Softplus.
NEW_OPERATOR = '<ir_version: 8, opset_import: ["": 17]> g (float[8] x) => (float[8] y) { y = Softplus(x) }'


def library_bytes(package: Path) -> int:
    return (package if package.is_file() else package / "lib/libwhittle.so").stat().st_size


class Builder:
    def __init__(self, toolchain: Path, folder: Path, isa: str | None) -> None:
        self._commands = toolchain / "bin"
        self._folder = folder
        self._isa = ["--isa", isa] if isa else []
        self._stats: dict[Path, list[Path]] = {}

    def package(self, name: str, models: Sequence[Path], *options: str) -> Path:
        package = self._folder / "packages" / name
        self._run(
            "cc-build",
            *(file for model in models for file in self._collect(model)),
            *self._isa,
            *options,
            "-o",
            package,
        )
        return package

    def build_seconds(self, model: Path) -> dict[str, float]:
        """With empty caches, and then once more with one more operator."""
        with tempfile.TemporaryDirectory() as scratch:
            extra = Path(scratch, "new_operator.onnx")
            onnx.save(onnx.parser.parse_model(NEW_OPERATOR), extra)
            empty_caches = {"CCACHE_DIR": f"{scratch}/ccache", "WHITTLE_CACHE": f"{scratch}/cache"}
            stats: list[Path] = []
            seconds = {}
            for label, added in {"cold": model, "new_operator": extra}.items():
                stats += self._collect(added)
                start = time.perf_counter()
                self._run("cc-build", *stats, *self._isa, "-o", Path(scratch, "package"), env=empty_caches)
                seconds[label] = time.perf_counter() - start
            return seconds

    def _collect(self, model: Path) -> list[Path]:
        if model not in self._stats:
            folder = self._folder / "stats" / model.stem
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir(parents=True)
            inputs = model.with_suffix(".npz")
            given = ["-i", str(inputs)] if inputs.exists() else []
            self._run("cc-collect", "-o", folder / "run", "-m", model, *given)
            self._stats[model] = sorted(folder.glob("run.pid*.csv"))
        return self._stats[model]

    def _run(self, command: str, *arguments: str | Path, env: Mapping[str, str] | None = None) -> None:
        program = self._commands / command
        if not program.exists():
            raise BenchError(f"{program} does not exist: run scripts/demo, or set WHITTLE_BUILD_DIR")
        result = subprocess.run(
            [program, *arguments], capture_output=True, text=True, env={**os.environ, **(env or {})}
        )
        if result.returncode:
            raise BenchError(f"{command} failed:\n{result.stderr}")
