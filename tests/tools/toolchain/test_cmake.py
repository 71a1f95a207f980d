"""SelectiveBuild.cmake with plain CMake."""

import hashlib
import re
import shutil
import signal
import zlib

import pytest

from toolchain.support import REPO, contents, counts, rows, run, write_stats

CRC = f"{zlib.crc32(b'text'):08x}\n"
SHA = hashlib.sha256(b"text").hexdigest() + "\n"


@pytest.fixture
def configure(build_dir):
    def run_cmake(source, build, *options, **run_options):
        prefix = f"-DCMAKE_PREFIX_PATH={build_dir}"
        launcher = "-DCMAKE_CXX_COMPILER_LAUNCHER=ccache"
        return run("cmake", "-S", source, "-B", build, prefix, launcher, *options, **run_options)

    return run_cmake


def compiled(build):
    """Builds, and gives the names of the files that were compiled."""
    return set(re.findall(r"Building \w+ object \S*?(\w+\.c\w*)\.o", run("cmake", "--build", build).stdout))


@pytest.mark.parametrize("generator", ["Ninja", "Unix Makefiles"])
def test_new_and_changed_stats_recompile_only_their_domains(
    generator, configure, digest_copy, digest_stats, tmp_path
):
    before = contents(digest_copy)
    build = tmp_path / "build"
    shutil.copy(digest_stats("crc16", "hex"), tmp_path / "run.pid-1.csv")
    options = ["-G", generator, "-DSELECTIVE_BUILD=ON", "-DSELECTIVE_BUILD_STAT=run.pid*.csv"]
    assert configure(digest_copy, build, *options, cwd=tmp_path).stderr == ""
    assert compiled(build) == {"digest.cpp", "crc.cpp", "main.cpp", "cc_stub.cpp"}
    assert compiled(build) == set()
    run(build / "digest", "sha256", "hex", "text", status=1)

    shutil.copy(digest_stats("sha256", "hex"), tmp_path / "run.pid-2.csv")
    assert compiled(build) == {"digest.cpp", "sha256.cpp"}
    assert run(build / "digest", "sha256", "hex", "text").stdout == SHA

    shutil.copy(digest_stats("crc32", "hex"), tmp_path / "run.pid-1.csv")
    assert compiled(build) == {"digest.cpp", "crc.cpp"}
    assert run(build / "digest", "crc32", "hex", "text").stdout == CRC
    run(build / "digest", "crc16", "hex", "text", status=1)

    shutil.copy(digest_stats("crc32", "hex"), tmp_path / "run.pid-3.csv")
    assert compiled(build) == set()
    assert contents(digest_copy) == before


def test_three_modes_side_by_side_inside_the_source_folder(configure, digest_copy, collecting, tmp_path):
    (stats := tmp_path / "stats [é], 1").mkdir()
    source = digest_copy.rename(tmp_path / "my [source], é")
    for mode in ("OFF", "COLLECT", "ON"):
        build = source / f"build {mode}"
        result = configure(
            source, build, "-GNinja", f"-DSELECTIVE_BUILD={mode}", f"-DSELECTIVE_BUILD_STAT={stats}"
        )
        assert result.stderr == ""
        compiled(build)
        assert run(build / "digest", "crc32", "hex", "text", env=collecting(stats / mode)).stdout == CRC
    assert [file.name.split(".")[0] for file in stats.iterdir()] == ["COLLECT"]
    assert [compiled(source / f"build {mode}") for mode in ("OFF", "COLLECT", "ON")] == [set()] * 3

    def exports(mode):
        return run("nm", "-D", "--defined-only", source / f"build {mode}/libdigest.so").stdout

    # Whole words, since Clang also exports templates that name std::random_access_iterator_tag.
    names = run("c++filt", input=exports("COLLECT") + exports("ON")).stdout
    assert "digest::" in names
    assert re.findall(r".*\b(?:cc::|cc_|_*itt_).*", names) == []

    # An edit changes the hash that later stats carry, and recompiles no other source.
    with (source / "sha256.cpp").open("a") as file:
        file.write("// edited\n")
    assert compiled(source / "build COLLECT") == {"sha256.cpp", "cc_stub.cpp"}
    assert "from another version of 'Digest'" in run("cmake", "--build", source / "build ON").stderr


def test_a_list_of_a_file_a_folder_and_a_manifest(
    configure, build_digest, digest_copy, digest_stats, tmp_path
):
    build_digest(digest_stats("sha256", "hex"), "-o", tmp_path / "package")
    inputs = [
        digest_stats("crc16", "hex"),
        digest_stats("crc32", "hex").parent,
        "package/share/whittle/manifest.json",
    ]
    stat = "-DSELECTIVE_BUILD_STAT=" + ";".join(map(str, inputs))
    # The second run resolves the relative path anew.
    for _ in range(2):
        configure(digest_copy, tmp_path / "build", "-GNinja", "-DSELECTIVE_BUILD=ON", stat, cwd=tmp_path)
    compiled(tmp_path / "build")
    for algorithm, status in [("crc16", 0), ("crc32", 0), ("sha256", 0), ("crc64", 1)]:
        run(tmp_path / "build/digest", algorithm, "hex", "text", status=status)


def test_useless_stats_stop_cmake_with_the_cause(configure, digest_copy, useless_stats, tmp_path):
    def error(mode, stats):
        options = [f"-DSELECTIVE_BUILD={mode}", f"-DSELECTIVE_BUILD_STAT={stats}"]
        return " ".join(configure(digest_copy, tmp_path / "build", *options, status=1).stderr.split())

    assert "SELECTIVE_BUILD_STAT is empty" in error("ON", "")
    assert "must be OFF, COLLECT or ON" in error("YES", "")
    for stats, cause in useless_stats.items():
        assert cause in error("ON", stats)


def write_project(folder, name, cmake, **sources):
    folder.mkdir()
    module = REPO / "cmake_modules/SelectiveBuild.cmake"
    head = f'cmake_minimum_required(VERSION 3.22)\nproject({name} C)\ninclude("{module}")\n'
    (folder / "CMakeLists.txt").write_text(head + cmake)
    for stem, text in sources.items():
        (folder / f"{stem}.c").write_text(f"#include <cc/gates.h>\n#include CC_DOMAIN({stem})\n{text}\n")
    return folder


def test_two_projects_in_one_program(build_dir, collecting, tmp_path):
    source = write_project(
        tmp_path / "app",
        "App",
        "add_subdirectory(lib)\nadd_executable(app app.c)\n"
        "target_link_libraries(app lib)\ncc_selective_build(app)",
        app="""#include <stdlib.h>
        void one(void), two(void);
        void cc_on_removed_gate(const char* domain, const char* name) { exit(name[0]); }
        int main(int argc, char** argv) { CC_SCOPE(app, "main"); argc == 1 ? one() : two(); return 0; }""",
    )
    write_project(
        source / "lib",
        "Lib",
        "add_library(lib lib.c)\ncc_selective_build(lib)",
        lib='void one(void) { CC_SCOPE(lib, "one"); }\nvoid two(void) { CC_SCOPE(lib, "two"); }',
    )

    def build(name, *options):
        arguments = ["-GNinja", f"-DCMAKE_PROGRAM_PATH={build_dir}/bin", *options]
        assert run("cmake", "-S", source, "-B", tmp_path / name, *arguments).stderr == ""
        assert "warning" not in run("cmake", "--build", tmp_path / name).stdout
        return tmp_path / name / "app"

    run(build("collect", "-DSELECTIVE_BUILD=COLLECT"), env=collecting(tmp_path / "run"))
    (stats,) = tmp_path.glob("run.pid*.csv")
    assert counts(stats) == {"main": 1, "one": 1}
    assert [name.split()[0] for domain, name in rows(stats) if domain == "cc.source"] == ["App", "Lib"]
    for shared in ("OFF", "ON"):
        app = build(
            shared, "-DSELECTIVE_BUILD=ON", f"-DSELECTIVE_BUILD_STAT={stats}", f"-DBUILD_SHARED_LIBS={shared}"
        )
        run(app)
        run(app, "two", status=ord("t"))


def test_a_cross_build_from_a_checkout_compiles_its_own_codegen(tmp_path):
    source = write_project(
        tmp_path / "source",
        "Cross",
        "add_executable(app app.c)\ncc_selective_build(app)",
        app="""int main(int argc, char** argv) {
          CC_SCOPE(app, "main");
          if (argc > 1) { CC_SCOPE(app, "extra"); }
          return 0;
        }""",
    )
    options = [
        f"--toolchain={REPO}/cmake_modules/toolchains/aarch64-linux-gnu.cmake",
        "-DSELECTIVE_BUILD=ON",
        f"-DSELECTIVE_BUILD_STAT={write_stats(tmp_path / 'a.csv', ('app', 'main'))}",
    ]
    plain = {"PATH": "/usr/bin:/bin"}
    command = ["cmake", "-S", source, "-B", tmp_path / "build", *options]
    assert "Compiling cc-codegen" in run(*command, env=plain).stdout
    assert "Compiling cc-codegen" not in run(*command, env=plain).stdout
    compiled(tmp_path / "build")
    emulated = ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", tmp_path / "build/app"]
    run(*emulated)
    assert "gate 'extra'" in run(*emulated, "x", status=-signal.SIGABRT, cwd=tmp_path).stderr
