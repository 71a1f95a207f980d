"""pugixml, SQLite and libwebp, from Debian's source packages."""

import platform
import random
import shlex
import shutil
from pathlib import Path

import pytest

from annotate.debian import debian_source
from annotate.study import POLICIES, Study
from commands.support import run

pytestmark = pytest.mark.slow

XML_TOOL = """#include <iostream>
    #include "pugixml.hpp"
    int main(int argc, char** argv) {
      pugi::xml_document document;
      const pugi::xml_parse_result result = document.load_file(argv[1]);
      if (!result) return std::cout << result.description(), 0;
      if (argc > 2) return std::cout << pugi::xpath_query(argv[2]).evaluate_string(document), 0;
      document.save(std::cout);
    }"""
SQL_TOOL = r"""#include <stdio.h>
    #include "sqlite3.h"
    static int row(void* unused, int count, char** values, char** names) {
      for (int i = 0; i < count;
        ++i) printf("%s%c", values[i] ? values[i] : "NULL", i + 1 < count ? '|' : '\n');
      return 0;
    }
    int main(int argc, char** argv) {
      sqlite3* db;
      sqlite3_open(":memory:", &db);
      for (int i = 1; i < argc; ++i) if (sqlite3_exec(db, argv[i], row, 0, 0)) puts(sqlite3_errmsg(db));
      return sqlite3_close(db);
    }"""
TABLES = """create table t(id integer primary key, name text, score real); create table u(id, tag);
    create index by_name on t(name); insert into u values (1, 'x'), (2, 'y'), (2, null);
    insert into t values (1, 'ann', 1.5), (2, 'bo', 7), (3, 'cy', null), (4, 'bo', -2)"""


def run_own_tests(cc, source, folder, definitions, check):
    """In the gated copy, without gates and while collecting."""
    cc("cc-annotate", source, *definitions, "-o", folder / "copy")
    for mode in ("off", "collect"):
        cc("cc-build", "--source", folder / "copy", *definitions, "--mode", mode, "-o", folder / mode)
    check(lambda *command, **options: run(folder / "off/bin" / command[0], *command[1:], **options))
    check(
        lambda *command, **options: cc(
            "cc-collect",
            "-o",
            folder / "stats/run",
            "--package",
            folder / "collect",
            "--",
            *command,
            **options,
        )
    )


def document(rng, depth=3):
    attributes = "".join(f' a{n}="{rng.choice(["1", "x y", "&amp;", "é"])}"' for n in range(rng.randrange(3)))
    inner = "".join(document(rng, depth - 1) for _ in range(rng.randrange(4) if depth else 0))
    return f"<n{attributes}>{inner or rng.choice(['', 'text', '&lt;3', '<![CDATA[<]]>', '<!-- c -->'])}</n>"


def test_pugixml(cc, build_dir):
    study = Study(cc, build_dir / "annotate/pugixml", "lib/libpugixml.so", ("-DBUILD_SHARED_LIBS=ON",))
    shutil.copytree(debian_source("pugixml"), study.source)
    (study.source / "tool.cpp").write_text(XML_TOOL)
    with open(study.source / "CMakeLists.txt", "a") as cmake:
        cmake.write(
            "\nadd_executable(xml tool.cpp)\ntarget_link_libraries(xml pugixml)\ninstall(TARGETS xml)\n"
        )
    rng = random.Random(1)
    commands = []
    for number in range(320):
        text = document(rng)
        unusual = number >= 20 and rng.randrange(8)
        text = {
            1: text[: len(text) // 2],
            2: f'<?xml version="1.0"?><!DOCTYPE n [<!ELEMENT n ANY>]>{text}',
        }.get(unusual, text)
        (study.inputs / f"{number}.xml").write_text(text, encoding="utf-16" if unusual == 3 else "utf-8")
        commands.append(["xml", f"{number}.xml", *(["count(//n[@a0])"] if unusual == 4 else [])])
    study.build_untouched()
    study.minimize(commands[:20])

    counts = study.compare("unseen", commands[20:])

    assert study.shrinks_by("aggressive") > study.shrinks_by("careful") > 1.2
    assert all(counts[policy]["same"] > 100 and counts[policy]["stopped"] > 0 for policy in POLICIES)


def test_pugixml_passes_its_own_tests(cc, tmp_path):
    source = shutil.copytree(debian_source("pugixml"), tmp_path / "source")
    with open(source / "CMakeLists.txt", "a") as cmake:
        cmake.write(
            "\nset_target_properties(pugixml-check PROPERTIES EXCLUDE_FROM_ALL OFF)\n"
            "install(TARGETS pugixml-check)\n"
        )

    def check(launch):
        shutil.copytree(source / "tests/data", tmp_path / "tests/data", dirs_exist_ok=True)
        for mode in ("off", "collect"):  # it looks for its data beside itself
            shutil.copytree(source / "tests/data", tmp_path / mode / "bin/tests/data", dirs_exist_ok=True)
        assert "Success: " in launch("pugixml-check", cwd=tmp_path).stdout

    run_own_tests(cc, source, tmp_path, ["-DPUGIXML_BUILD_TESTS=ON", "-DCMAKE_BUILD_TYPE=None"], check)


@pytest.fixture(scope="module")
def sqlite_tree(tmp_path_factory):
    """The sources, with the amalgamation and the other files that SQLite's own build generates."""
    tree = shutil.copytree(debian_source("sqlite3"), tmp_path_factory.mktemp("sqlite") / "tree")
    run("./configure", "CFLAGS=-O0", cwd=tree)
    run("make", "sqlite3.c", cwd=tree)
    return tree


def statement(rng):
    column = rng.choice(
        ["id", "name", "score", "id * 2", "upper(name)", "length(name)", "round(score)", "name || id"]
    )
    test = rng.choice(
        ["id > 1", "name = 'bo'", "score is null", "id in (1, 3)", "name like 'b%'", "id between 2 and 3"]
    )
    return rng.choice(
        [
            f"select {column} from t where {test}",
            f"select {column} from t where {test} order by 1 desc limit 2",
            f"select name, count(*), sum({column}) from t group by name",
            f"select distinct {column} from t join u using (id) where {test}",
            f"update t set score = {column} where {test}; select * from t",
            f"delete from t where {test}; select count(*) from t",
            f"select {column} from t union select tag from u",
            f"select sum({column}) over (order by id) from t",
            f"select {column} from missing",
        ]
    )


def test_sqlite(cc, build_dir, sqlite_tree):
    study = Study(cc, build_dir / "annotate/sqlite", "lib/libsqlite.so", ("-DCMAKE_BUILD_TYPE=MinSizeRel",))
    study.source.mkdir()
    for name in ("sqlite3.c", "sqlite3.h"):
        shutil.copy(sqlite_tree / name, study.source)
    (study.source / "sql.c").write_text(SQL_TOOL)
    (study.source / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.22)\nproject(SQLite C)\nadd_library(sqlite SHARED sqlite3.c)\n"
        "add_executable(sql sql.c)\ntarget_link_libraries(sql sqlite)\n"
    )
    rng = random.Random(1)
    statements = list(dict.fromkeys(statement(rng) for _ in range(5000)))
    commands = [["sql", TABLES, text] for text in statements]
    study.build_untouched()
    study.minimize(commands[:20], "--app", study.folder / "untouched/bin/sql")

    counts = study.compare("unseen", commands[20:])

    assert study.shrinks_by("aggressive") > study.shrinks_by("careful") > 1.2
    assert counts["careful"]["same"] > counts["aggressive"]["same"] > 0
    assert counts["careful"].total() > 200
    assert counts["careful"]["stopped"] < counts["careful"].total() / 100


def test_sqlite_passes_its_own_tests(cc, sqlite_tree, tmp_path):
    """Its Makefile says how the test program is built. The scripts are those of its core SQL."""
    recipe = run("make", "--dry-run", "testfixture", cwd=sqlite_tree).stdout.replace("\\\n", " ")
    words = shlex.split(
        next(line for line in recipe.splitlines() if "-o testfixture" in line).replace(f"{sqlite_tree}/", "")
    )
    sources, flags, libraries = (
        [word for word in words if test(word)]
        for test in (
            lambda word: word.endswith(".c"),
            lambda word: word.startswith(("-D", "-I")),
            lambda word: word.startswith("-l"),
        )
    )
    (sqlite_tree / "CMakeLists.txt").write_text(
        f"cmake_minimum_required(VERSION 3.22)\nproject(SQLite C)\n"
        f"add_executable(testfixture {' '.join(sources)})\n"
        f"add_definitions({' '.join(flag for flag in flags if flag.startswith('-D'))})\n"
        f"include_directories({' '.join(flag[2:] for flag in flags if flag.startswith('-I'))})\n"
        f"target_link_libraries(testfixture {' '.join(libraries)} -lm)\n"
    )
    scripts = [
        "select1",
        "select4",
        "insert",
        "update",
        "delete3",
        "join",
        "where",
        "index",
        "trigger1",
        "view",
        "func",
        "expr",
        "trans",
        "window1",
        "alter",
    ]

    def check(launch):
        for script in scripts:
            assert (
                "\n0 errors out of "
                in launch("testfixture", sqlite_tree / f"test/{script}.test", cwd=tmp_path).stdout
            )

    run_own_tests(cc, sqlite_tree, tmp_path, ["-DCMAKE_BUILD_TYPE=None"], check)


def test_libwebp(cc, build_dir):
    unwanted = ["ANIM_UTILS", "GIF2WEBP", "IMG2WEBP", "VWEBP", "WEBPINFO", "WEBPMUX", "LIBWEBPMUX", "EXTRAS"]
    definitions = (
        "-DBUILD_SHARED_LIBS=ON",
        "-DCMAKE_C_FLAGS_RELEASE=-O2",
        *(f"-DWEBP_BUILD_{part}=OFF" for part in unwanted),
    )
    study = Study(cc, build_dir / "annotate/libwebp", "lib/libwebp.so", definitions)
    shutil.copytree(debian_source("libwebp"), study.source)
    study.build_untouched()
    rng = random.Random(1)
    commands = []
    for number in range(320):
        width, height = (rng.randint(1, 90) if number else 600 for _ in range(2))
        pixels = bytes(rng.randrange(40) + (at // 3 % width * 2) % 200 for at in range(width * height * 3))
        Path(study.inputs, "in.ppm").write_bytes(b"P6\n%d %d\n255\n" % (width, height) + pixels)
        unusual = number >= 20 and rng.randrange(8)
        encoding = {1: ["-lossless"], 2: ["-nostrong"]}.get(unusual, [])
        assert (
            study.run(
                "untouched",
                ["cwebp", "-q", str(rng.randrange(100)), *encoding, "in.ppm", "-o", f"{number}.webp"],
            ).returncode
            == 0
        )
        decoding = {3: ["-resize", "20", "20"], 4: ["-nofancy"], 5: ["-noasm"]}.get(unusual, [])
        commands.append(["dwebp", "-quiet", f"{number}.webp", *decoding, "-ppm", "-o", "-"])
    study.minimize(commands[:20])

    counts = study.compare("unseen", commands[20:])

    assert study.shrinks_by("aggressive") > study.shrinks_by("careful") > 1.2
    assert all(counts[policy]["same"] > 100 and counts[policy]["stopped"] > 0 for policy in POLICIES)
    # The workload ran with this CPU's kernels. Without SIMD, and on a CPU with less of it, others are chosen.
    old_cpu = ["qemu-x86_64", "-cpu", "qemu64"] if platform.machine() == "x86_64" else []
    for policy in POLICIES:
        expected = study.run("untouched", commands[1]).stdout
        assert study.run(policy, commands[1], old_cpu).stdout == expected
        assert study.run(policy, [*commands[1], "-noasm"]).stdout == expected
