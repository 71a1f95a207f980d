"""Measure Whittle's minimized packages against onnxruntime and OpenVINO, alternately in one run.

Prints a Markdown report, and writes results.json, results.md and latency.svg to the output folder.
Exit status: 0 done, 1 a model failed or the outputs disagree, 2 bad usage.

example: bench/run --models resnet50,minilm --measure one,two --seconds 30
`bench/run trees`, `calls`, `operators` and `web` measure decision trees, the cost of a call, single operators
and web packages.
"""

import argparse
import json
import os
import shlex
import sys
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

from model_recipes import cache
from model_recipes.catalog import CATALOG, CLASSICAL

from . import calls, chart, footprint, instructions, latency, machine, operators, report, trees, web
from .packages import Builder, library_bytes
from .subject import CPUS, Subject, named_dimensions
from .worker import BenchError

TOOLCHAIN = Path(os.environ.get("WHITTLE_BUILD_DIR") or Path(__file__).parents[1] / "build").resolve()
SETS = {
    "main": [
        *("resnet18", "resnet50", "mobilenetv2", "efficientnet_b0", "minilm", "distilgpt2"),
        *("whisper_encoder", "lstm", "mobilenetv2_int8", "minilm_int8", "resnet50_int8", "light_shufflenet"),
        *("ppocr_det", "piper", "minilm_fp16", "minilm_int4"),
    ],
    "second": [
        *("resnext50_32x4d", "regnet_y_400mf", "mobilenet_v3_large", "convnext_tiny", "inception_v3"),
        *("shufflenet_v2_x1_0", "swin_t", "lraspp_mobilenet_v3_large", "wav2vec2", "t5_encoder"),
    ],
    # Do not tune for these. Once one has been profiled, move it to the set above and choose another.
    "unseen": [
        *("mnasnet1_0", "efficientnet_v2_s", "regnet_x_800mf", "deeplabv3_mobilenet_v3_large", "googlenet"),
        *("maxvit_t", "fcn_resnet50", "dinov2", "distilbert", "flan_t5_encoder"),
    ],
}
MEASUREMENTS = {
    "one": "latency on one thread",
    "two": "latency on two threads",
    "busy": "latency on two threads while another process occupies one of the two CPUs",
    "callers": "time for each run while two threads call one session of one thread",
    "sessions": "the same while each calls its own session of two threads",
    "footprint": "load time and peak memory",
    "peak": "the multiply-add peak of one core",
    "together": "the size of one library for all the models",
    "build": "cc-build's time for resnet50, or else the first model",
    "instructions": "instructions of a package, the full build and a collecting run (slow; not a default)",
}
OTHER_BENCHMARKS = {"trees": trees.main, "calls": calls.main, "operators": operators.main, "web": web.main}
BUILDING = ("together", "build")


def comma_list(choices: Collection[str]) -> Callable[[str], list[str]]:
    def parse(text: str) -> list[str]:
        if unknown := [word for word in text.split(",") if word not in choices]:
            raise argparse.ArgumentTypeError(f"'{unknown[0]}' is not one of {', '.join(choices)}")
        return list(dict.fromkeys(text.split(",")))

    return parse


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="bench/run",
        description=__doc__,
        epilog="measurements:\n" + "\n".join(f"  {name:14}{text}" for name, text in MEASUREMENTS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add(
        "--models",
        type=comma_list([*SETS, *(name for name in CATALOG if name not in CLASSICAL)]),
        default=["main"],
        metavar="A,B",
        help=f"names of scripts/models.py, or the sets {', '.join(SETS)} (default: main)",
    )
    add("--measure", type=comma_list(MEASUREMENTS), metavar="A,B", help="see below")
    add("--seconds", type=float, default=300, help="of latency rounds, for all models (default: 300)")
    add(
        "--package",
        type=Path,
        help="build nothing: a package, a library, or a folder with one for each model",
    )
    add("--isa", help="for cc-build (default: every set)")
    add("-o", "--output", type=Path, default=TOOLCHAIN / "bench", help="default: bench in the build folder")
    arguments = parser.parse_args()
    arguments.models = list(
        dict.fromkeys(name for word in arguments.models for name in SETS.get(word, [word]))
    )

    needs_two = [name for name, threads in latency.CPU_COUNTS.items() if threads > len(CPUS)]
    if arguments.measure is None:
        left_out = {"instructions", *needs_two, *(BUILDING if arguments.package else ())}
        arguments.measure = [name for name in MEASUREMENTS if name not in left_out]
    if set(needs_two) & set(arguments.measure):
        parser.error("measuring two threads needs two CPUs")
    if arguments.package and not arguments.package.exists():
        parser.error(f"{arguments.package} does not exist")
    if "WHITTLE_PACKAGE" in os.environ:
        parser.error("$WHITTLE_PACKAGE would override the packages to measure; unset it and use --package")
    return arguments


def progress(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def measure_model(name: str, arguments: argparse.Namespace, builder: Builder) -> dict[str, Any]:
    model = cache.ensure(name)
    if arguments.package:
        package = arguments.package / name if (arguments.package / name).exists() else arguments.package
    else:
        progress(f"{name}: building")
        package = builder.package(name, [model])
    progress(f"{name}: measuring")
    subject = Subject(model, package, CATALOG[name].tolerance, named_dimensions(model))
    result: dict[str, Any] = {"library_bytes": library_bytes(package)}
    if conditions := [key for key in latency.CPU_COUNTS if key in arguments.measure]:
        result["latency"] = latency.measure(subject, conditions, arguments.seconds / len(arguments.models))
    if "footprint" in arguments.measure:
        result["footprint"] = footprint.measure(subject)
    if "instructions" in arguments.measure:
        result["instructions"] = instructions.measure(subject, TOOLCHAIN)
    return result


def measure_builds(arguments: argparse.Namespace, builder: Builder) -> dict[str, Any]:
    results: dict[str, Any] = {}
    if "together" in arguments.measure:
        progress("building one package for all models")
        models = [cache.ensure(name) for name in arguments.models]
        results["together_bytes"] = library_bytes(builder.package("together", models))
    if "build" in arguments.measure:
        name = "resnet50" if "resnet50" in arguments.models else arguments.models[0]
        progress(f"timing cc-build for {name}")
        results["build_seconds"] = {"model": name, **builder.build_seconds(cache.ensure(name))}
    return results


def main() -> int:
    if len(sys.argv) > 1 and sys.argv[1] in OTHER_BENCHMARKS:
        return OTHER_BENCHMARKS[sys.argv[1]](TOOLCHAIN, sys.argv[2:])
    arguments = parse_arguments()
    output = arguments.output
    output.mkdir(parents=True, exist_ok=True)
    builder = Builder(TOOLCHAIN, output, arguments.isa)
    command = shlex.join(["bench/run", *sys.argv[1:]])
    results: dict[str, Any] = {
        "command": command,
        "machine": machine.describe(),
        "models": {},
        "failures": {},
    }

    if "peak" in arguments.measure:
        results["peak_gflops"] = machine.peak_gflops(output)
    for name in arguments.models:
        try:
            results["models"][name] = measure_model(name, arguments, builder)
        except (BenchError, FileNotFoundError) as error:
            results["failures"][name] = str(error)
    try:
        results |= measure_builds(arguments, builder)
    except BenchError as error:
        results["failures"]["building"] = str(error)

    (output / "results.json").write_text(json.dumps(results, indent=1) + "\n")
    (output / "results.md").write_text(report.markdown(results))
    if any("latency" in result for result in results["models"].values()):
        chart.draw(results["models"], output / "latency.svg")
    print(report.markdown(results), end="")
    progress(f"results are in {output}")
    return 1 if results["failures"] else 0


if __name__ == "__main__":
    sys.exit(main())
