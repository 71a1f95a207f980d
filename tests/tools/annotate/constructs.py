"""One small program for each construct of C and C++.

Each defines `int run(int other)`. The workload has other=0. With other=1 it reaches the gate
`stops_at`, or, if that is None, code that has to survive even the aggressive policy.
"""

from dataclasses import dataclass, field


@dataclass
class Construct:
    suffix: str
    stops_at: str | None
    code: str
    cmake: str = ""
    files: dict[str, str] = field(default_factory=dict)
    skipped: str | None = None
    only_careful: bool = False


CONSTRUCTS = {
    "templates": Construct(
        "cpp",
        "Box::rare(int) const",
        """
        template <class T> struct Box { T value; T often() const { say(1); return value;
          } T rare(int) const { say(2); return value; } };
        template <class T> T twice(T x) { say(3); return x + x; }
        template <> long twice<long>(long x) { say(4); return x; }
        int run(int other) { Box<int> box{twice(2) + int(twice(1L))};
          return other ? box.rare(0) : box.often(); }""",
    ),
    "lambdas": Construct(
        "cpp",
        "run(int)/lambda#2",
        """
        auto global = [](auto x) { say(x); return x; };
        int run(int other) {
          auto often = [&] { return global(1); };
          auto rare = [other](auto y) noexcept { return [=] { return global(y + other); }(); };
          return other ? rare(2) : often();
        }""",
    ),
    "constant": Construct(
        "cpp",
        "triangle(int)",
        """
        constexpr int step(int n) { return n + 1; }
        constexpr int triangle(int n) { int sum = 0; for (int i = 0; i < n; i = step(i)) sum += i;
          return sum; }
        consteval int now(int n) { return triangle(n); }
        static_assert(triangle(5) == 10 && now(4) == 6);
        int run(int other) { return other ? triangle(other + 5) : now(3); }""",
        skipped="consteval",
    ),
    "old_constant": Construct(
        "cpp",
        None,
        """
        constexpr int factorial(int n) { return n < 2 ? 1 : n * factorial(n - 1); }
        static_assert(factorial(3) == 6, "");
        int run(int other) { return other ? factorial(other + 3) : 0; }""",
        "set_target_properties(old_constant PROPERTIES CXX_STANDARD 11)",
        skipped="constexpr in C++11",
    ),
    "deduced": Construct(
        "cpp",
        "rare(int)",
        """
        static auto rare(int x) { struct Pair { int a, b; }; say(x); return Pair{x, 2}; }
        static decltype(auto) often(int& x) { say(x); return (x); }
        int run(int other) { return other ? rare(other).b : ++often(other); }""",
    ),
    "constructors": Construct(
        "cpp",
        "Derived::Derived(double)",
        """
        struct Base { explicit Base(int x) : value(x) { say(x); } virtual ~Base() { say(9); } int value; };
        struct Derived : Base {
          explicit Derived(int x) : Base{x}, list{x, 2} { say(list[1]); }
          explicit Derived(double x) : Derived(int(x)) { say(7); }
          int list[2];
        };
        int run(int other) { return other ? Derived(2.5).value : Derived(1).value; }""",
    ),
    "try_blocks": Construct(
        "cpp",
        "Careful::Careful()",
        """
        struct Careful { int value; Careful() try : value(3) { say(value); } catch (...) { say(0); } };
        static int often(int x) try { if (x == 0) throw 5; return 1; } catch (int code) {
          say(code); return 2; }
        int run(int other) { return other ? Careful().value : often(other); }""",
    ),
    "cleanup": Construct(
        "cpp",
        None,
        """
        static void undo() { say(8); }
        static void mend() { say(6); }
        struct Guard { bool armed; ~Guard() { if (armed) undo(); } };
        int run(int other) { try { Guard guard{other != 0}; if (other) throw 1; } catch (int) {
          mend(); } return 0; }""",
        only_careful=True,
    ),
    "coroutines": Construct(
        "cpp",
        "rare(int)",
        """
        #include <coroutine>
        struct Task { struct promise_type {
          Task get_return_object() { return {}; }
          std::suspend_never initial_suspend() { return {}; }
          std::suspend_never final_suspend() noexcept { return {}; }
          std::suspend_never yield_value(int x) { say(x); return {}; }
          void return_void() {}
          void unhandled_exception() {}
        }; };
        static Task often(int x) try { co_yield x; co_yield x + 1; } catch (...) { co_return; }
        static Task rare(int x) { co_yield x + 5; }
        int run(int other) { other ? rare(other) : often(other); return 0; }""",
    ),
    "fallthrough": Construct(
        "cpp",
        "run(int)/case 2",
        """
        int run(int other) {
          switch (other) {
            case 1:
            case 2: say(1); [[fallthrough]];
            case 0: say(2); /* falls through */ [[fallthrough]];
            [[likely]] case 5: { say(3); break; }
            default: say(4);
          }
          return 0;
        }""",
    ),
    "jumps": Construct(
        "c",
        "run/case 1",
        """
        int run(int other) {
          switch (other) {
            case 0: say(1); goto shared;
            case 1: say(2);
            shared: say(3); goto labelled;
            labelled: case 7: say(4); break;
          }
          switch (other) case 0: say(5);
          return 0;
        }""",
    ),
    "duff": Construct(
        "c",
        "run/case 0/case 3",
        """
        int run(int other) {
          int count = other ? 3 : 2, rounds = (count + 3) / 4;
          switch (count % 4) {
            case 0: do { say(0);
            case 3: say(3);
            case 2: say(2);
            case 1: say(1);
                    } while (--rounds > 0);
          }
          return count;
        }""",
    ),
    "c89": Construct(
        "c",
        "rare",
        """
        static int rare(x) int x; { int y; y = x + 1; say(y); return y; }
        int run(int other) { int result; static int calls; result = other ? rare(other) : __LINE__;
          return result + calls++; }""",
        "target_compile_options(c89 PRIVATE -std=c89 -pedantic -Wdeclaration-after-statement\n"
        "  $<$<C_COMPILER_ID:Clang>:-Wno-deprecated-non-prototype>)",
    ),
    "macros": Construct(
        "c",
        None,
        """
        #define DEFINE(name, n) static int name(void) { say(n); return n; }
        #define CASE(n) case n: say(n); break;
        #define BEGIN {
        DEFINE(rare, 2)
        static int odd(void) BEGIN say(3); return 3; }
        #if 1
        static int split(int x) { say(x);
        #else
        static int split(long x) {
        #endif
          return 4; }
        int run(int other) { switch (other) {
          CASE(0) CASE(1) } return other ? rare() + odd() + split(1) : 0; }""",
        skipped="comes from a macro",
    ),
    "variants": Construct(
        "c",
        None,
        """
        #ifdef __x86_64__
        __attribute__((target("sse4.2")))
        #else
        __attribute__((target("+crc")))
        #endif
        static int fast(int x) { say(1); return x; }
        static int helper(int x) { say(2); return x; }
        static int portable(int x) { return helper(x); }
        int run(int lacks_feature) { int (*chosen)(int) = lacks_feature ? portable : fast;
          return chosen(3); }""",
    ),
    "openmp": Construct(
        "c",
        "rare",
        """
        #include <omp.h>
        static int square(int x) { return x > 99 ? omp_get_thread_num() : x * x; }
        static int rare(int x) { say(x); return x; }
        int run(int other) {
          int sum = 0;
        #pragma omp parallel for default(none) reduction(+ : sum) num_threads(3)
          for (int i = 0; i < 9; ++i) switch (i % 2) { case 0: sum += square(i); break;
            default: sum += square(1); }
          return other ? rare(sum) : sum;
        }""",
        "target_compile_options(openmp PRIVATE -fopenmp)\ntarget_link_options(openmp PRIVATE -fopenmp)",
        skipped="OpenMP",
    ),
    "shared_header": Construct(
        "c",
        "only_wide",
        """
        #include "shared.h"
        int wide(int other);
        int run(int other) { return pick(0) + wide(other); }""",
        "target_sources(shared_header PRIVATE wide.c)",
        {
            "shared.h": """
            void say(int);
            #ifdef WIDE
            static int only_wide(int x) { say(64); return x; }
            #endif
            static int pick(int x) {
            #ifdef WIDE
              if (x) return only_wide(x);
            #endif
              say(x); return x; }
         """,
            "wide.c": '#define WIDE\n#include "shared.h"\nint wide(int other) { return pick(other); }\n',
        },
    ),
    "generated": Construct(
        "c",
        "rare",
        """
        #include "made.h"
        static int rare(void) { say(MADE); return made(); }
        int run(int other) { return other ? rare() : made(); }""",
        """add_executable(maker maker.c)
           add_custom_command(OUTPUT made.h made.c COMMAND maker > made.h COMMAND maker code > made.c)
           target_sources(generated PRIVATE made.c made.h)
           target_include_directories(generated PRIVATE "${CMAKE_BINARY_DIR}")""",
        {
            "maker.c": """
            #include <stdio.h>
            int main(int argc, char** argv) {
              (void)argv;
              return puts(argc > 1 ? "int made(void) { return 5; }" : "#define MADE 4\\nint made(void);") < 0;
            }
         """
        },
        skipped="the build runs",
    ),
    "initializers": Construct(
        "cpp",
        "late()",
        """
        static int early() { say(1); return 1; }
        static int late() { say(2); return 2; }
        static const int kEarly = early();
        __attribute__((constructor(101))) static void first() { say(0); }
        int run(int other) { if (!other) return kEarly; static const int kLate = late(); return kLate; }""",
    ),
    "signals": Construct(
        "c",
        None,
        """
        #include <signal.h>
        static volatile sig_atomic_t seen;
        static int doubled(int x) { return x > 99 ? raise(x) : 2 * x; }
        static void handle(int number) { seen = doubled(number); }
        static void handle_often(int number) { seen += doubled(number); }
        int run(int other) {
          signal(SIGUSR1, handle); signal(SIGUSR2, handle_often);
          raise(other ? SIGUSR1 : SIGUSR2);
          return seen;
        }""",
    ),
}

FRAME = """#include <stdio.h>
void say(int x);
int run(int other);
void say(int x) { printf("%d\\n", x); }
int main(int argc, char** argv) { (void)argv; say(run(argc > 1)); return 0; }
"""


def write_project(folder):
    folder.mkdir()
    cmake = "cmake_minimum_required(VERSION 3.22)\nproject(Constructs C CXX)\nset(CMAKE_CXX_STANDARD 20)\n"
    cmake += "add_compile_options(-Wall -Werror)\n"
    for name, construct in CONSTRUCTS.items():
        (folder / f"{name}.{construct.suffix}").write_text(FRAME + construct.code + "\n")
        for file, text in construct.files.items():
            (folder / file).write_text(text + "\n")
        cmake += f"add_executable({name} {name}.{construct.suffix})\n{construct.cmake}\n"
    (folder / "CMakeLists.txt").write_text(cmake)
    return folder
