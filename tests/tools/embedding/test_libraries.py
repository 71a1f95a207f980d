"""A package inside someone's program: beside another one, under a debugger, and when it crashes."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from onnx import helper

import whittle
from commands.support import port, report, run, save_model

USE = """#include <cstdio>
#include <%s/whittle.hpp>
void %s(const char* model) {
  const whittle::Session session(model);
  const float y = session.run({whittle::Value::tensor(std::vector<float>{0.5F}, {1})})[0].data<float>()[0];
  std::printf("%%s %%.4f\\n", whittle_package_id(), y);
}
"""
CRASH = """#include <execinfo.h>
#include <signal.h>
#include <unistd.h>
#include <whittle/whittle.h>
static void report(int signal) {
  void* frames[64];
  backtrace_symbols_fd(frames, backtrace(frames, 64), 1);
  _exit(0);
}
int main(int argc, char** argv) {
  whittle_session* session;
  whittle_value *input, *output;
  const int64_t dims[] = {1};
  signal(SIGSEGV, report);
  whittle_session_open(argv[1], 0, &session);
  whittle_tensor_wrap(WHITTLE_FLOAT32, dims, 1, (void*)64, 4, &input);
  whittle_session_run(session, (const whittle_value* const*)&input, 1, &output, 1);
  return 1;
}
"""


def manifest(package):
    return json.loads(Path(package, "share/whittle/manifest.json").read_text())


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    return {
        name: save_model(
            folder / f"{name}.onnx",
            [helper.make_node(name, ["x"], ["y"])],
            [port("x", shape=[1])],
            [port("y")],
        )
        for name in ("Sin", "Exp")
    }


@pytest.fixture(scope="module")
def plain(package_for, models):
    return package_for(models["Sin"])


@pytest.fixture(scope="module")
def named(cc, models, tmp_path_factory):
    """From stats, so that it needs no full build of its own."""
    folder = tmp_path_factory.mktemp("named")
    cc("cc-collect", "-o", "run", "-m", models["Exp"], cwd=folder)
    cc("cc-build", "run.pid*.csv", "--name", "vision", "--unwind-tables", "-o", "pkg", cwd=folder)
    return folder / "pkg"


@pytest.mark.parametrize("ending", ["so", "a"])
def test_two_packages_share_a_process(plain, named, models, ending):
    Path("sin.cpp").write_text(USE % ("whittle", "first"))
    Path("exp.cpp").write_text(USE % ("whittle", "second"))
    Path("main.cpp").write_text(
        "void first(const char*), second(const char*);\n"
        "int main(int, char** v) { first(v[1]), second(v[2]); }"
    )
    for source, package in (("sin.cpp", plain), ("exp.cpp", named)):
        run("g++", "-c", source, f"-I{package}/include")
    libraries = (plain / f"lib/libwhittle.{ending}", named / f"lib/libvision.{ending}")
    run("g++", "main.cpp", "sin.o", "exp.o", *libraries, f"-Wl,-rpath,{plain}/lib:{named}/lib")

    assert run("./a.out", models["Sin"], models["Exp"]).stdout.splitlines() == [
        f"{manifest(plain)['id']} {np.sin(0.5):.4f}",
        f"{manifest(named)['id']} {np.exp(0.5):.4f}",
    ]


def test_a_named_package_is_found_verified_and_added_to(cc, named, plain, models, full_package):
    Path("use.cpp").write_text(USE % ("vision", "use") + "int main() {}")
    Path("CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.22)\nproject(P CXX)\nfind_package(Whittle REQUIRED)\n"
        "find_package(vision REQUIRED)\nadd_executable(use use.cpp)\n"
        "target_link_libraries(use Whittle::whittle vision::whittle)"
    )
    run("cmake", "-B", "build", f"-DCMAKE_PREFIX_PATH={plain};{named}")
    run("cmake", "--build", "build")
    Path("both.c").write_text("#include <whittle/whittle.h>\n#include <vision/whittle.h>\n")
    assert (
        "only one package"
        in run("gcc", "-c", "both.c", f"-I{plain}/include", f"-I{named}/include", status=1).stderr
    )
    assert "soname: [libvision.so]" in run("readelf", "-d", named / "lib/libvision.so").stdout

    assert (
        "lib/libvision.a"
        in report(cc("cc-verify", named, "-m", models["Exp"], "--reference", full_package, "--json"))["files"]
    )
    shutil.copytree(named, "pkg")
    cc("cc-build", "pkg", "--keep", "Sin", "-o", "pkg", "--archive", "tar.gz")
    whittle.InferenceSession(models["Sin"], "pkg")
    assert (
        manifest("pkg")["id"] != manifest(named)["id"]
        and manifest("pkg")["options"] == manifest(named)["options"]
    )


@pytest.mark.parametrize("name", ["9lives", "my-model", "m"])
def test_a_name_that_cannot_work_is_refused(cc, name):
    assert (
        f"the name '{name}'" in cc("cc-build", "--keep", "Sin", "--name", name, "-o", "pkg", status=2).stderr
    )


@pytest.mark.slow
def test_a_program_is_collected_and_verified_through_its_named_package(cc, named, models):
    Path("use.cpp").write_text(
        (USE % ("whittle", "use")).replace("whittle_package_id()", '""')
        + "int main(int, char** v) { use(v[1]); }"
    )
    run("g++", "use.cpp", f"-I{named}/include", named / "lib/libvision.so", f"-Wl,-rpath,{named}/lib")

    cc("cc-build", "--name", "vision", "-o", "pkg", "--", "./a.out", models["Sin"])

    assert "Sin" in manifest("pkg")["gates"]["ops_trigonometry"]


def test_python_loads_a_rebuilt_package_anew(cc, plain, models):
    shutil.copytree(plain, "pkg")
    first = whittle.InferenceSession(models["Sin"], "pkg")
    with pytest.raises(whittle.Error, match="Exp"):
        whittle.InferenceSession(models["Exp"], "pkg")

    cc("cc-build", "pkg", "--keep", "Exp", "-o", "pkg")

    second = whittle.InferenceSession(models["Exp"], "pkg")
    assert (first.package_id, second.package_id) == (manifest(plain)["id"], manifest("pkg")["id"])
    assert [session.run(None, {"x": [0.0]})[0][0] for session in (first, second)] == [0, 1]


@pytest.mark.parametrize("ending", ["so", "a"])
def test_backtrace_walks_through_a_library_with_unwind_tables(plain, named, models, ending):
    Path("crash.c").write_text(CRASH)

    def reaches_main(package, name, model):
        library = package / f"lib/lib{name}.{ending}"
        run(
            "gcc", "crash.c", f"-I{package}/include", library, "-lm", "-rdynamic", f"-Wl,-rpath,{package}/lib"
        )
        return "(main+" in run("./a.out", model).stdout

    assert reaches_main(named, "vision", models["Exp"])
    assert not reaches_main(plain, "whittle", models["Sin"])


def test_gdb_and_cc_size_see_into_the_static_library(cc, plain, models):
    Path("crash.c").write_text(CRASH)
    run("gcc", "crash.c", f"-I{plain}/include", plain / "lib/libwhittle.a", "-lm", "-Wl,--gc-sections")

    trace = run("gdb", "-batch", "-nx", "-ex", "run", "-ex", "bt", "--args", "a.out", models["Sin"]).stdout
    result = report(cc("cc-size", "a.out", "--by", "source", "--loaded-only", "--json"))

    assert re.search(
        r"(?s)#0 [^#]*\.\w+:\d+.*execute.cpp:\d+.*whittle_session_run .*sessions.cpp:\d+.* main ", trace
    )
    ours = sum(row["bytes"] for row in result["by"]["source"] if row["name"].startswith("whittle/"))
    assert ours > 0.8 * result["total"]["sections"]


def test_a_config_verifies_with_a_command_and_counts_the_products_files(cc, repo, plain, example_model):
    Path("product").mkdir()
    shutil.copy(example_model, "product/model.onnx")
    source = repo / "examples/classify/classify.c"
    run("gcc", source, f"-I{plain}/include", plain / "lib/libwhittle.so", "-lm", "-o", "product/classify")
    files = ["classify", "model.onnx"]
    package = {
        "command": ["./classify", "model.onnx"],
        "files": files,
        "budget": ["1MB", "ram=20KB"],
        "must_shrink": True,
    }
    Path("product/whittle.json").write_text(json.dumps({"packages": {"app": package}}))

    (built,) = report(cc("cc-build", "--config", "product/whittle.json", "--reports", "reports", "--json"))[
        "packages"
    ]

    shipped = [*files, "packages/app/lib/libwhittle.so"]
    assert built["size"]["total"]["file"] == sum(Path("product", name).stat().st_size for name in shipped)
    assert {check["kind"] for check in built["verify"]["checks"]} == {"command"}
    assert "app/lib/libwhittle.so" in {file["path"] for file in built["size"]["libraries"]}
    assert "bytes of RAM" in Path("reports/app.md").read_text()
