"""The C example, as an application that a user collects from and verifies."""

import math
import os
import shutil
import struct

import pytest

from commands.support import run

SHAPES = ["circle", "square", "triangle", "cross"]


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def link(repo, tmp_path_factory):
    def build(package, *options):
        folder = tmp_path_factory.mktemp("classify")
        flags = "-DCMAKE_C_FLAGS=-Wall -Wextra -pedantic -Werror"
        run(
            "cmake",
            "-S",
            repo / "examples/classify",
            "-B",
            folder,
            f"-DCMAKE_PREFIX_PATH={package}",
            flags,
            *options,
        )
        run("cmake", "--build", folder)
        return folder / "classify"

    return build


@pytest.fixture(scope="module")
def application(link, full_package):
    """Its DT_RPATH names the full build, which LD_LIBRARY_PATH cannot override."""
    return link(full_package, "-DCMAKE_EXE_LINKER_FLAGS=-Wl,--disable-new-dtags")


@pytest.fixture(scope="module")
def package(cc, application, example_model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("application")
    cc("cc-collect", "-o", folder / "stats/run", "--", application, example_model)
    (stats,) = (folder / "stats").iterdir()
    cc("cc-build", stats, "-o", folder / "package")
    return folder / "package"


def test_it_is_collected_and_verified(cc, package, application, example_model):
    assert "Verified" in cc("cc-verify", package, "--", application, example_model).stdout
    assert cc("cc-size", package).stderr == ""


@pytest.mark.parametrize("static", [False, True])
def test_linked_with_its_package_it_knows_every_shape(link, package, example_model, static):
    program = link(package, f"-DCLASSIFY_STATIC={static}")

    lines = run(program, example_model).stdout.splitlines()

    assert [line.split(":")[0] for line in lines] == [f"drew a {shape}, saw a {shape}" for shape in SHAPES]
    assert ("libwhittle" in run("readelf", "--dynamic", program).stdout) != static
    assert "missing.onnx" in run(program, "missing.onnx", status=1).stderr


def test_it_links_through_pkg_config(repo, package, application, example_model):
    found = {"PKG_CONFIG_PATH": f"{package}/lib/pkgconfig", "LD_LIBRARY_PATH": f"{package}/lib"}
    flags = run("pkg-config", "--cflags", "--libs", "whittle", env=os.environ | found).stdout.split()
    run("cc", repo / "examples/classify/classify.c", *flags, "-lm", "-o", "classify")

    assert (
        run("./classify", example_model, env=os.environ | found).stdout
        == run(application, example_model).stdout
    )


def test_a_fault_in_the_package_is_found(cc, package, application, example_model, tmp_path):
    faulty = shutil.copytree(package, tmp_path / "faulty")
    library = faulty / "lib/libwhittle.so"
    # Softmax's exponential starts by multiplying with log2(e).
    right, wrong = struct.pack("f", math.log2(math.e)), struct.pack("f", 1.2)
    assert right in library.read_bytes()
    library.write_bytes(library.read_bytes().replace(right, wrong))

    assert (
        "standard output differs"
        in cc("cc-verify", faulty, "--", application, example_model, status=1).stdout
    )
    assert "'probabilities' differs" in cc("cc-verify", faulty, "-m", example_model, status=1).stdout


def test_a_static_application_has_to_be_relinked(cc, link, package, instrumented_package, example_model):
    static = link(package, "-DCLASSIFY_STATIC=ON")

    assert "relinked" in cc("cc-collect", "-o", "run", "--", static, example_model, status=1).stderr
    assert "relinked" in cc("cc-verify", package, "--", static, example_model, status=1).stdout
    cc("cc-collect", "-o", "run", "--", link(instrumented_package, "-DCLASSIFY_STATIC=ON"), example_model)
