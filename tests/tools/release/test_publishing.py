"""Archives pass the checks of the places that they are published in."""

import sys
import zipfile
from pathlib import Path

import pytest

from commands.support import run

PROJECT = """cmake_minimum_required(VERSION 3.22)
project(Summer C)
add_library(summer SHARED summer.c)
set_target_properties(summer PROPERTIES SOVERSION 1)
target_link_libraries(summer PRIVATE z)
add_executable(summer-tool tool.c)
target_link_libraries(summer-tool summer)
install(TARGETS summer summer-tool)
"""
LICENCE = "Copyright 2026 The Summer project. Anyone may use this.\n"


@pytest.fixture(scope="module")
def dist(cc, package, tmp_path_factory):
    folder = tmp_path_factory.mktemp("published") / "package"
    cc("cc-build", package, "--archive", "tar.gz,deb,wheel", "--archive-version", "1.4rc1", "-o", folder)
    return folder / "dist"


def one(folder, pattern):
    (file,) = Path(folder).glob(pattern)
    return file


def lintian_errors(deb):
    return [
        line for line in run("lintian", "--fail-on=none", deb).stdout.splitlines() if line.startswith("E:")
    ]


def test_the_wheel_suits_an_index(dist):
    wheel = one(dist, "*.whl")

    has_data_descriptor = 0x08
    assert not any(member.flag_bits & has_data_descriptor for member in zipfile.ZipFile(wheel).infolist())
    run(sys.executable, "-m", "twine", "check", "--strict", wheel)
    shown = " ".join(run(sys.executable, "-m", "auditwheel", "show", wheel).stdout.split())
    assert f'following platform tag: "{wheel.stem.split("-")[-1]}"' in shown


def test_the_deb_suits_debian(dist):
    deb = one(dist, "*.deb")

    assert lintian_errors(deb) == []
    run("dpkg", "--compare-versions", run("dpkg-deb", "--field", deb, "Version").stdout.strip(), "lt", "1.4")


def test_every_archive_has_the_notices(dist):
    for tarball in dist.glob("*.tar.gz"):
        assert "THIRD-PARTY-NOTICES.txt" in run("tar", "-tf", tarball).stdout
    assert any("THIRD-PARTY" in name for name in zipfile.ZipFile(one(dist, "*.whl")).namelist())


@pytest.mark.parametrize("version", ["1.4beta", "1..4", "1.4+a+b", "1.x"])
def test_a_version_that_pip_would_refuse(cc, package, version):
    result = cc("cc-build", package, "--archive", "wheel", "--archive-version", version, "-o", "p", status=2)

    assert f"'{version}' must be like" in result.stderr


def test_cmake_finds_the_package_through_a_link_to_lib(dist):
    run("dpkg-deb", "--extract", one(dist, "*.deb"), "root")
    Path("root/lib").symlink_to("usr/lib")
    Path("app.c").write_text("#include <whittle/whittle.h>\nint main(void) { return !whittle_version(); }")
    Path("CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.22)\nproject(App C)\nfind_package(Whittle REQUIRED)\n"
        "add_executable(app app.c)\ntarget_link_libraries(app Whittle::whittle)\n"
    )

    run("cmake", "-S.", "-Bbuild", f"-DCMAKE_PREFIX_PATH={Path('root').absolute()}")
    run("cmake", "--build", "build")
    run("build/app")


def test_the_deb_of_another_project_has_its_dependencies_and_its_licence(cc):
    Path("source").mkdir()
    for name, text in {
        "CMakeLists.txt": PROJECT,
        "summer.c": "#include <stdio.h>\n#include <zlib.h>\nlong sum(void) { return puts(zlibVersion()); }\n",
        "tool.c": '#include <stdio.h>\nlong sum(void);\nint main(void) { printf("%ld", sum()); }\n',
        "LICENSE": LICENCE,
        "license-key.txt": "a secret",
    }.items():
        Path("source", name).write_text(text)

    cc("cc-build", "--source", "source", "--mode", "off", "--archive", "deb,tar.gz", "-o", "p")

    deb = one("p/dist", "*.deb")
    depends = run("dpkg-deb", "--field", deb, "Depends").stdout
    assert sorted(part.split()[0] for part in depends.split(",")) == ["libc6", "zlib1g"]
    assert lintian_errors(deb) == []
    listing = run("tar", "-tf", one("p/dist", "*linux.tar.gz")).stdout
    assert "share/doc/summer/LICENSE" in listing and "license-key" not in listing
