"""Six libraries from Debian's source packages, against linking them statically with LTO.

Each leaves its figures in build/annotate/NAME/figures.json. They are the table in docs/annotate.md.
"""

import json
import os
import platform
import random
import shutil
import signal
import statistics
import subprocess
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import pytest

from annotate import samples
from annotate.debian import debian_source
from commands.support import report, run

pytestmark = pytest.mark.slow

APPLICATIONS = Path(__file__).parent / "applications"
POLICIES = ("careful", "aggressive")
SEEN, UNSEEN, DAMAGED = 30, 200, 100
LTO = ["-flto", "-ffunction-sections", "-fdata-sections"]
OLD_CPU = ["qemu-x86_64", "-cpu", "Nehalem"] if platform.machine() == "x86_64" else []


@dataclass
class Library:
    name: str  # as the linker's -l takes it
    application: str
    sample: object
    static_target: str
    # These leave out tests and second builds of the same code, to save time.
    options: str = ""
    static_options: str = ""
    cmake_dir: str = "."


LIBRARIES = {
    "cjson": Library(
        "cjson", "json.c", samples.json_file, "cjson", "ENABLE_CJSON_TEST=OFF", "BUILD_SHARED_LIBS=OFF"
    ),
    "zlib": Library("z", "zlib.c", samples.zlib_file, "zlibstatic"),
    "libpng1.6": Library(
        "png16", "png.c", samples.png_file, "png_static", "PNG_TESTS=OFF PNG_STATIC=OFF", "PNG_STATIC=ON"
    ),
    "libjpeg-turbo": Library(
        "jpeg",
        "jpeg.c",
        samples.jpeg_file,
        "jpeg-static",
        "WITH_TURBOJPEG=OFF WITH_SIMD=OFF ENABLE_STATIC=OFF",
        "ENABLE_STATIC=ON",
    ),
    "libzstd": Library(
        "zstd",
        "zstd.c",
        samples.zstd_file,
        "libzstd_static",
        "ZSTD_BUILD_PROGRAMS=OFF ZSTD_BUILD_STATIC=OFF",
        "ZSTD_BUILD_STATIC=ON",
        "build/cmake",
    ),
    "yaml-cpp": Library(
        "yaml-cpp",
        "yaml.cpp",
        samples.yaml_file,
        "yaml-cpp",
        "YAML_CPP_BUILD_TESTS=OFF YAML_CPP_BUILD_TOOLS=OFF YAML_BUILD_SHARED_LIBS=ON",
        "YAML_BUILD_SHARED_LIBS=OFF",
    ),
}


def definitions(text):
    return [f"-D{option}" for option in text.split()]


def loaded_bytes(program):
    code, data = run("size", program).stdout.splitlines()[1].split()[:2]
    return int(code) + int(data)


class Trial:
    def __init__(self, cc, package, folder):
        self.cc, self.library, self.folder = cc, LIBRARIES[package], folder
        self.source = debian_source(package)
        shutil.rmtree(folder, ignore_errors=True)
        (folder / "inputs").mkdir(parents=True)
        if package == "zlib":
            # Debian removes this Windows resource, without which CMake cannot configure zlib at all.
            self.source = shutil.copytree(self.source, folder / "restored")
            (self.source / "win32").mkdir()
            (self.source / "win32/zlib1.rc").touch()

    def build(self, name, *arguments):
        options = ["--cmake-dir", self.library.cmake_dir, *definitions(self.library.options), "--json"]
        return report(
            self.cc("cc-build", "--source", self.source, *options, "-o", name, *arguments, cwd=self.folder)
        )

    def link(self, name, library):
        compiler = "g++" if self.library.application.endswith(".cpp") else "gcc"
        inputs = [APPLICATIONS / self.library.application, "-Ifull/include", library]
        others = ["-lm", "-pthread", *(["-lz"] if self.library.name == "png16" else [])]
        run(compiler, "-O3", *LTO, "-s", "-Wl,--gc-sections", *inputs, *others, "-o", name, cwd=self.folder)
        return loaded_bytes(self.folder / name)

    def plain_archive(self):
        """Built by CMake alone, in a copy, since zlib writes into its sources."""
        source = shutil.copytree(self.source, self.folder / "source", symlinks=True)
        options = definitions(
            f"CMAKE_BUILD_TYPE=Release {self.library.options} {self.library.static_options}"
        )
        flags = dict.fromkeys(("CFLAGS", "CXXFLAGS"), " ".join(LTO))
        build = self.folder / "plain"
        run(
            "cmake",
            "-S",
            source / self.library.cmake_dir,
            "-B",
            build,
            "-GNinja",
            *options,
            env=os.environ | flags,
        )
        run("cmake", "--build", build, "-j2", "--target", self.library.static_target)
        return next(build.rglob(f"lib{self.library.name}.a"))

    def answer(self, program, package, *arguments, emulator=()):
        result = subprocess.run(
            [*emulator, self.folder / program, *arguments],
            capture_output=True,
            cwd=self.folder,
            env=os.environ | {"LD_LIBRARY_PATH": f"{package}/lib"},
        )
        stopped = result.returncode == -signal.SIGABRT and b"was left out" in result.stderr
        return None if stopped else (result.returncode, result.stdout, result.stderr)

    def write_inputs(self):
        def convert(program, data, *options):
            (self.folder / "raw").write_bytes(data)
            return self.answer(
                program if program == "app" else f"full/bin/{program}", "full", *options, "raw"
            )[1]

        rng = random.Random(1)
        for number in range(SEEN + UNSEEN + DAMAGED):
            data = self.library.sample(rng, convert)
            is_damaged = number >= SEEN + UNSEEN
            (self.folder / f"inputs/{number}").write_bytes(samples.damaged(rng, data) if is_damaged else data)

    def stops(self, expected, program, package, emulator=()):
        """Any other answer than the full build's, or a named stop, fails."""
        answers = {file: self.answer(program, package, file, emulator=emulator) for file in expected}
        assert [file for file, answer in answers.items() if answer not in (None, expected[file])] == []
        return list(answers.values()).count(None)

    def measure(self):
        shared = f"lib/lib{self.library.name}.so"
        self.build("full", "--mode", "off")
        alone = self.link("app", f"full/{shared}")
        self.write_inputs()
        workload = f"for n in $(seq 0 {SEEN - 1}); do ./app inputs/$n; done"
        options = ["--app", "app", "--policy"]
        result = self.build(
            "careful", *options, "careful", "--reference", "full", "--", "sh", "-ec", workload
        )
        self.build("aggressive", *options, "aggressive", "careful")
        files = [f"inputs/{number}" for number in range(SEEN, SEEN + UNSEEN + DAMAGED)]
        expected = {file: self.answer("app", "full", file) for file in files}
        # zstd itself reads some damaged frames otherwise on another CPU.
        on_old_cpu = {file: self.answer("app", "full", file, emulator=OLD_CPU) for file in files}
        figures = {
            "full": (self.folder / "full" / shared).stat().st_size,
            "static": self.link("app-plain", self.plain_archive()) - alone,
            "report": result["savings"],
            "stops without AVX2": self.stops(on_old_cpu, "app", "careful", OLD_CPU),
        }
        for policy in POLICIES:
            figures[policy] = {
                "shared": (self.folder / policy / shared).stat().st_size,
                "archive": self.link(f"app-{policy}", f"{policy}/lib/lib{self.library.name}.a") - alone,
                "stops": self.stops(expected, "app", policy),
                "stops of archive": self.stops(expected, f"app-{policy}", policy),
            }
        (self.folder / "figures.json").write_text(json.dumps(figures, indent=2))
        return figures


@pytest.fixture(scope="module")
def figures_of(cc, build_dir):
    return cache(lambda package: Trial(cc, package, build_dir / "annotate" / package).measure())


@pytest.mark.parametrize("package", LIBRARIES)
def test_careful_rarely_stops_on_any_cpu(figures_of, package):
    figures = figures_of(package)
    stops = (
        figures["careful"]["stops"],
        figures["careful"]["stops of archive"],
        figures["stops without AVX2"],
    )

    assert max(stops) < (UNSEEN + DAMAGED) / 100


@pytest.mark.parametrize("package", LIBRARIES)
def test_the_archive_is_no_larger_than_the_plain_one(figures_of, package):
    figures = figures_of(package)

    assert max(figures[policy]["archive"] for policy in POLICIES) <= figures["static"]


@pytest.mark.parametrize("package", ["libpng1.6", "libjpeg-turbo"])
def test_even_the_shared_library_beats_static_linking(figures_of, package):
    assert figures_of(package)["static"] / figures_of(package)["careful"]["shared"] >= 1.5


@pytest.mark.parametrize("package", ["cjson", "libpng1.6"])
def test_the_report_says_where_static_linking_is_better(figures_of, package):
    assert figures_of(package)["report"]["static_is_better"] == (package == "cjson")


@pytest.mark.parametrize(("policy", "least"), [("careful", 1.5), ("aggressive", 2)])
def test_the_archives_beat_static_linking_on_average(figures_of, policy, least):
    ratios = [figures_of(name)["static"] / figures_of(name)[policy]["archive"] for name in LIBRARIES]

    assert statistics.geometric_mean(ratios) >= least
