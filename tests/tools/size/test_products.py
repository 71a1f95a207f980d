"""Everything that is shipped counts, and a failure says why in a few lines."""

import gzip
import json
import random
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from commands.support import report, run
from size.support import commit, git, program, rows, shell

GATE = ("cc-size", "dist", "--baseline", "size.json")


@pytest.fixture(autouse=True)
def dist(in_own_folder):
    program("dist/bin/app")
    Path("dist/model.onnx").write_bytes(random.Random(0).randbytes(20_000))


def test_every_file_counts_once(cc):
    shell(
        "tar czf dist/data.tar.gz app.c && ln -s model.onnx dist/alias && : > dist/.empty && cp app.c notes"
    )
    names = ["dist/bin/app", "dist/model.onnx", "dist/data.tar.gz", "dist/.empty", "notes"]

    assert rows(cc, "file", "dist", "notes", "dist/model.onnx") == {
        name: Path(name).stat().st_size for name in names
    }


def test_a_package_is_judged_by_its_code_and_its_archive_when_named(cc, full_package):
    shared, static = (full_package / f"lib/libwhittle.{ending}" for ending in ("so", "a"))

    def total(*paths):
        return report(cc("cc-size", *paths, "--budget", "1GB", "--json"))["total"]["file"]

    assert total(full_package, "dist/model.onnx") == shared.stat().st_size + 20_000
    assert total(full_package, static) == shared.stat().st_size + static.stat().st_size


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("printf 'version https://git-lfs.github.com/spec/v1\\n' > dist/model.onnx", "git lfs pull"),
        ("ln -s gone.onnx dist/other.onnx", "gone.onnx, which is not there"),
        ("rm -r dist/*", "has no files"),
        ("rm -r dist", "does not exist"),
    ],
)
def test_what_is_not_there_does_not_pass_as_small(cc, script, cause):
    shell(script)

    assert cause in cc("cc-size", "dist", "--budget", "1MB", status=2).stderr


@pytest.mark.parametrize(
    "script",
    ["cat dist/model.onnx >> dist/bin/app", "objcopy --add-section .model=dist/model.onnx dist/bin/app"],
)
def test_a_payload_in_a_program_is_growth(cc, script):
    cc(*GATE, "--update-baseline")
    shell(script)

    assert "grew by 20,000 bytes" in cc(*GATE, status=1).stdout


def test_each_measure_has_a_budget(cc):
    program("dist/bin/app", zeros=40_000)
    Path("dist/large").write_bytes(bytes(random.Random(1).choices(b"abcdefgh", k=5_000_000)))
    sections = dict(re.findall(r"(\.data|\.bss) +(\d+)", run("size", "-A", "dist/bin/app").stdout))
    ram = sum(map(int, sections.values()))
    gzipped = sum(len(gzip.compress(file.read_bytes())) for file in Path("dist").rglob("*") if file.is_file())

    cc("cc-size", "dist", "--measure", "ram", "--budget", ram)
    assert "in bin/app" in cc("cc-size", "dist", "--measure", "ram", "--budget", ram - 1, status=1).stdout
    result = report(cc("cc-size", "dist", "--budget=compressed=1MB", "--budget=ram=1MB", "--json", status=1))
    assert {check["name"]: check["ok"] for check in result["checks"]} == {
        "compressed budget": False,
        "ram budget": True,
    }
    assert result["total"]["compressed"] == pytest.approx(gzipped, rel=1e-3)


def test_growth_of_ram_names_its_source(cc):
    cc(*GATE, "--update-baseline")
    program("dist/bin/app", zeros=40_008)

    cc(*GATE)
    assert "+40,000 bytes from app.c" in cc(*GATE, "--measure", "ram", "--max-growth", "1KB", status=1).stdout


def test_a_limit_on_ram_leaves_that_on_sections(cc):
    cc(*GATE, "--update-baseline")
    program("dist/bin/app", table=9000)

    assert "sections grew" in cc(*GATE, "--max-growth", "ram=0", status=1).stdout


def test_the_ram_of_firmware_includes_copied_code_and_needs_its_elf_file(cc):
    Path("f.c").write_text(
        '__attribute__((section(".fast"))) void fast(void) { __asm__(".space 4000"); }'
        " void start(void) { fast(); }"
    )
    Path("f.ld").write_text(
        "MEMORY { FLASH : ORIGIN = 0x8000, LENGTH = 64K\n RAM : ORIGIN = 0x100000, LENGTH = 64K }\n"
        "SECTIONS { .text : { *(.text*) } >FLASH .fast : { *(.fast) } >RAM AT>FLASH }"
    )
    shell(
        "aarch64-linux-gnu-gcc -O1 -static -nostdlib -Wl,--build-id=none -T f.ld f.c -o f.elf"
        " && aarch64-linux-gnu-objcopy -O binary f.elf f.bin"
    )

    cc("cc-size", "f.elf", "--budget", "ram=4000", status=1)
    assert "no program or library" in cc("cc-size", "f.bin", "--budget", "ram=4000", status=2).stderr


@pytest.mark.parametrize("target", ["dist/model.onnx", "./size.json"])
def test_a_report_overwrites_no_input(cc, target):
    cc(*GATE, "--update-baseline")
    before = Path(target).read_bytes()

    assert "would overwrite" in cc(*GATE, "--html", target, status=2).stderr
    assert Path(target).read_bytes() == before
    for _ in range(2):
        cc(*GATE, "--html", "dist/size.html")


def test_a_new_version_of_a_library_may_not_grow_either(cc):
    for folder, version, sizes in (("old", "1.0", (100, 9000)), ("new", "1.1", (9000, 100))):
        program(f"{folder}/libfoo.so.{version}", sizes[0])
        program(f"{folder}/libz.so", sizes[1])

    assert "libfoo.so.1.1 is larger" in cc("cc-size", "new", "--reference", "old", status=1).stdout


def test_a_stripped_build_is_not_blamed_for_moving_its_sources(cc):
    cc(*GATE, "--update-baseline")
    run("strip", program("dist/bin/app", table=900))

    failure = cc(*GATE, status=1).stdout

    assert "sources are not compared" in failure and "[.rodata]" not in failure


def test_names_in_another_encoding_stay_apart(cc):
    for name in ("caf\udce9", "caf\udce8"):
        Path("dist", name).write_text("x")
    cc(*GATE, "--update-baseline")

    cc(*GATE)


def test_tables_can_leave_out_what_is_not_loaded(cc):
    loaded = rows(cc, "section", "dist", "--loaded-only")

    assert ".debug_info" in rows(cc, "section", "dist").keys() - loaded.keys()
    assert sum(loaded.values()) == report(cc("cc-size", "dist", "--json"))["total"]["sections"]


def test_any_two_builds_differ_by_symbol_source_section_and_file(cc):
    program("old/bin/app", table=1000, source="there/src/app.c")
    program("dist/bin/app", table=9000, source="here/src/app.c")
    Path("old/words.txt").write_text("x" * 300)

    result = report(
        cc("cc-size", "dist", "--reference=old", "--by=symbol,source,section,file", "--json", status=1)
    )

    by = {name: {row["name"]: row["difference"] for row in table} for name, table in result["by"].items()}
    assert list(by["symbol"].items())[:3] == [("model.onnx", 20_000), ("table", 8000), ("words.txt", -300)]
    assert (by["source"]["here/src/app.c"], by["section"][".rodata"], by["file"]["words.txt"]) == (
        8000,
        8000,
        -300,
    )
    assert {sum(table.values()) for table in by.values()} == {result["change"]["file"]["difference"]}
    growth = result["change"]["sections"]["difference"]
    cc("cc-size", "dist", "--reference=old", "--max-growth", growth)
    cc("cc-size", "dist", "--reference=old", "--max-growth", growth - 1, status=1)


def test_a_renamed_model_that_grew_fails_against_a_reference(cc):
    shutil.copytree("dist", "old")
    Path("dist/model.onnx").rename("dist/v2.onnx").write_bytes(bytes(30_000))

    assert "+30,000 bytes in v2.onnx" in cc("cc-size", "dist", "--reference", "old", status=1).stdout


def test_a_baseline_is_the_same_in_every_checkout(cc):
    for folder in ("one", "another"):
        program(f"{folder}/app", source=f"{folder}/src/app.c")
        git("init", folder)

    assert "src/app.c" in rows(cc, "source", "one/app").keys() & rows(cc, "source", "another/app").keys()


def test_a_failure_leads_with_its_cause_and_is_short(cc, build_dir):
    cc(*GATE, "--update-baseline")
    program("dist/bin/app", table=11_100, compiler="clang")
    for number in range(200):
        Path(f"dist/{number}.txt").write_text("x" * number)
    Path("dist/model.onnx").write_bytes(bytes(577_000))

    command = [build_dir / "bin/cc-size", *GATE[1:], "--budget", "100KB"]
    log = subprocess.run(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ).stdout.splitlines()

    assert log[0].startswith("FAIL  growth: sections grew by") and log[1] == "  +557,000 bytes in model.onnx"
    assert any(re.match(r"  \+1\d,\d+ bytes from app.c", line) for line in log)
    assert len(log) <= 10


def test_every_report_names_a_change_of_compiler(cc):
    cc(*GATE, "--update-baseline")
    program("dist/bin/app", compiler="clang")
    gate = (*GATE, "--max-growth", "1MB")

    texts = [
        cc(*gate, "--markdown=r.md", "--junit=r.xml", "--html=r.html").stdout,
        cc(*gate, "--json").stdout,
    ]

    for text in texts + [Path(f"r.{ending}").read_text() for ending in ("md", "xml", "html")]:
        assert re.search(
            "The compiler changed: the baseline was built with GCC.*, and this with .*clang", text
        )


def test_a_saving_suggests_a_lower_baseline_and_can_be_required(cc):
    cc(*GATE, "--update-baseline")
    shutil.copytree("dist", "old")
    assert "Lower" not in cc(*GATE).stdout
    for gate in (GATE, ("cc-size", "dist", "--reference", "old")):
        assert "nothing shrank" in cc(*gate, "--must-shrink", status=1).stdout
    Path("dist/model.onnx").write_bytes(bytes(15_000))

    assert "Lower the baseline with --update-baseline" in cc(*GATE, "--must-shrink").stdout
    cc("cc-size", "dist", "--reference", "old", "--must-shrink")


def test_a_full_build_does_not_pass_as_minimized(cc, full_package):
    assert "nothing shrank" in cc("cc-size", full_package, "--must-shrink", status=1).stdout


def test_updating_settles_a_merge_conflict(cc):
    git("init")
    for size, step in ((1, "branch other"), (2, "switch other"), (3, "status")):
        Path("dist/model.onnx").write_bytes(bytes(size))
        cc(*GATE, "--update-baseline")
        commit("A size")
        git(*step.split())
    git("checkout", "main", "--", "app.c")
    git("merge", "main", status=1)
    assert "--update-baseline replaces it" in cc(*GATE, status=2).stderr

    cc(*GATE, "--update-baseline")

    cc(*GATE)


def test_the_history_has_a_line_for_each_commit(cc):
    git("init")
    Path(".gitignore").write_text("dist\nhistory.jsonl\n")
    commits = []
    for size in (100, 200):
        commits.append(commit(f"Use {size} bytes"))
        for attempt in (size - 1, size):
            Path("dist/model.onnx").write_bytes(bytes(attempt))
            cc("cc-size", "dist/model.onnx", "--history", "history.jsonl", "--budget", 150, status=None)

    lines = [json.loads(line) for line in Path("history.jsonl").read_text().splitlines()]

    assert [(line["commit"], line["subject"], line["file"]) for line in lines] == [
        (commits[0], "Use 100 bytes", 100),
        (commits[1], "Use 200 bytes", 200),
    ]
    before = Path("app.c").read_text()
    assert "not a history" in cc("cc-size", "dist", "--history", "app.c", status=2).stderr
    assert Path("app.c").read_text() == before


LOOK = """<script>
  addEventListener("load", () => {
    const texts = selector =>
      [...document.querySelectorAll(selector)].map(node => node.title || node.textContent);
    const seen = {root: texts("#trail > *")[0], removed: texts(".removed"),
      points: texts("#history circle").length};
    document.body.textContent = JSON.stringify(seen);
  });
</script>"""


@pytest.mark.parametrize("earlier", ["--baseline=size.json", "--reference=old"])
def test_the_treemap_agrees_with_the_tables_and_shows_what_was_removed(cc, earlier):
    cc(*GATE, "--update-baseline", "--history", "history.jsonl")
    shutil.copytree("dist", "old")
    program("dist/bin/app", table=3100)
    Path("dist/model.onnx").unlink()
    result = report(
        cc("cc-size", "dist", earlier, "--history=history.jsonl", "--html=r.html", "--json", status=None)
    )
    Path("r.html").write_text(re.sub("<meta http-equiv[^>]*>", "", Path("r.html").read_text()) + LOOK)

    page = run(
        "chromium",
        "--headless",
        "--no-sandbox",
        "--user-data-dir=profile",
        "--dump-dom",
        Path("r.html").absolute().as_uri(),
    ).stdout

    growth = sum(row["bytes"] for row in result["change"]["sources"])
    assert growth == result["change"]["sections"]["difference"] < 0
    assert json.loads(re.search("<body>(.*)</body>", page, re.S)[1]) == {
        "root": f"all: {result['total']['sections']:,} ({growth:,})",
        "removed": ["model.onnx\nremoved (-20,000)"],
        "points": 2,
    }


@pytest.mark.slow
def test_a_very_large_library_is_broken_down_within_two_gigabytes(build_dir):
    library = Path("/usr/lib/llvm-19/lib/libLLVM.so").resolve()
    command = (build_dir / "bin/cc-size", library, "--by", "symbol", "--html", "r.html", "--json")

    result = run("time", "--format", "%M", *command)

    table = report(result)["by"]["symbol"]
    assert len(table) > 20_000 and sum(row["bytes"] for row in table) == library.stat().st_size
    assert int(result.stderr.split()[-1]) * 1024 < 2e9
