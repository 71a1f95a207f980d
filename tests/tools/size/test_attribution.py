"""Bytes count for the source and the symbol that they came from, however the binary was made."""

import collections
import json
import os
import random
import re
from pathlib import Path

import pytest

from commands.support import report, run
from size.support import MAIN, STIR, rows, shell, symbol_size, write

BOTH = "-O2 -g main.c stir.c -o app"
SPLIT = "objcopy --only-keep-debug app app.dbg && objcopy --strip-all"


@pytest.mark.parametrize(
    ("script", "options"),
    [
        (f"gcc {BOTH}", ""),
        (f"gcc {BOTH} -gdwarf-4 -no-pie", ""),
        (f"gcc {BOTH} -flto", ""),
        (f"clang {BOTH} -flto=thin -fuse-ld=lld", ""),
        (f"gcc {BOTH} -gsplit-dwarf", ""),
        (f"gcc {BOTH} -gsplit-dwarf && rm *.dwo", ""),
        (f"gcc {BOTH} -gz", ""),
        (f"gcc {BOTH} && objcopy --compress-debug-sections=zstd app", ""),
        (f"aarch64-linux-gnu-gcc {BOTH}", ""),
        (f"gcc {BOTH} && {SPLIT} --add-gnu-debuglink=app.dbg app", ""),
        (f"gcc {BOTH} -Wl,--build-id=none && {SPLIT} --add-gnu-debuglink=app.dbg app", ""),
        (f"gcc {BOTH} -Wl,--build-id=none && {SPLIT} app", "--debug app.dbg"),
        (f"gcc {BOTH} && mkdir -p build/src && cp app build/src/other && strip app", "--debug build"),
        (f"gcc {BOTH} && cp app whole && llvm-objcopy --strip-sections app", "--debug whole"),
        ("gcc -O2 -g -ffunction-sections -c main.c stir.c && ar rc app main.o stir.o", ""),
        ("gcc -O2 -g -c main.c stir.c && ar rcT app main.o stir.o", ""),
    ],
)
def test_code_counts_for_its_source(cc, script, options):
    write(main_c=MAIN, stir_c=STIR)
    shell(script)

    result = report(cc("cc-size", "app", *options.split(), "--by", "source,symbol,section", "--json"))

    assert {row["name"]: row["bytes"] for row in result["by"]["source"]}["stir.c"] > 2000
    assert {sum(row["bytes"] for row in table) for table in result["by"].values()} == {
        result["total"]["file"]
    }


def test_inlined_code_counts_where_it_was_written(cc):
    inline = STIR.replace("int stir", "static inline __attribute__((always_inline)) int stir")
    write(stir_h=inline, main_c='#include "stir.h"\n' + MAIN.partition("\n")[2])
    shell("gcc -O2 -g main.c -o app")

    by_source = rows(cc, "source", "app")

    assert by_source["stir.h"] > 2000 > 100 > by_source["main.c"]


def test_the_lines_of_dropped_code_do_not_claim_live_code(cc):
    write(dropped_c=STIR.replace("ONCE ONCE ONCE ONCE", "TEN(ONCE)"), main_c="int main() { return 0; }")
    shell("gcc -O2 -g -ffunction-sections -Wl,--gc-sections,-z,noseparate-code dropped.c main.c -o app")

    by_source = rows(cc, "source", "app")

    assert "dropped.c" not in by_source and by_source["main.c"] == symbol_size("app", "main")


@pytest.mark.parametrize("flags", ["gcc -g", "gcc -g1", "gcc -g -flto", "gcc -g -gsplit-dwarf", "clang -g"])
def test_variables_count_for_their_source(cc, flags):
    write(
        table_c="const char table[30000] = {1}; char counts[7000] = {1}; char zeros[50000];",
        main_c="extern const char table[]; extern char counts[], zeros[];\n"
        "int main(int n, char** v) { return table[n] + counts[n]++ + zeros[n]++; }",
    )
    shell(f"{flags} -O2 main.c table.c -o app")

    assert rows(cc, "source", "app")["table.c"] == 37_000
    assert rows(cc, "source", "app", "--measure", "ram")["table.c"] == 57_000


@pytest.mark.parametrize(
    "command",
    [
        "gcc",
        "gcc -no-pie -fno-pie",
        "gcc -c -ffunction-sections",
        "clang -fuse-ld=lld",
        "aarch64-linux-gnu-gcc",
        "clang --target=thumbv6m-none-eabi -nostdlib -fuse-ld=lld -Wl,-e,main",
    ],
)
def test_strings_count_for_the_code_that_uses_them(cc, command):
    write(
        help_c=f'const char* help(void) {{ return "{"h" * 5000}"; }}\n'
        f'const char* const words[] = {{"{"a" * 900}", "{"b" * 900}"}};\n'
        f'const char* banner(void) {{ return "{"w" * 3000}"; }}\n'
        "int main(int n, char** v) { return help()[n] + words[n][n] + banner()[n]; }\n"
    )
    shell(f"{command} -O1 -fno-inline -g help.c -o app")

    by_symbol = rows(cc, "symbol", "app")

    for name, text in (("help", 5001), ("banner", 3001), ("words", 1802)):
        assert by_symbol[name] == symbol_size("app", name) + text
    assert rows(cc, "source", "app")["help.c"] > 9800


def test_a_thumb_function_has_the_size_of_its_symbol(cc):
    write(blink_c="void blink(volatile int* pin) { *pin ^= 1; }")
    shell("clang --target=thumbv7m-none-eabi -Os -nostdlib -fuse-ld=lld -Wl,-e,blink blink.c -o firmware")

    assert rows(cc, "symbol", "firmware")["blink"] == symbol_size("firmware", "blink")


@pytest.mark.parametrize(
    ("mangled", "name"),
    [
        ("_RNvCs1a2B3c4D5e6_6shapes4area", "shapes::area"),
        ("_ZN6shapes4area17h0123456789abcdefE", "shapes::area"),
        ("_ZN6shapes4areaEi", "shapes::area(int)"),
    ],
)
def test_names_are_demangled(cc, mangled, name):
    write(names_c=f'const char area[5000] __asm__("{mangled}") = {{1}};')
    shell("gcc -shared -fPIC names.c -o lib.so")

    assert rows(cc, "symbol", "lib.so")[name] == 5000


def test_a_program_without_sections_is_measured_by_its_segments(cc):
    write(main_c=MAIN + "char zeros[9000];", stir_c=STIR)
    shell(f"gcc {BOTH} && llvm-objcopy --strip-sections app")
    loads = [line.split() for line in run("readelf", "-lW", "app").stdout.splitlines() if " LOAD " in line]

    total = report(cc("cc-size", "app", "--json"))["total"]

    assert total["sections"] == sum(int(load[4], 16) for load in loads)
    assert 9000 < total["ram"] < 10_000


def test_a_thin_archive_weighs_what_its_members_do(cc):
    write(main_c=MAIN, stir_c=STIR)
    shell("mkdir lib && gcc -O2 -c main.c stir.c && ar rcT lib/libthin.a main.o stir.o")
    size = sum(map(os.path.getsize, ("lib/libthin.a", "main.o", "stir.o")))

    cc("cc-size", "lib/libthin.a", "--budget", size)
    cc("cc-size", "lib/libthin.a", "--budget", size - 1, status=1)
    os.remove("stir.o")
    assert "stir.o is not there" in cc("cc-size", "lib/libthin.a", status=2).stderr


def test_a_stale_debug_file_is_not_used(cc):
    write(main_c=MAIN, stir_c=STIR)
    shell(f"gcc {BOTH} -Wl,--build-id=none && {SPLIT} --add-gnu-debuglink=app.dbg app")
    shell("sed -i s/stir/whisk/ main.c stir.c && gcc -O2 -g main.c stir.c -o app.dbg")

    assert "whisk" not in rows(cc, "symbol", "app")
    shell(
        "mkdir build && sed -i s/31/33/ stir.c && gcc -O2 -g -Wl,--build-id=none main.c stir.c -o build/app"
    )
    assert "whisk" not in rows(cc, "symbol", "app", "--debug", "build")


def test_the_runtimes_sources_agree_with_llvm_symbolizer(cc, full_package):
    """Every byte of .text is looked up there."""
    (debug,) = (full_package / "lib/debug").rglob("*.debug")
    start, size = (
        int(number, 16)
        for number in re.search(r"\.text +\w+ +(\w+) \w+ (\w+)", run("readelf", "-SW", debug).stdout).groups()
    )
    addresses = "".join(f"{address:#x}\n" for address in range(start, start + size))
    answers = run(
        "llvm-symbolizer", "--obj", debug, "--no-inlines", "--functions=none", input=addresses
    ).stdout
    files = (os.path.normpath(line.rsplit(":", 2)[0]) for line in answers.split("\n") if line)
    expected = collections.Counter(name.removeprefix("whittle/") for name in files)
    cc("cc-size", full_package / "lib/libwhittle.so", "--html", "page.html")
    maps = json.loads(re.search(r'application/json">(.*?)</script>', Path("page.html").read_text(), re.S)[1])[
        "maps"
    ]
    # The two views list the same pieces in the same order.
    found = collections.Counter()
    for by_source, by_section in zip(maps["trees"]["source"], maps["trees"]["section"], strict=True):
        parts = [maps["names"][index] for index in by_source[2:]]
        if maps["names"][by_section[2]] == ".text" and not parts[0].startswith("["):
            found["/".join(parts[:-1])] += by_source[0]

    known = {name.lstrip("/"): count for name, count in expected.items() if "/" in name}
    assert len(known) > 100 and sum(known.values()) > 0.95 * size
    assert {name: found[name] for name in known} == known


def test_damaged_binaries_give_a_report_or_a_message(cc):
    write(main_c=MAIN, stir_c=STIR)
    shell(f"gcc {BOTH} && gcc -g -c stir.c && ar rc lib.a stir.o")
    generator = random.Random(1)
    for _ in range(60):
        content = bytearray(Path(generator.choice(["app", "lib.a"])).read_bytes())
        for _ in range(12):
            content[-generator.randrange(1, 4500)] = generator.choice([0, 1, 127, 255])
        Path("damaged").write_bytes(content)

        assert cc(
            "cc-size", "damaged", "--by", "source", "--json", status=None, timeout=60, errors="replace"
        ).returncode in (0, 2)
