"""A package is built with the user's settings, and checked before it replaces another."""

import json
import tarfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from toolchain.projects import GATED_SOURCE, GATED_TARGET, TARGET, saying, write_old, write_project
from toolchain.support import REPO, contents, manifest, run, write_stats

BOARD = (REPO / "cmake_modules/toolchains/aarch64-linux-gnu.cmake").read_text()
WORD = 'add_compile_definitions(WORD="${WORD}")'


@pytest.fixture
def build(cc, tmp_path, monkeypatch):
    """Builds the folder `project` into `package`."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("WHITTLE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("CCACHE_DIR", str(tmp_path / "ccache"))
    return lambda *arguments, **options: cc(
        "cc-build", "--source", "project", "-o", "package", *arguments, **options
    )


def said(*arguments):
    return run("package/bin/say", *arguments).stdout.strip()


def test_the_cache_keeps_no_option_and_no_search_result(build):
    def configure(default, prefix):
        cmake = f'option(LOUD "" {default})\nfind_file(FOUND word.txt)\nfile(READ "${{FOUND}}" word)\n'
        write_project("project", saying("WORD"), f'{cmake}set(WORD "${{word}}-${{LOUD}}")\n{WORD}')
        write_old(f"{prefix}/include/word.txt", prefix)
        build("--mode", "off", env={"CMAKE_PREFIX_PATH": Path(prefix).absolute()})
        return said()

    assert configure("OFF", "one") == "one-OFF"
    assert configure("ON", "two") == "two-ON"


def test_outside_headers_and_compilers_count_by_their_contents(build, tmp_path):
    cmake = "include_directories(../first ../second)"
    write_project("project", saying("WORD TAIL", "#include <word.h>"), cmake)
    (tmp_path / "first").mkdir()
    sloppy = {"CCACHE_SLOPPINESS": "file_stat_matches,file_stat_matches_ctime", "CC": tmp_path / "compiler"}

    def after(file, text):
        write_old(file, text)
        Path("compiler").chmod(0o755)
        build("--mode", "off", env=sloppy)
        return said()

    compiler = '#!/bin/sh\nexec gcc \'-DTAIL="%s"\' "$@"\n'
    write_old("compiler", compiler % "1")
    assert after("second/word.h", '#define WORD "old"') == "old1"
    assert after("second/word.h", '#define WORD "new"') == "new1"
    assert after("first/word.h", '#define WORD "top"') == "top1"
    assert after("compiler", compiler % "2") == "top2"

    run("ccache", "--zero-stats")
    assert after("unused.txt", "") == "top2"
    assert "cache_miss\t0\n" in run("ccache", "--print-stats").stdout


@pytest.mark.parametrize(
    ("arguments", "environment"),
    [
        ([], {"CMAKE_TOOLCHAIN_FILE": "{}"}),
        (["-DCMAKE_TOOLCHAIN_FILE={}"], {}),
        (["-DCMAKE_PROJECT_INCLUDE={}"], {}),
        (["-DCMAKE_PROJECT_INCLUDE_BEFORE={}"], {}),
        ([], {"CC": "ccache gcc -DCHOSEN"}),
    ],
)
def test_the_users_settings_reach_collecting_the_package_and_its_reference(build, arguments, environment):
    Path("settings.cmake").write_text("add_compile_definitions(CHOSEN)\n")
    write_project("project", saying('"chosen"', "#ifndef CHOSEN\n#error a setting was ignored\n#endif"))
    file = Path("settings.cmake").absolute()
    environment = {name: value.format(file) for name, value in environment.items()}

    build(*[argument.format(file) for argument in arguments], "--", "say", env=environment)

    assert said() == "chosen"
    assert "ccache" not in json.dumps(manifest(Path("package")))


@pytest.mark.parametrize(
    ("cmake", "environment", "expected"),
    [
        ("", {}, "Release"),
        ("", {"CMAKE_BUILD_TYPE": "MinSizeRel"}, "MinSizeRel"),
        ("if(NOT CMAKE_BUILD_TYPE)\nset(CMAKE_BUILD_TYPE Debug)\nendif()", {}, "Debug"),
        ("if(NEVER)\nset(CMAKE_BUILD_TYPE Debug)\nendif()", {}, "Release"),
    ],
)
def test_release_is_only_the_last_resort(build, cmake, environment, expected):
    write_project("project", saying("WORD"), f"{cmake}\nset(WORD ${{CMAKE_BUILD_TYPE}})\n{WORD}")
    build("--mode", "off", env=environment)
    assert said() == expected


def test_no_flag_that_changes_behaviour_is_forced(build):
    cmake = 'string(LENGTH "${CMAKE_SOURCE_DIR}/" length)\nadd_compile_definitions(LENGTH=${length})'
    write_project("project", saying("__FILE__ + LENGTH"), cmake)
    build("-DCMAKE_EXPORT_COMPILE_COMMANDS=ON", "--", "say")
    assert said() == "say.c"
    # The reference was built last.
    (reference,) = json.loads(Path("cache/builds/latest/build/compile_commands.json").read_text())
    flags = {flag for flag in reference["command"].split() if flag.startswith("-f")}
    assert {flag.split("=")[0] for flag in flags} == {"-fdebug-prefix-map"}


def test_the_users_prefix_map_applies_to_the_copy(build, tmp_path):
    write_project("project", saying("__FILE__"))
    build("--mode", "off", env={"CFLAGS": f"-ffile-prefix-map={tmp_path}/project=here"})
    assert said() == "here/say.c"


@pytest.mark.parametrize("target", [TARGET, GATED_TARGET])
def test_the_users_tree_is_not_written_to(build, target):
    project = write_project("project", saying('"a"'), 'file(WRITE "${CMAKE_SOURCE_DIR}/litter" "")', target)
    before = contents(project)
    build("--mode", "off")
    assert contents(project) == before


def test_files_outside_the_prefix_are_kept_and_folders_have_their_modes(build):
    cmake = """
        install(FILES say.c DESTINATION /etc/say)
        install(DIRECTORY DESTINATION secret DIRECTORY_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE)
    """
    write_project("project", saying('"a"'), cmake)
    build("--mode", "off", umask=0o077)
    assert list(contents(Path("package/outside-prefix"))) == ["etc/say/say.c"]
    assert [Path("package", name).stat().st_mode & 0o777 for name in ("bin", "secret")] == [0o755, 0o700]


@pytest.fixture
def gated(build):
    write_project("project", GATED_SOURCE, f"set(WORD word)\n{WORD}", GATED_TARGET)
    return build


def stats_for(gate):
    return write_stats(Path(f"{gate}.csv"), ("cc.source", "Say 0"), ("say", gate))


def test_a_build_from_stats_says_that_nothing_was_verified(gated):
    assert "Nothing was verified" in gated(stats_for("word")).stdout
    assert json.loads(gated(stats_for("word"), "--json").stdout)["verdict"] == "none"


def test_builds_that_add_to_one_package_at_once_lose_nothing(gated, tmp_path):
    scopes = "".join(f'void {name}(void) {{ CC_SCOPE(say, "{name}"); }}\n' for name in "abc")
    Path("project/say.c").write_text(GATED_SOURCE + scopes)
    gated(stats_for("word"))

    def add(gate):
        gated("package", stats_for(gate), env={"WHITTLE_CACHE": tmp_path / gate})

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(add, "abc"))
    assert manifest(Path("package"))["gates"] == {"say": ["a", "b", "c", "word"]}


def test_a_package_from_an_archive_asks_for_its_settings(gated):
    gated(stats_for("word"), "-DTOKEN=secret", "--archive", "tar.gz")
    with tarfile.open(min(Path("package/dist").glob("*.tar.gz"), key=lambda file: len(file.name))) as archive:
        (member,) = [member for member in archive if member.name.endswith("manifest.json")]
        Path("package/share/whittle/manifest.json").write_bytes(archive.extractfile(member).read())

    assert "-DTOKEN" in gated("package", stats_for("more"), status=2).stderr
    gated("package", stats_for("more"), "-DTOKEN=other")
    assert manifest(Path("package"))["options"] == {"TOKEN": "other"}


def test_piped_input_reaches_every_run(gated):
    gated("--", "sh", "-c", "read word && say $word", input="hello\n")
    assert manifest(Path("package"))["gates"] == {"say": ["more"]}


def test_only_the_verified_files_are_published(gated):
    gated("--", "sh", "-c", "say && touch {pkg}/litter")
    assert not Path("package/litter").exists()
    before = contents(Path("package"))
    result = gated("--", "sh", "-c", "say && echo >>{pkg}/bin/say", status=1)
    assert "bin/say" in result.stderr
    assert contents(Path("package")) == before


def test_a_failed_size_check_keeps_the_last_good_package(gated):
    gated(stats_for("word"))
    before = contents(Path("package"))
    with Path("project/say.c").open("a") as file:
        file.write(
            "#if CC_MODE == CC_MODE_ON\n__attribute__((used, retain)) char big[200000] = {1};\n#endif\n"
        )
    assert "did not pass cc-size" in gated("--archive", "tar.gz", "--", "say", status=1).stderr
    assert contents(Path("package")) == before
    assert not list(Path().rglob("*.tar.gz"))


def test_a_cross_build_collects_with_the_options_and_is_verified_under_the_emulator(build):
    source = GATED_SOURCE.replace("argc > 1", "argc > LIMIT")
    write_project("project", source, 'add_compile_definitions(WORD="word" LIMIT=${LIMIT}+0)', GATED_TARGET)
    arguments = ("--toolchain", "aarch64-linux-gnu", "-DLIMIT=5", "--json", "--", "say")
    assert json.loads(build(*arguments, env={"CFLAGS": "-mcpu=cortex-a53"}).stdout)["verdict"] == "pass"
    assert manifest(Path("package"))["gates"] == {"say": ["word"]}


def test_without_an_emulator_the_host_can_only_fail_it(gated):
    Path("board.cmake").write_text(BOARD.replace("qemu-aarch64", "no-such-emulator"))
    board = ("--toolchain", "board.cmake")
    assert "--allow-unverified" in gated(*board, "--", "say", status=3).stderr
    assert not Path("package").exists()

    report = json.loads(gated(*board, "--allow-unverified", "--json", "--", "say").stdout)
    assert (report["verdict"], report["verify"]["allow_unverified"]) == ("inconclusive", True)
    assert report["verify"]["host"]["verdict"] == "pass"
    assert manifest(Path("package"))["unverified"] is True

    # This workload passes another gate once it is no longer collected.
    fickle = 'if [ -n "$CC_COLLECT_PREFIX" ]; then say; else say more; fi'
    gated(*board, "--allow-unverified", "--", "sh", "-c", fickle, status=1)
