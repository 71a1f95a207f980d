"""Archives hold all that a project installs, and nothing about its builder."""

import json
import re
import shutil
import subprocess
import tarfile
from pathlib import Path

import pytest

from commands.support import run

PROJECT = """cmake_minimum_required(VERSION 3.20)
project(tool C)
add_executable(tool main.c)
target_include_directories(tool PRIVATE ${DEPS})
install(TARGETS tool)
"""
EXTRAS = """target_compile_definitions(tool PRIVATE UNUSED=${API_TOKEN})
install(FILES main.c DESTINATION share/tool RENAME private PERMISSIONS OWNER_READ)
install(PROGRAMS main.c DESTINATION libexec RENAME helper PERMISSIONS OWNER_READ OWNER_EXECUTE SETUID)
install(DIRECTORY DESTINATION var/spool DIRECTORY_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE)
install(FILES main.c DESTINATION /etc/tool RENAME tool.conf)
install(CODE [[file(CREATE_LINK tool $ENV{DESTDIR}${CMAKE_INSTALL_PREFIX}/share/current SYMBOLIC)]])
"""
ARCHIVES = ("--archive", "tar.gz,deb")


def build(cc, folder, rules, *options, body="", flags="", status=0):
    source, deps = folder / "planted-source", folder / "planted-deps/include"
    deps.mkdir(parents=True, exist_ok=True)
    source.mkdir(exist_ok=True)
    (source / "CMakeLists.txt").write_text(PROJECT + rules)
    (deps / "dep.h").write_text("#include <stdio.h>\n[[gnu::noipa]] int twice(int n) { return 2 * n; }\n")
    (source / "main.c").write_text(
        f'#include "dep.h"\nint main(int n, char** v) {{ {body} return twice(n); }}'
    )
    return cc(
        *("cc-build", "--source", source, "--mode", "off", "-o", folder / "pkg", *ARCHIVES),
        *(f"-DDEPS={deps}", "-DAPI_TOKEN=planted-token", *options),
        env={"CFLAGS": flags, "WHITTLE_CACHE": folder / "planted-cache"},
        status=status,
    )


@pytest.fixture(scope="module", params=["-g3", "-gdwarf-4"])
def unpacked(cc, tmp_path_factory, request):
    folder = tmp_path_factory.mktemp("archives")
    (folder / "planted.cmake").write_text("set(CMAKE_FIND_ROOT_PATH /planted/sysroot)\n")
    options = ("--toolchain", folder / "planted.cmake", "-DCMAKE_BUILD_TYPE=MinSizeRel")
    build(cc, folder, EXTRAS, *options, flags=f"{request.param} -frandom-seed=planted-flag")
    (deb,) = folder.glob("pkg/dist/*.deb")
    (folder / "deb.tar").write_bytes(subprocess.check_output(["dpkg-deb", "--fsys-tarfile", deb]))
    run("dpkg-deb", "--raw-extract", deb, folder / "deb")
    (folder / "tar").mkdir()
    for file in folder.glob("pkg/dist/*.tar.gz"):
        run("tar", "-xf", file, "--strip-components=1", "-C", folder / "tar")
    return folder


@pytest.mark.parametrize(
    ("pattern", "prefix", "root"),
    [("pkg/dist/*linux.tar.gz", "", "outside-prefix/"), ("deb.tar", "usr/", "")],
)
def test_modes_links_and_files_outside_the_prefix_are_kept(unpacked, pattern, prefix, root):
    with tarfile.open(*unpacked.glob(pattern)) as archive:
        members = {member.name.partition("/")[2]: member for member in archive}

    modes = {"share/tool/private": 0o400, "libexec/helper": 0o4500, "var/spool": 0o700, "bin/tool": 0o755}
    assert {name: members[prefix + name].mode for name in modes} == modes
    assert members[prefix + "share/current"].linkname == "tool"
    assert members[root + "etc/tool/tool.conf"].isfile()
    assert (unpacked / "deb/DEBIAN/conffiles").read_text() == "/etc/tool/tool.conf\n"


def test_no_byte_tells_of_the_builder_and_debugging_still_works(unpacked, tmp_path):
    (debug,) = unpacked.glob("tar/lib/debug/**/*.debug")
    (original,) = unpacked.glob("pkg/lib/debug/**/*.debug")
    for file, name in ((debug, "shipped"), (original, "kept")):
        run("objcopy", "--decompress-debug-sections", file, tmp_path / name)
    files = [tmp_path / "shipped", *unpacked.glob("tar/**/*"), *unpacked.glob("deb/**/*")]

    assert b"planted-deps" in (tmp_path / "kept").read_bytes()
    for file in filter(Path.is_file, files):
        assert re.findall(rb"planted.{0,12}|" + re.escape(bytes(unpacked)), file.read_bytes()) == [], file
    (address,) = re.findall(r"(\w+) T twice", run("nm", debug).stdout)
    shipped, kept = (run("addr2line", "-s", "-e", file, address).stdout for file in (debug, original))
    assert shipped == kept and kept.endswith(":2\n")


def test_the_manifest_names_the_settings_without_their_values(unpacked):
    shipped = json.loads((unpacked / "tar/share/whittle/manifest.json").read_text())

    assert shipped["options"]["CMAKE_BUILD_TYPE"] == "MinSizeRel"
    assert {shipped["options"][name] for name in ("API_TOKEN", "DEPS", "ENV{CFLAGS}")} == {"<withheld>"}
    assert shipped["toolchain"] == "<withheld>"


@pytest.mark.parametrize(
    ("content", "cause"),
    [("${CMAKE_BINARY_DIR}/lib", "holds the path"), ("-DT=${API_TOKEN}", "holds the value of API_TOKEN")],
)
def test_a_file_that_tells_of_the_builder_stops_the_build(cc, tmp_path, content, cause):
    rules = f"""file(WRITE ${{CMAKE_BINARY_DIR}}/tool.pc "Cflags: {content}")
        install(FILES ${{CMAKE_BINARY_DIR}}/tool.pc DESTINATION lib/pkgconfig)"""

    assert f"lib/pkgconfig/tool.pc {cause}" in build(cc, tmp_path, rules, status=2).stderr
    assert not (tmp_path / "pkg").exists()


@pytest.mark.parametrize(
    ("option", "packing"),
    [
        ("API_KEY_PROD=planted-value", "FORMAT raw COMPRESSION GZip"),
        ("GITHUB_PAT=planted-value", "FORMAT zip"),
        ("DATABASE=postgres://me:planted@example.com/db", "FORMAT gnutar COMPRESSION XZ"),
    ],
)
def test_a_secret_in_a_compressed_file_stops_the_build(cc, tmp_path, option, packing):
    name = option.partition("=")[0]
    rules = f"""file(WRITE ${{CMAKE_BINARY_DIR}}/page "uses ${{{name}}}")
        file(ARCHIVE_CREATE OUTPUT ${{CMAKE_BINARY_DIR}}/packed PATHS ${{CMAKE_BINARY_DIR}}/page {packing})
        install(FILES ${{CMAKE_BINARY_DIR}}/packed DESTINATION share)"""

    assert (
        f"share/packed holds the value of {name}"
        in build(cc, tmp_path, rules, f"-D{option}", status=2).stderr
    )


def test_the_advice_for_a_path_in_a_program_works(cc, tmp_path):
    said = build(cc, tmp_path, "", body="puts(__FILE__);", status=2).stderr

    build(cc, tmp_path, "", body="puts(__FILE__);", flags=re.search(r"-ffile-prefix-map=\S+", said)[0])


def test_models_lose_their_folders(cc, example_model, new_model):
    models = []
    for folder, model in (("planted-a", example_model), ("planted-b", new_model)):
        Path(folder).mkdir()
        models += ["-m", shutil.copy(model, f"{folder}/model.onnx")]
    cc("cc-collect", "-o", "stats/run", *models)

    cc("cc-build", "stats", "--archive", "tar.gz,wheel", "-o", "pkg")

    for file in Path("pkg/dist").glob("*.[gw]*"):
        shutil.unpack_archive(file, "out", "zip" if file.suffix == ".whl" else "gztar")
    manifests = [json.loads(file.read_text()) for file in Path("out").rglob("manifest.json")]
    names = [model["name"].partition("#")[0] for each in manifests for model in each["models"]]
    assert names == ["model.onnx"] * 4
    assert [
        file for file in Path("out").rglob("*.*") if file.is_file() and b"planted" in file.read_bytes()
    ] == []
