"""libonnxruntime.so, against onnxruntime's own headers and library."""

import ctypes
import os
import re
from pathlib import Path

import pytest

from commands.support import run

CLIENT = Path(__file__).parent / "programs/client.cpp"
# Types that are passed alike count as the same: all pointers, and all integers and enums of one size.
PINS = """#include <onnxruntime_c_api.h>
#include <type_traits>
#define WHITTLE_ONNXRUNTIME_VERSION ""
#include "stand_in/api.hpp"
template <class T> constexpr int kind() {
  if constexpr (std::is_void_v<T>) return 0; else return std::is_pointer_v<T> ? -1 : sizeof(T);
}
template <int...> struct Kinds {};
template <class R, class... A> Kinds<kind<R>(), kind<A>()...> all(R (*)(A...));
template <class R, class... A> Kinds<kind<A>()...> parameters(R (*)(A...));
template <class R, class... A> R result(R (*)(A...));
using namespace ort;
#define IGNORES(place, name) static_assert(offsetof(OrtApi, name) == place * sizeof(void*));
#define DOES(place, name, ...) IGNORES(place, name) namespace at_##place { \\
  constexpr auto ours = &__VA_ARGS__; constexpr decltype(OrtApi::name) theirs = nullptr; \\
  static_assert(std::is_void_v<decltype(result(theirs))> \\
    ? std::is_same_v<decltype(parameters(ours)), decltype(parameters(theirs))> \\
    : std::is_same_v<decltype(all(ours)), decltype(all(theirs))>, #name); }
#include "stand_in/slots.inc"
static_assert(offsetof(OrtAllocator, Reserve) == offsetof(Allocator, reserve));
static_assert(sizeof(OrtAllocator) <= sizeof(Allocator));
"""


def test_each_function_has_its_place_and_signature(repo, headers):
    include = (headers, f"-I{repo}/runtime", f"-I{repo}/runtime/include")
    run("g++", "-std=c++20", "-fsyntax-only", "-xc++", *include, "-", input=PINS)


def test_every_other_place_fails_with_its_number_and_none_is_null(repo, headers, stand_in):
    layouts = run(
        "clang++-19",
        "-fsyntax-only",
        "-Xclang",
        "-fdump-record-layouts-complete",
        "-xc++",
        headers,
        "-",
        input="#include <onnxruntime_c_api.h>",
    ).stdout
    members = layouts.partition("| struct OrtApi\n")[2].partition("| [sizeof")[0].strip().splitlines()
    listed = {
        int(place)
        for place in re.findall(r"(?m)^[A-Z]+\((\d+),", (repo / "runtime/stand_in/slots.inc").read_text())
    }
    library = ctypes.CDLL(stand_in / "lib/libonnxruntime.so")
    library.OrtGetApiBase.restype = ctypes.POINTER(
        ctypes.CFUNCTYPE(ctypes.POINTER(ctypes.c_void_p), ctypes.c_uint32)
    )
    table = library.OrtGetApiBase()[0](99)

    def call(place, result, *arguments):
        return ctypes.CFUNCTYPE(result, *(ctypes.c_void_p for _ in arguments))(table[place])(*arguments)

    assert len(members) == 415 and all(table[:1024])
    for place in set(range(448)) - listed:
        assert place >= len(members) or re.search(r"\| +(OrtStatusPtr|OrtStatus \*)", members[place])
        status = call(place, ctypes.c_void_p)
        assert call(1, ctypes.c_int, status) == 9
        assert f"function {place} of".encode() in call(2, ctypes.c_char_p, status)
        call(93, None, status)


@pytest.fixture(scope="module")
def client(real, headers, tmp_path_factory):
    program = tmp_path_factory.mktemp("client") / "client"
    link = (
        f"-L{real}/lib",
        "-lonnxruntime",
        f"-Wl,-rpath,{real}/lib,--enable-new-dtags,--allow-shlib-undefined",
    )
    run("g++", "-std=c++17", headers, CLIENT, *link, "-o", program)
    return program


def test_a_client_sees_what_it_does_on_the_real_library(client, stand_in, models):
    ours = run(client, models, env=os.environ | {"LD_LIBRARY_PATH": str(stand_in / "lib")})

    assert str(stand_in) in ours.stderr  # the loader's warning that the symbol has no version
    assert ours.stdout.splitlines() == run(client, models).stdout.splitlines()


def test_ownership_and_errors_are_clean_under_address_sanitizer(repo, client, full_package, models):
    flags = (
        "-std=c++20",
        "-fsanitize=address,undefined",
        "-fno-sanitize-recover=all",
        "-fPIC",
        "-shared",
        "-fvisibility=hidden",
    )
    include = (f"-I{repo}/runtime", f"-I{repo}/runtime/include", '-DWHITTLE_ONNXRUNTIME_VERSION=""')
    runtime = (full_package / "lib/libwhittle.so", f"-Wl,-rpath,{full_package}/lib")
    run("g++", *flags, *include, repo / "runtime/stand_in/table.cpp", *runtime, "-o", "libonnxruntime.so.1")
    sanitizer = run("g++", "-print-file-name=libasan.so").stdout.strip()

    result = run(client, models, env=os.environ | {"LD_LIBRARY_PATH": os.getcwd(), "LD_PRELOAD": sanitizer})

    assert "no model error 7" in result.stdout


def test_a_program_with_an_rpath_and_a_versioned_name_goes_through_the_flow(cc, real, headers, example_model):
    Path("vendor").mkdir()
    Path("old.c").write_text(
        "const char padding[300000] = {1}; const void* OrtGetApiBase(void) { return 0; }"
    )
    run(
        "gcc",
        "-shared",
        "-fPIC",
        "old.c",
        "-Wl,-soname,libonnxruntime.so.1.16.3",
        "-o",
        "vendor/libonnxruntime.so.1.16.3",
    )
    Path("app.c").write_text(
        "#include <onnxruntime_c_api.h>\n#include <stdio.h>\nint main(int n, char** v) {\n"
        "  const OrtApi* api = OrtGetApiBase()->GetApi(16); OrtEnv* env; OrtSession* session; size_t count;\n"
        '  if (api->CreateEnv(3, "", &env) || api->CreateSession(env, v[1], 0, &session)) return 1;\n'
        '  return api->SessionGetInputCount(session, &count) || printf("%zu\\n", count) < 0;\n}\n'
    )
    run(
        "gcc",
        headers,
        "app.c",
        "vendor/libonnxruntime.so.1.16.3",
        "-Wl,--disable-new-dtags,-rpath,$ORIGIN/vendor",
        "-o",
        "app",
    )
    peer = real / "lib/libonnxruntime.so"

    result = cc(
        "cc-build",
        "--api",
        "onnxruntime",
        "-o",
        "pkg",
        "--peer",
        peer,
        "--",
        "sh",
        "-c",
        f"./app {example_model}",
    )

    size = Path("vendor/libonnxruntime.so.1.16.3").stat().st_size
    assert f"It replaces libonnxruntime.so.1.16.3, of {size:,} bytes" in result.stdout
    assert "against the full build and onnxruntime" in result.stdout
    run("cp", "pkg/lib/libonnxruntime.so.1.16.3", "vendor")
    assert run("./app", example_model).stdout == "1\n"
