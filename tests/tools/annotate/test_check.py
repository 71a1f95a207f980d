from commands.support import report

FAULTY = """#include <cc/gates.hpp>
#include CC_DOMAIN(demo)
template <class T> int size() { return sizeof(T); }
void work();
void sound() { CC_SCOPE(demo, "sound"); work(); }
void copied() { CC_SCOPE(demo, "sound"); work(); }
void late() { work(); CC_SCOPE(demo, "late"); }
void unused() { (void)CC_OPTIONAL(demo, "unused"); work(); }
void meant() { CC_SCOPE(demo, "sound"); work(); }  // cc-annotate: allow

int ungated(int type) {
  switch (type) { case 0: return size<char>(); case 1: return size<short>();
                  case 2: return size<int>(); case 3: return size<long>(); }
  return 0; }
using Byte = cc::Case<0, "i8", char>;
using Word = cc::Case<1, "i32", int>;
void gated(int n) { CC_SWITCH(demo, "size", n, [](auto c) { size<decltype(c)>(); }, Byte, Word); }
auto entry = CC_FACTORY(demo, "work", work);
"""


def test_it_lists_every_gate_and_finds_each_kind_of_fault(cc, tmp_path):
    (tmp_path / "demo.cpp").write_text(FAULTY)
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.22)\nproject(Demo C CXX)\nset(CMAKE_CXX_STANDARD 20)\n"
        "find_package(WhittleTools REQUIRED)\nadd_library(demo demo.cpp)\ncc_selective_build(demo)\n"
    )

    result = report(cc("cc-annotate", "--check", tmp_path, "--json", status=1))

    assert sorted((gate["line"], gate["name"]) for gate in result["gates"]) == [
        (5, "sound"),
        (6, "sound"),
        (7, "late"),
        (8, "unused"),
        (9, "sound"),
        (17, "size<i32>"),
        (17, "size<i8>"),
        (18, "work"),
    ]
    assert [(problem["line"], problem["kind"]) for problem in result["problems"]] == [
        (6, "duplicate"),
        (7, "removes_nothing"),
        (8, "removes_nothing"),
        (12, "ungated_switch"),
    ]


def test_the_runtime_is_clean_and_the_list_has_every_gate_in_its_library(cc, repo, instrumented_package):
    records = (instrumented_package / "lib/libwhittle.so").read_bytes().split(b"\x7fcc-gate\0")[1:]
    built = {tuple(part.decode() for part in record.split(b"\0")[:2]) for record in records}

    gates = report(cc("cc-annotate", "--check", repo / "runtime", "--json"))["gates"]

    assert len(built) > 500
    assert built <= {(gate["domain"], gate["name"]) for gate in gates}
    assert all((repo / "runtime" / gate["file"]).is_file() for gate in gates)
