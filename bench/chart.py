"""The latency ratios as a bar chart."""

from collections.abc import Mapping
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from .report import CONDITIONS, Result, lookup

COLOURS = {"one": "#0072b2", "two": "#e69f00", "busy": "#999999", "callers": "#009e73", "sessions": "#cc79a7"}


def draw(models: Mapping[str, Result], path: Path) -> None:
    conditions = [key for key in COLOURS if all(lookup(r, f"latency.{key}") for r in models.values())]
    figure = Figure(figsize=(7, 1.3 + 0.2 * len(models) * (len(conditions) + 0.5)), layout="constrained")
    axes = figure.subplots()
    height = 0.8 / len(conditions)
    for index, key in enumerate(conditions):
        ratios = [lookup(result, f"latency.{key}.ratio") for result in models.values()]
        axes.barh(
            [row - 0.4 + (index + 0.5) * height for row in range(len(models))],
            [r["median"] for r in ratios],
            height,
            xerr=[[r["median"] - r["low"] for r in ratios], [r["high"] - r["median"] for r in ratios]],
            error_kw={"linewidth": 0.8},
            color=COLOURS[key],
            label=CONDITIONS[key],
        )
    axes.axvline(1, color="black", linewidth=0.8, linestyle="--")
    axes.set_yticks(range(len(models)), list(models))
    axes.invert_yaxis()
    axes.set_xlabel("Whittle's latency / the faster peer's (median and quartiles; lower is better)")
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper center", ncols=len(conditions), frameon=False)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "whittle"}):
        figure.savefig(path, metadata={"Date": None})
