"""A gate in a header that the project installs."""

from pathlib import Path

import pytest

from commands.support import run

HEAD = "cmake_minimum_required(VERSION {})\nproject({} CXX)\nset(CMAKE_CXX_STANDARD 17)\n"
FILES = {
    "words/CMakeLists.txt": HEAD.format("3.10", "Words")
    + "find_package(WhittleTools REQUIRED)\nadd_subdirectory(src)\nadd_subdirectory(include)\n",
    "words/src/CMakeLists.txt": "add_library(words SHARED words.cpp)\ncc_selective_build(words)\n"
    "target_include_directories(words PUBLIC ../include)\nadd_executable(say say.cpp)\n"
    "target_link_libraries(say words)\ninstall(TARGETS words say)\n",
    "words/include/CMakeLists.txt": "install(FILES words.hpp DESTINATION include/words-1)\n",
    "words/include/words.hpp": """#include <cc/gates.hpp>
#include CC_DOMAIN(words)
int count(int n);
inline int twice(int n) { CC_SCOPE(words, "twice"); return CC_OPTIONAL(words, "shift") ? n << 1 : -1; }
inline constexpr auto kTwice = CC_FACTORY(words, "entry", twice);
""",
    "words/src/words.cpp": '#include "words.hpp"\nint count(int n) {\n'
    '  if (n < 9) { CC_SCOPE(words, "few"); return n; }\n'
    '  CC_SCOPE(words, "many");\n  static const char table[70000] = "a";\n  return table[n];\n}\n',
    "words/src/say.cpp": '#include <cstdio>\n#include "words.hpp"\n'
    'int main(int n, char**) { std::printf("%d\\n", count(n)); }\n',
    "app/app.cpp": "#include <cstdio>\n#include <words.hpp>\n"
    'int main(int n, char**) { std::printf("%d\\n", kTwice.find()(count(n + 2))); }\n',
    "app/own.cpp": '#include <cc/gates.h>\n#include CC_DOMAIN(app)\nvoid own() { CC_SCOPE(app, "own"); }\n',
    "app/CMakeLists.txt": HEAD.format("3.22", "App")
    + "find_package(WhittleTools REQUIRED)\nadd_executable(app app.cpp own.cpp)\ncc_selective_build(app)\n"
    "target_include_directories(app PRIVATE ../pkg/include/words-1)\n"
    "target_link_libraries(app ${PROJECT_SOURCE_DIR}/../pkg/lib/libwords.so)\n",
    "app/stats.csv": "domain,name,min,max,avg,total,count\napp,own,0,0,0,0,1\n",
}


@pytest.fixture
def package(cc):
    for name, text in FILES.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
    cc("cc-build", "--source", "words", "-o", "pkg", "--", "say", env={"WHITTLE_CACHE": "cache"})
    return Path("pkg").absolute()


def test_its_users_need_nothing_of_whittle_and_may_have_gates_of_their_own(package, build_dir):
    run(
        "g++",
        "-std=c++17",
        "-Wall",
        "-Werror",
        "app/app.cpp",
        f"-I{package}/include/words-1",
        package / "lib/libwords.so",
        f"-Wl,-rpath,{package}/lib",
    )
    run(
        "cmake",
        "-S",
        "app",
        "-B",
        "build",
        f"-DCMAKE_PREFIX_PATH={build_dir}",
        "-DSELECTIVE_BUILD=ON",
        "-DSELECTIVE_BUILD_STAT=app/stats.csv",
    )
    run("cmake", "--build", "build")

    assert run("./a.out").stdout == run("build/app").stdout == "6\n"
    assert Path("words/include/words.hpp").read_text() == FILES["words/include/words.hpp"]
