"""After a random change to a finished flow, the next run gives what one from an empty cache gives, or fails.

Changes pile up, and changed files get one early date. A change that breaks an input is undone afterwards.
"""

import json
import random
import shutil
from pathlib import Path

import numpy
import pytest

from toolchain.projects import GATED_SOURCE, GATED_TARGET, save_model_with_weights, write_old, write_project
from toolchain.support import HEADER, contents, run


class Flow:
    """Each method whose name starts with `change_` or `break_` is one kind of sabotage."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.environment = {}

    def word(self):
        return "".join(self.random.choices("abcdefgh", k=6))

    def damage(self, file):
        data = file.read_bytes()
        at = self.random.randrange(len(data))
        file.unlink()
        if self.random.random() < 0.7:
            write_old(file, data[:at] + self.random.choice([b"", bytes([data[at] ^ 1]) + data[at + 1 :]]))

    def any_file(self, folder, pattern="*"):
        files = sorted(file for file in Path(folder).rglob(pattern) if file.is_file() and file.stat().st_size)
        return self.random.choice([file for file in files if file.name != "files.txt"])

    def change_package(self):
        self.damage(self.any_file("package"))

    def change_object(self):
        self.damage(self.any_file("cache/builds/latest/build", "*.o"))


class GatedProject(Flow):
    """A C program with a header and a library outside its tree, and stats."""

    CMAKE = """
        set(DEFAULT %s CACHE STRING "")
        find_file(FOUND found.txt REQUIRED)
        file(READ "${FOUND}" found)
        add_compile_definitions(FROM_CMAKE="${DEFAULT} ${found} ${GIVEN} ${INCLUDED}")
        include_directories(../first ../second)
        link_libraries("${CMAKE_SOURCE_DIR}/../outside.o")
    """

    def __init__(self, seed):
        super().__init__(seed)
        Path("first").mkdir()
        self.own = self.word()
        for name in ("default", "prefix", "header", "library", "stats", "definition", "include", "flags"):
            getattr(self, f"change_{name}")()
        self.ccache = {"CCACHE_DIR": Path("ccache").absolute()}
        self.empty_ccache = {"CCACHE_DISABLE": 1}

    def arguments(self, output):
        include = f"-DCMAKE_PROJECT_INCLUDE={Path('include.cmake').absolute()}"
        return ["--source", "project", "inputs/stats.csv", f"-DGIVEN={self.given}", include, "-o", output]

    def source(self):
        word = f'(puts(outside), "{self.own}" FROM_CMAKE FROM_HEADER FROM_FLAGS)'
        return f"#include <word.h>\nextern const char outside[];\n#define WORD {word}\n{GATED_SOURCE}"

    def change_source(self):
        self.own = self.word()
        write_old("project/say.c", self.source())

    def change_default(self):
        write_project("project", self.source(), self.CMAKE % self.word(), GATED_TARGET)

    def change_prefix(self):
        prefix = Path(self.word()).absolute()
        write_old(prefix / "include/found.txt", prefix.name)
        self.environment["CMAKE_PREFIX_PATH"] = prefix

    def change_header(self):
        Path("first/word.h").unlink(missing_ok=True)
        write_old("second/word.h", f'#define FROM_HEADER "{self.word()}"\n')

    def change_which_header(self):
        write_old("first/word.h", f'#define FROM_HEADER "{self.word()}"\n')

    def change_library(self):
        run("cc", "-c", "-xc", "-", "-o", "outside.o", input=f'const char outside[] = "{self.word()}";')
        write_old("outside.o", Path("outside.o").read_bytes())

    def change_stats(self):
        gates = ["word", *self.random.choice([[], ["more"]])]
        rows = ["cc.source,Say 0", *(f"say,{gate}" for gate in gates)]
        write_old("inputs/stats.csv", HEADER + "".join(f"{row},0,0,0,0,1\n" for row in rows))

    def change_definition(self):
        self.given = self.word()

    def change_include(self):
        write_old("include.cmake", f"set(INCLUDED {self.word()})\n")

    def change_flags(self):
        self.environment["CFLAGS"] = f"-DFROM_FLAGS='\"{self.word()}\"'"

    def break_stats(self):
        self.damage(Path("inputs/stats.csv"))


class Runtime(Flow):
    """A whittle.json with a model that has external weights. ccache stays, or a round would take a minute."""

    def __init__(self, seed):
        super().__init__(seed)
        self.ccache = self.empty_ccache = {}
        self.change_model()
        self.change_setting()

    def arguments(self, output):
        package = {"models": ["inputs/m.onnx"], "keep": self.keep, "output": output, "budget": "1MB"}
        write_old("whittle.json", json.dumps({"format": 1, "packages": {"a": package}}))
        return ["--config", "whittle.json"]

    def change_model(self):
        weights = numpy.array([self.random.uniform(1, 2) for _ in range(4)], numpy.float32)
        save_model_with_weights(Path("inputs/m.onnx"), weights, self.random.choice(["Add", "Mul"]))
        for file in Path("inputs").iterdir():
            write_old(file, file.read_bytes())

    def change_setting(self):
        self.keep = self.random.choice([[], ["Sub<f32>"]])

    def break_model(self):
        self.damage(Path("inputs/m.onnx"))

    def break_weights(self):
        self.damage(Path("inputs/weights.bin"))


@pytest.mark.parametrize(
    ("kind", "seed", "rounds"),
    [
        (GatedProject, 0, 6),
        (Runtime, 0, 2),
        *(pytest.param(GatedProject, seed, 30, marks=pytest.mark.slow) for seed in range(1, 7)),
        pytest.param(Runtime, 1, 20, marks=pytest.mark.slow),
    ],
)
def test_the_next_run_is_right_or_fails(cc, tmp_path, monkeypatch, kind, seed, rounds):
    monkeypatch.chdir(tmp_path)
    flow = kind(seed)

    def build(output, cache, ccache, status=None):
        environment = flow.environment | ccache | {"WHITTLE_CACHE": tmp_path / cache}
        return cc("cc-build", *flow.arguments(output), env=environment, status=status).returncode

    build("package", "cache", flow.ccache, status=0)
    kinds = [name for name in dir(flow) if name.startswith(("change_", "break_"))]
    history = []
    for name in flow.random.sample(kinds * (1 + rounds // len(kinds)), rounds):
        history.append(name)
        inputs = contents(Path("inputs"))
        getattr(flow, name)()
        before = contents(Path("package"))

        # Only a broken input excuses a failure.
        if build("package", "cache", flow.ccache, status=0 if name.startswith("change_") else None) == 0:
            build("expected", "empty", flow.empty_ccache, status=0)
            assert contents(Path("package")) == contents(Path("expected")), history
            shutil.rmtree("expected")
            shutil.rmtree("empty")
        else:
            assert contents(Path("package")) == before, history

        if name.startswith("break_"):
            for file, data in inputs.items():
                write_old(Path("inputs", file), data)
            build("package", "cache", flow.ccache, status=0)
