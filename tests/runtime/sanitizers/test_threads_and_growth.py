from pathlib import Path

from toolchain.support import compile_program, counts, manifest, run

TSAN = "-fsanitize=thread -g"
# Older versions of TSan cannot place their shadow memory under a recent kernel's randomization.
FIXED_ADDRESSES = ("setarch", "--addr-no-randomize")


def build_stress(package, folder, *flags):
    source, program = Path(__file__).with_name("stress.c"), folder / "stress"
    run(
        # A sanitized library works only with the sanitizer's runtime of its own compiler.
        manifest(package)["compiler"]["c"],
        *flags,
        source,
        f"-I{package}/include",
        f"-L{package}/lib",
        f"-Wl,-rpath,{package}/lib",
        "-lwhittle",
        "-o",
        program,
    )
    return program


def test_the_pool_and_concurrent_runs_are_clean_under_tsan(cc, package_for, example_model, tmp_path):
    cc("cc-build", package_for(example_model), "-o", tmp_path / "pkg", env={"CFLAGS": TSAN, "CXXFLAGS": TSAN})
    assert b"__tsan_read" in (tmp_path / "pkg/lib/libwhittle.so").read_bytes()

    assert (
        run(
            *FIXED_ADDRESSES,
            build_stress(tmp_path / "pkg", tmp_path, *TSAN.split()),
            "threads",
            example_model,
        ).stderr
        == ""
    )


def test_the_collector_is_clean_under_tsan(repo, tmp_path):
    collector = tmp_path / "collector.so"
    run(
        "g++",
        "-std=c++20",
        *TSAN.split(),
        "-shared",
        "-fPIC",
        *(repo / "collector").glob("*.cpp"),
        *(repo / f"tools/lib/stats/{name}.cpp" for name in ("csv", "row")),
        f"-I{repo}/itt_stubs/include",
        f"-I{repo}/tools/lib",
        "-o",
        collector,
    )
    program = compile_program("g++", "processes.cpp", "collect", tmp_path, "-std=c++20", *TSAN.split())

    result = run(*FIXED_ADDRESSES, program, "threads", env={"INTEL_LIBITTNOTIFY64": collector}, cwd=tmp_path)

    assert result.stderr == ""
    assert counts(*tmp_path.glob("stats.pid*.csv"))["shared"] == 160_000


def test_ten_thousand_runs_and_a_thousand_loads_do_not_grow_memory(full_package, example_model, tmp_path):
    lines = run(build_stress(full_package, tmp_path), "growth", example_model).stdout.splitlines()[1:]

    (heap, _, resident), (later_heap, _, later_resident) = (map(int, line.split()[:3]) for line in lines)
    # The smallest leak, one block in each load, would be 32,000 bytes.
    assert later_heap - heap < 16_000
    assert later_resident - resident < 256
