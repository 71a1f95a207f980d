"""cc-build on the example library, which compiles in seconds."""

import base64
import hashlib
import json
import os
import re
import shutil
import signal
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from toolchain.support import REPO, contents, manifest, run, write_stats

LONG = "0123456789" * 20 + "abc"


def digest(package, *arguments, **options):
    return run(package / "bin/digest", *arguments, **options).stdout.strip()


@pytest.fixture(scope="module")
def crc32_stats(digest_stats):
    return digest_stats("crc32", "hex")


@pytest.fixture
def package(build_digest, crc32_stats, tmp_path):
    build_digest(crc32_stats, "-o", tmp_path / "out/package")
    return tmp_path / "out/package"


def test_the_full_example_is_right_and_a_package_is_smaller(build_digest, package, tmp_path):
    full = tmp_path / "full"
    build_digest("--mode", "off", "-o", full)
    # The check values that catalogues of CRCs publish.
    for algorithm, check in [("crc16", "bb3d"), ("crc32", "cbf43926"), ("crc64", "995dc9bbdf1939fa")]:
        assert digest(full, algorithm, "hex", "123456789") == check
    assert (
        digest(full, "sha256", "base64", LONG)
        == base64.b64encode(hashlib.sha256(LONG.encode()).digest()).decode()
    )
    for build in (full, package):
        assert digest(build, "crc32", "hex", LONG) == f"{zlib.crc32(LONG.encode()):08x}"

    digest(package, "sha256", "hex", "a", status=1)
    digest(package, "crc32", "base64", "a", status=-signal.SIGABRT)
    library = "lib/libdigest.so"
    assert manifest(package)["sizes"][library] == (package / library).stat().st_size
    assert manifest(package)["sizes"][library] * 2 < (full / library).stat().st_size
    assert manifest(package)["gates"] == {"crc": ["crc", "crc<32>"], "encoding": ["hex"]}


def test_the_examples_readme_works_as_written(build_dir, digest_copy, scratch_cache):
    script = re.search(r"```sh\n(.*?)```", (digest_copy / "README.md").read_text(), re.DOTALL)[1]
    environment = scratch_cache | {"PATH": f"{build_dir}/bin:{os.environ['PATH']}"}
    result = run("sh", "-e", "-c", script, cwd=digest_copy, env=environment)
    assert "warning" not in result.stderr
    assert "libdigest.so" in result.stdout


def test_json_is_all_that_reaches_stdout(build_digest, crc32_stats, tmp_path):
    report = json.loads(build_digest(crc32_stats, "-o", tmp_path / "p", "--json").stdout)
    assert (report["ok"], report["package"], report["gates"]) == (True, str(tmp_path / "p"), 3)
    report = json.loads(build_digest(tmp_path / "no.csv", "-o", tmp_path / "p", "--json", status=2).stdout)
    assert report["ok"] is False


def test_builds_are_reproducible(build_digest, digest_stats, digest_copy, tmp_path):
    runs = [("crc32", "hex", LONG), ("sha256", "base64")]
    build_digest(*[digest_stats(*one) for one in runs], "-o", tmp_path / "first")

    # Other runs, names and order, other folders, no compiler cache, and Make in place of Ninja.
    (stats := tmp_path / "stats [2], é").mkdir()
    for index, one in enumerate(reversed(runs)):
        shutil.copy(digest_stats(*one), stats / f"other.pid-{index}.csv")
    environment = {
        "WHITTLE_CACHE": tmp_path / "a cache",
        "CCACHE_DISABLE": 1,
        "CMAKE_GENERATOR": "Unix Makefiles",
    }
    build_digest(
        stats / "other.pid*.csv", "-o", tmp_path / "second [é], 2", source=digest_copy, env=environment
    )
    assert contents(tmp_path / "second [é], 2") == contents(tmp_path / "first")

    build_digest(tmp_path / "first", "-o", tmp_path / "from-manifest")
    assert contents(tmp_path / "from-manifest") == contents(tmp_path / "first")


def test_useless_stats_stop_the_build_and_leave_the_package(build_digest, useless_stats, package):
    before = contents(package.parent)
    assert "no stats were given" in build_digest("-o", package, status=2).stderr
    for stats, cause in useless_stats.items():
        assert cause in build_digest(stats, "-o", package, status=2).stderr
    assert contents(package.parent) == before


def test_one_useless_file_among_good_ones_is_a_warning(build_digest, crc32_stats, tmp_path):
    other = write_stats(tmp_path / "other.csv", ("cc.source", "Other 1"), ("sha", "sha"))
    cut = tmp_path / "cut.csv"
    cut.write_text(crc32_stats.read_text() + "crc,crc<1")
    stderr = build_digest(other, cut, "-o", tmp_path / "p").stderr
    assert "other.csv is from another project" in stderr
    assert "cut.csv:7: the last row is cut off" in stderr
    assert manifest(tmp_path / "p")["gates"] == {"crc": ["crc", "crc<32>"], "encoding": ["hex"]}


def test_ten_thousand_files(build_digest, crc32_stats, digest_stats, tmp_path):
    (folder := tmp_path / "stats").mkdir()
    text = crc32_stats.read_text()
    for pid in range(9999):
        (folder / f"run.pid-{pid}.csv").write_text(text)
    shutil.copy(digest_stats("crc16", "hex"), folder / "run.pid-5000-2.csv")
    build_digest(folder, "-o", tmp_path / "p")
    assert manifest(tmp_path / "p")["gates"]["crc"] == ["crc", "crc<16>", "crc<32>"]


def test_stats_from_other_sources_build_and_name_unknown_gates(
    build_digest, digest_stats, digest_copy, tmp_path
):
    stats = [digest_stats("crc32", "hex"), digest_stats("crc16", "base64")]
    assert "warning" not in build_digest(*stats, "-o", tmp_path / "p", source=digest_copy).stderr
    for name, old, new in [("crc.cpp", '"16"', '"arc"'), ("digest.cpp", '"base64")', '"b64")')]:
        (digest_copy / name).write_text((digest_copy / name).read_text().replace(old, new))
    stderr = build_digest(*stats, "-o", tmp_path / "p", source=digest_copy).stderr
    assert "from another version of 'Digest'" in stderr
    assert "this build lacks: 'crc crc<16>', 'encoding base64'. If they were renamed, collect again" in stderr
    assert digest(tmp_path / "p", "crc32", "hex", "123456789") == "cbf43926"


def test_a_source_replaced_by_an_older_file_is_recompiled(build_digest, crc32_stats, digest_copy, tmp_path):
    build_digest(crc32_stats, "-o", tmp_path / "p", source=digest_copy)
    file = digest_copy / "digest.cpp"
    file.write_text(file.read_text().replace('"0123456789abcdef"', '"0123456789ABCDEF"'))
    os.utime(file, (1e9, 1e9))
    build_digest(crc32_stats, "-o", tmp_path / "p", source=digest_copy)
    assert digest(tmp_path / "p", "crc32", "hex", "123456789") == "CBF43926"


def test_a_compile_error_shows_the_logs_tail_and_leaves_the_package(
    build_digest, crc32_stats, digest_copy, package
):
    before = contents(package.parent)
    (digest_copy / "crc.cpp").write_text("#error broken on purpose\n")
    stderr = build_digest(crc32_stats, "-o", package, source=digest_copy, status=2).stderr
    assert "error: #error broken on purpose" in stderr or "error: broken on purpose" in stderr
    assert "build.log" in stderr
    assert contents(package.parent) == before


@pytest.mark.parametrize("from_inside", [False, True])
def test_replacing_keeps_the_users_files_and_drops_its_own(
    from_inside, build_digest, crc32_stats, digest_copy, tmp_path
):
    package = tmp_path / "out/package"
    build_digest(crc32_stats, "-o", package, source=digest_copy)
    (package / "lib/notes.txt").write_text("mine")
    (package / "extra/empty").mkdir(parents=True)
    (package / "extra/link").symlink_to("nowhere")
    inode = package.stat().st_ino

    cmake = digest_copy / "CMakeLists.txt"
    cmake.write_text(cmake.read_text().replace("TYPE INCLUDE", "DESTINATION headers"))
    output = "." if from_inside else f"{package}/"
    build_digest(crc32_stats, "-o", output, source=digest_copy, cwd=package if from_inside else tmp_path)
    assert (package / "lib/notes.txt").read_text() == "mine"
    assert (package / "extra/empty").is_dir()
    assert os.readlink(package / "extra/link") == "nowhere"
    assert sorted(os.listdir(package)) == ["bin", "extra", "headers", "lib", "share"]
    assert os.listdir(package.parent) == ["package"]
    assert (package.stat().st_ino == inode) == from_inside
    assert "notes" not in (package / "share/whittle/files.txt").read_text()

    (package / "include").mkdir()
    (package / "include/digest.hpp").write_text("mine too")
    before = contents(package)
    assert "include/digest.hpp is in the way" in build_digest(crc32_stats, "-o", package, status=2).stderr
    assert contents(package) == before


def test_a_folder_or_file_of_the_users_is_refused(build_digest, crc32_stats, tmp_path):
    (tmp_path / "thesis.tex").write_text("precious")
    assert "is not empty" in build_digest(crc32_stats, "-o", tmp_path, status=2).stderr
    assert "is a file" in build_digest(crc32_stats, "-o", tmp_path / "thesis.tex", status=2).stderr
    assert contents(tmp_path) == {"thesis.tex": b"precious"}


def test_folders_that_a_build_system_made_in_advance_are_fine(build_digest, crc32_stats, tmp_path):
    (tmp_path / "p/share/whittle").mkdir(parents=True)
    build_digest(crc32_stats, "-o", tmp_path / "p")
    assert digest(tmp_path / "p", "crc32", "hex", "123456789") == "cbf43926"


def test_a_link_to_a_package_stays_a_link(build_digest, digest_stats, package, tmp_path):
    (tmp_path / "current").symlink_to(package)
    build_digest(digest_stats("crc16", "hex"), "-o", tmp_path / "current")
    assert (tmp_path / "current").is_symlink()
    assert digest(package, "crc16", "hex", "123456789") == "bb3d"


def test_builds_at_once_do_not_mix(build_digest, digest_stats, tmp_path):
    checks = {"crc16": "bb3d", "crc32": "cbf43926"}
    jobs = [(digest_stats(name, "hex"), tmp_path / out) for name in checks for out in (name, "contested")]
    with ThreadPoolExecutor(len(jobs)) as pool:
        list(pool.map(lambda job: build_digest(job[0], "-o", job[1]), jobs))
    for name, check in checks.items():
        assert digest(tmp_path / name, name, "hex", "123456789") == check
        assert len(manifest(tmp_path / name)["gates"]["crc"]) == 2
    assert contents(tmp_path / "contested") in [contents(tmp_path / name) for name in checks]


@pytest.mark.parametrize("step", ["configure", "install"])
def test_after_sigkill_the_package_is_whole_and_the_next_run_works(
    step, build_digest, digest_stats, digest_copy, package
):
    # The project's own CMake code kills cc-build, which is CMake's parent, and then CMake.
    kill = 'execute_process(COMMAND sh -c [[kill -9 $(cut -d" " -f4 /proc/$PPID/stat) $PPID]])'
    code = f"if(DEFINED ENV{{DIE}})\n{kill}\nendif()\n"
    with (digest_copy / "CMakeLists.txt").open("a") as file:
        file.write(code if step == "configure" else f"install(CODE [=[{code}]=])\n")
    before = contents(package.parent)
    arguments = [digest_stats("crc16", "hex"), "-o", package]
    build_digest(*arguments, source=digest_copy, env={"DIE": 1}, status=-signal.SIGKILL)
    assert contents(package.parent) == before
    build_digest(*arguments, source=digest_copy)
    assert digest(package, "crc16", "hex", "123456789") == "bb3d"


def test_what_a_killed_build_left_running_keeps_its_folder_locked(build_digest, digest_copy, tmp_path):
    os.mkfifo(gate := tmp_path / "gate")
    script = f'kill -9 $(cut -d" " -f4 /proc/$PPID/stat); read line < {gate}'
    with (digest_copy / "CMakeLists.txt").open("a") as file:
        file.write(f"execute_process(COMMAND sh -c [[{script}]])\n")
    environment = {"WHITTLE_CACHE": tmp_path / "cache"}
    arguments = ["--mode", "off", "-o", tmp_path / "p"]
    build_digest(*arguments, source=digest_copy, env=environment, status=-signal.SIGKILL)
    lock = tmp_path / "cache/builds/latest/lock"
    with gate.open("w"):
        run("flock", "--nonblock", lock, "true", status=1)
    run("flock", lock, "true", timeout=120)


def test_a_matching_full_build_is_made_with_the_same_compiler_and_flags(
    cc, build_digest, crc32_stats, tmp_path
):
    cache = {"WHITTLE_CACHE": tmp_path / "cache"}
    build_digest(
        crc32_stats, "-o", tmp_path / "p", env=cache | {"CXX": "clang++-19", "CXXFLAGS": "-fno-rtti"}
    )

    result = cc("cc-size", tmp_path / "p", "--json", env=cache)

    assert "building a full Digest with Clang" in result.stderr
    assert (
        manifest(Path(json.loads(result.stdout)["reference"]))["options"]
        == manifest(tmp_path / "p")["options"]
    )


def test_cross_compiles_with_stats_from_this_machine(build_digest, crc32_stats, tmp_path):
    toolchain = REPO / "cmake_modules/toolchains/aarch64-linux-gnu.cmake"
    build_digest(crc32_stats, "--toolchain", toolchain, "-o", tmp_path / "p")
    assert manifest(tmp_path / "p")["target"] == "aarch64-linux"
    emulated = ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", tmp_path / "p/bin/digest"]
    assert run(*emulated, "crc32", "hex", "123456789").stdout == "cbf43926\n"


def test_adding_to_a_package_keeps_its_target_and_options(build_digest, crc32_stats, digest_stats, tmp_path):
    package = tmp_path / "p"
    choices = ["--toolchain", "aarch64-linux-gnu", "-DCMAKE_BUILD_TYPE=MinSizeRel", "-DCMAKE_SKIP_RPATH=ON"]
    build_digest(crc32_stats, *choices, "-o", package, env={"LDFLAGS": "-Wl,-z,now"})
    before = manifest(package)

    more = digest_stats("crc16", "hex")
    build_digest(package / "share/whittle/manifest.json", more, "-DCMAKE_SKIP_RPATH=OFF", "-o", package)

    after = manifest(package)
    assert after["target"] == "aarch64-linux"
    assert after["options"] == before["options"] | {"CMAKE_SKIP_RPATH": "OFF"}
    assert after["gates"] != before["gates"]
    build_digest(package, "-o", tmp_path / "another")
    assert manifest(tmp_path / "another")["options"] == after["options"]


def test_compiler_flags_and_definitions_reach_the_build_and_the_manifest(build_digest, crc32_stats, tmp_path):
    environment = {"CXX": "clang++-19", "LDFLAGS": "-Wl,-rpath,/from-ldflags"}
    definitions = ["-DCMAKE_SHARED_LIBRARY_SUFFIX_CXX=.so.7", "-DTYPO:BOOL=ON"]
    result = build_digest(crc32_stats, *definitions, "-o", tmp_path / "p", env=environment)
    assert result.stderr.count("does not use") == result.stderr.count("does not use -DTYPO") == 1
    assert b"/from-ldflags" in (tmp_path / "p/lib/libdigest.so.7").read_bytes()
    assert manifest(tmp_path / "p")["compiler"]["id"] == "Clang"
    assert manifest(tmp_path / "p")["options"] == {
        "CMAKE_SHARED_LIBRARY_SUFFIX_CXX": ".so.7",
        "ENV{LDFLAGS}": "-Wl,-rpath,/from-ldflags",
        "TYPO": "ON",
    }


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--mode", "fast"], "must be on, off or collect"),
        (["--mode", "off"], "takes no stats"),
        (["-DNAME"], "-DNAME=VALUE"),
        (["-DSELECTIVE_BUILD=OFF"], "use --mode"),
        (["--toolchain", "absent.cmake"], "absent.cmake does not exist"),
        (["--isa", "avx2"], "--isa does not apply"),
        (["-i", "in.npz"], "need a model"),
    ],
)
def test_bad_usage(arguments, cause, build_digest, crc32_stats, tmp_path):
    assert cause in build_digest(crc32_stats, *arguments, "-o", tmp_path / "p", status=2).stderr
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("cmake", "cause"),
    [
        (None, "it has no CMakeLists.txt"),
        ("", "never call cc_selective_build()"),
        ("find_package(WhittleTools)\nadd_library(a a.c)\ncc_selective_build(a)", "installs nothing"),
    ],
)
def test_projects_that_cannot_be_packaged(cmake, cause, build_digest, tmp_path):
    (tmp_path / "a.c").write_text("int a;\n")
    if cmake is not None:
        (tmp_path / "CMakeLists.txt").write_text(
            f"cmake_minimum_required(VERSION 3.22)\nproject(A C)\n{cmake}"
        )
    assert cause in build_digest("--mode", "collect", "-o", tmp_path / "p", source=tmp_path, status=2).stderr
