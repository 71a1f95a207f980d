"""Packages for Windows, under wine."""

import os
import shutil
import sys
import zipfile
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

from commands.support import report, run

TARGET = "x86_64-windows"
PROGRAM = r"""#include <stdio.h>
#include <whittle/whittle.h>
int main(int argc, char** argv) {
  const char* const options[] = {"threads=3", NULL};
  whittle_session* session;
  whittle_error* error = whittle_session_open("mod\xc3\xa8les \xe6\xa8\xa1\\m.onnx", options, &session);
  if (argc > 1) return fputs(argv[1], fopen("result.txt", "w")) < 0;
  puts(error ? whittle_error_message(error) : whittle_session_isa(session));
  if (!error) whittle_session_free(session);
  return 0;
}"""


@pytest.fixture(scope="module")
def split_model(example_model, tmp_path_factory):
    """With external weights, in a folder whose name is in no code page."""
    path = tmp_path_factory.mktemp("windows") / "modèles 模/m.onnx"
    path.parent.mkdir()
    onnx.save(
        onnx.load(example_model), path, save_as_external_data=True, location="poids é.bin", size_threshold=0
    )
    return path


@pytest.fixture(scope="module")
def package(package_for, split_model):
    return package_for(split_model, "--target", TARGET, "--isa", "baseline,avx2", "--archive", "zip")


def wine(*command, library):
    cache = Path(os.environ.get("WHITTLE_CACHE") or Path.home() / ".cache/whittle")
    settings = {
        "WINEPREFIX": str(cache / "wine"),
        "WINEDEBUG": "-all",
        "WINEPATH": str(library),
        "LC_ALL": "C.UTF-8",
    }
    return run("wine", *command, env=os.environ | settings).stdout


def build_program(repo, prefix):
    Path("app.c").write_text(PROGRAM)
    Path("CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.22)\nproject(App C)\nfind_package(Whittle REQUIRED)\n"
        "add_executable(app app.c)\ntarget_link_libraries(app Whittle::whittle)\n"
    )
    toolchain = repo / f"cmake_modules/toolchains/{TARGET}.cmake"
    run("cmake", "-S.", "-Bbuild", "--toolchain", toolchain, f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", "build")
    return "build/app.exe"


def test_threads_give_onnxruntimes_numbers(cc, package, split_model):
    checks = report(
        cc("cc-verify", package, "-m", split_model, "--threads", 3, "--peer", sys.executable, "--json")
    )["checks"]

    assert {(check["isa"], check["kind"]) for check in checks} >= {
        ("baseline", "model"),
        ("avx2", "model"),
        ("avx2", "peer"),
    }


def test_a_program_finds_the_zip_with_cmake_and_opens_a_unicode_path(repo, package, split_model):
    (archive,) = (package / "dist").glob(f"*{TARGET}.zip")
    zipfile.ZipFile(archive).extractall()
    prefix = Path(archive.stem).absolute()
    folder = Path(shutil.copytree(split_model.parent, split_model.parent.name))
    program = build_program(repo, prefix)

    assert wine(program, library=prefix / "bin") == "avx2\n"
    model = onnx.load(folder / "m.onnx", load_external_data=False)
    (folder / "poids é.bin").rename("outside.bin")
    for tensor in model.graph.initializer:
        tensor.external_data[0].value = "..\\outside.bin"
    (folder / "m.onnx").write_bytes(model.SerializeToString())
    assert "not inside the model's folder" in wine(program, library=prefix / "bin")


def test_the_library_needs_only_windows_and_cc_size_sees_into_it(cc, package):
    headers = run("x86_64-w64-mingw32-objdump", "-p", package / "bin/whittle.dll").stdout
    result = report(cc("cc-size", package, "--budget", "200000", "--by", "symbol,source", "--json"))

    imports = {line.split()[-1].lower() for line in headers.splitlines() if "DLL Name" in line}
    assert imports == {"kernel32.dll", "msvcrt.dll", "bcrypt.dll", "api-ms-win-core-synch-l1-2-0.dll"}
    for rows in result["by"].values():
        assert sum(row["bytes"] for row in rows) == (package / "bin/whittle.dll").stat().st_size
    assert sum(row["bytes"] for row in result["by"]["symbol"] if "whittle::" in row["name"]) > 40_000
    assert any(row["name"].endswith("kernels/gemm.cpp") for row in result["by"]["source"])


def test_a_program_is_verified_and_cannot_hide_a_refusal(cc, repo, package, split_model):
    folder = Path(shutil.copytree(split_model.parent, split_model.parent.name))
    program = build_program(repo, package)

    assert "1 file" in cc("cc-verify", package, "--", program, "quietly").stdout
    cosine = '<ir_version: 8, opset_import: ["": 17]> g (float[1] x) => (float[1] y) { y = Cos(x) }'
    onnx.save(onnx.parser.parse_model(cosine), folder / "m.onnx")
    assert "it needed 'Cos" in cc("cc-verify", package, "--", program, "quietly", status=1).stdout


def test_cc_size_counts_what_is_appended_and_refuses_what_is_cut_short(cc, package):
    library = Path(shutil.copytree(package, "changed"), "bin/whittle.dll")
    limit = ["cc-size", "changed", "--budget", "200000", "--measure", "sections"]

    library.write_bytes(library.read_bytes() + bytes(100_000))
    cc(*limit, status=1)
    for size in (50_000, 0):
        os.truncate(library, size)
        cc(*limit, status=2)


STANDS_IN = r"""#include <onnxruntime_cxx_api.h>
#include <cstdio>
int main() {
  Ort::Env env;
  Ort::Session session(env, L"mod\u00e8les \u6a21/m.onnx", Ort::SessionOptions());
  float pixels[784] = {};
  const int64_t shape[] = {1, 1, 28, 28};
  const auto memory = Ort::MemoryInfo::CreateCpu(OrtArenaAllocator, OrtMemTypeDefault);
  const Ort::Value image = Ort::Value::CreateTensor(memory, pixels, 784, shape, 4);
  const char *in = "image", *out = "probabilities";
  std::printf("%f", session.Run(Ort::RunOptions(), &in, &image, 1, &out, 1)[0].GetTensorData<float>()[3]);
}"""


@pytest.mark.slow
def test_the_stand_in_is_onnxruntime_dll(package_for, split_model, headers):
    package = package_for(split_model, "--target", TARGET, "--isa", "baseline,avx2", "--api", "onnxruntime")
    shutil.copytree(split_model.parent, split_model.parent.name)
    Path("app.cpp").write_text(STANDS_IN)
    flags = ["-static", "-D_Frees_ptr_opt_=", headers]
    run("x86_64-w64-mingw32-g++-win32", "app.cpp", *flags, package / "bin/onnxruntime.dll", "-o", "app.exe")

    expected = onnxruntime.InferenceSession(split_model).run(None, {"image": np.zeros((1, 1, 28, 28), "f")})[
        0
    ][0, 3]
    assert float(wine("app.exe", library=package / "bin")) == pytest.approx(expected, abs=1e-5)
