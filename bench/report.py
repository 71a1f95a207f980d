"""Results as Markdown: a summary that fits the docs, then the times behind its ratios."""

import statistics
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from .engines import OURS, PEERS

Result = Mapping[str, Any]

CONDITIONS = {
    "one": "1 thread",
    "two": "2 threads",
    "busy": "2 threads, 1 core busy",
    "callers": "2 callers",
    "sessions": "2 sessions",
}


@dataclass(frozen=True)
class Column:
    title: str
    path: str  # into a model's result; the column is left out if that was not measured
    show: Callable[[Any], str] = "{:.2f}".format
    ratio: Callable[[Any], float] | None = None  # what the last row averages


def lookup(result: Result, path: str) -> Any:
    value: Any = result
    for key in path.split("."):
        value = value.get(key) if value else None
    return value


def _with_spread(title: str, path: str) -> Column:
    return Column(title, path, "{0[median]:.2f} ({0[low]:.2f}-{0[high]:.2f})".format, lambda r: r["median"])


def _quotient(title: str, path: str, above: str, below: str, digits: int = 2) -> Column:
    def ratio(values: Result) -> float:
        return float(values[above] / values[below])

    return Column(title, path, lambda values: f"{ratio(values):.{digits}f}", ratio)


def _by_engine(title: str, path: str) -> Column:
    return Column(title, path, lambda values: " / ".join(f"{values[e]:.1f}" for e in (OURS, *PEERS)))


SUMMARY = [
    Column("Library, bytes", "library_bytes", "{:,}".format),
    Column("1 thread, ms", f"latency.one.wall_ms.{OURS}", "{:.1f}".format),
    *(_with_spread(title, f"latency.{key}.ratio") for key, title in CONDITIONS.items()),
    _with_spread("Busy, against our 1 thread", "latency.busy.ratio_to_our_one_thread"),
    _quotient("Load time", "footprint.load_ms", OURS, "onnxruntime"),
    _quotient("Peak memory", "footprint.peak_mb", OURS, "onnxruntime"),
    _quotient("Instructions, package / full", "instructions", "package", "full", digits=3),
    _quotient("Instructions, collecting / full", "instructions", "collecting", "full", digits=3),
]
DETAILS = [
    Column("Rounds", "latency.rounds", str),
    *(
        _by_engine(f"{title}: {label} ms", f"latency.{key}.{clock}_ms")
        for key, title in CONDITIONS.items()
        for clock, label in {"wall": "wall", "cpu": "CPU"}.items()
    ),
    _by_engine("Load, ms", "footprint.load_ms"),
    _by_engine("Peak, MB", "footprint.peak_mb"),
]


def _table(models: Mapping[str, Result], candidates: Sequence[Column]) -> str:
    columns = [c for c in candidates if all(lookup(result, c.path) for result in models.values())]
    if not columns or not models:
        return ""
    rows = [["Model", *(column.title for column in columns)], ["---", *("--:" for _ in columns)]]
    rows += [[name, *(c.show(lookup(result, c.path)) for c in columns)] for name, result in models.items()]
    means = [
        f"**{statistics.geometric_mean(c.ratio(lookup(r, c.path)) for r in models.values()):.2f}**"
        if c.ratio
        else ""
        for c in columns
    ]
    if any(means):
        rows.append(["Geometric mean", *means])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _facts(results: Result) -> str:
    machine = results["machine"]
    peers = ", ".join(f"{name} {version}" for name, version in machine["peers"].items())
    facts = [
        f"Command: `{results['command']}`",
        f"{machine['cpu']}, {machine['cpus']} CPUs, load average {machine['load_average']:.1f}; {peers}",
    ]
    if peak := results.get("peak_gflops"):
        facts.append(f"Multiply-add peak of one core: {peak} GFLOP/s")
    if together := results.get("together_bytes"):
        facts.append(f"One library for all of these models: {together:,} bytes")
    if build := results.get("build_seconds"):
        facts.append(
            f"`cc-build` for {build['model']}: {build['cold']:.1f} s with no cache, "
            f"{build['new_operator']:.1f} s after adding an operator"
        )
    facts += [f"**{name} failed:** {message}" for name, message in results["failures"].items()]
    return "\n".join(f"- {fact}" for fact in facts)


def markdown(results: Result) -> str:
    parts = [_facts(results)]
    if summary := _table(results["models"], SUMMARY):
        legend = (
            "Ratios below 1 favour Whittle. Latency is against the faster peer, as the median of the rounds "
            "with its quartiles. Load time and peak memory are against onnxruntime."
        )
        parts += [legend, summary]
    if details := _table(results["models"], DETAILS):
        parts += [f"Medians, as {' / '.join((OURS, *PEERS))}:", details]
    return "\n\n".join(parts) + "\n"
