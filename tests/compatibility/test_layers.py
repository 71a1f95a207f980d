"""Dependencies point one way, as docs/architecture.md lists the folders."""

import re

import pytest

SYSTEM_HEADER = re.compile(
    r"#include <(sys/.*|(unistd|fcntl|pthread|sched|dlfcn|cpuid)\.h|c(setjmp|signal|time|fenv|errno))>"
)


def listed_folders(repo, root):
    """By row of the table. Those of one row may not use each other either."""
    table = (repo / "docs/architecture.md").read_text().partition(f"Inside `{root}/`")[2].split("\n\n")[1]
    rows = [re.findall(r"`([\w/-]+)/`", row.split("|")[1]) for row in table.splitlines()[2:]]
    return {folder: number for number, row in enumerate(rows) for folder in row}


def upward_includes(root, rows):
    for file in root.rglob("*.[ch]pp"):
        own = file.parent.relative_to(root).as_posix()
        for included in re.findall(r'#include "([\w/]+)/\w+\.[ch]pp"', file.read_text()):
            if included != own and rows[included] <= rows[own]:
                yield f"{own}/{file.name} includes {included}/"


@pytest.mark.parametrize("root", ["runtime", "tools/lib"])
def test_a_folder_includes_only_those_below_it(repo, root):
    rows = listed_folders(repo, root)

    assert {
        file.parent.relative_to(repo / root).as_posix() for file in (repo / root).rglob("*.[ch]pp")
    } == set(rows)
    assert list(upward_includes(repo / root, rows)) == []


def test_an_upward_include_in_a_nested_folder_is_found(tmp_path):
    (tmp_path / "ops/shared").mkdir(parents=True)
    (tmp_path / "ops/shared/a.cpp").write_text('#include "ops/nn/b.hpp"\n#include "base/c.hpp"\n')

    found = upward_includes(tmp_path, {"ops/nn": 0, "ops/shared": 1, "base": 2})

    assert list(found) == ["ops/shared/a.cpp includes ops/nn/"]


def test_each_command_has_a_folder_of_its_name(repo, build_dir):
    folders = {folder.name for folder in (repo / "tools/commands").iterdir() if folder.is_dir()}

    assert folders == {program.name for program in (build_dir / "bin").glob("cc-*")}


def test_only_platform_touches_the_system(repo):
    folders = {
        file.relative_to(repo / "runtime").parts[0]
        for file in (repo / "runtime").rglob("*.[ch]pp")
        if SYSTEM_HEADER.search(text := file.read_text()) or re.search(r"\bgetenv\(|__asm__|setjmp", text)
    }

    assert folders == {"platform"}
