"""Latency, in many short rounds. Every runtime runs once in each round, so noise hits them alike."""

import random
import statistics
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing
from typing import Any, NamedTuple

from model_recipes.agreement import disagreement

from .engines import OURS, PEERS
from .subject import CPUS, Subject
from .worker import BenchError, Spinner, Timing, Worker

# The CPUs of each condition. In "busy", another process keeps the second one occupied.
CPU_COUNTS = {"one": 1, "two": 2, "busy": 2, "callers": 2, "sessions": 2}
SLOT_SECONDS = 0.05
MIN_ROUNDS = 3
# The peers are only checked for being set up right. They round int8 models each in their own way.
PEER_LEEWAY = 3


class Contender(NamedTuple):
    """The arguments of Subject.start."""

    engine: str
    threads: int
    polite: bool = False
    callers: int = 1
    own_sessions: bool = False


Rounds = Sequence[Timing]


def contenders(condition: str) -> list[Contender]:
    threads = 1 if condition in ("one", "callers") else 2
    callers = 2 if condition in ("callers", "sessions") else 1
    plain = [Contender(engine, threads, False, callers, condition == "sessions") for engine in (OURS, *PEERS)]
    return plain + [peer._replace(polite=True) for peer in plain[1:] if threads > 1]


def measure(subject: Subject, conditions: Sequence[str], seconds: float) -> dict[str, Any]:
    slots = [(condition, contender) for condition in conditions for contender in contenders(condition)]
    alone = ("one", Contender(OURS, 1))
    if alone not in slots:
        slots.append(alone)

    timings: dict[tuple[str, Contender], list[Timing]] = defaultdict(list)
    with ExitStack() as stack:
        spinner = stack.enter_context(closing(Spinner(CPUS[-1])))
        workers = {
            contender: stack.enter_context(closing(subject.start(*contender)))
            for contender in dict.fromkeys(contender for _, contender in slots)
        }
        errors = check_outputs(subject, workers)
        order = random.Random(0)
        deadline = time.monotonic() + seconds
        while len(timings[alone]) < MIN_ROUNDS or time.monotonic() < deadline:
            for condition, contender in order.sample(slots, len(slots)):
                (spinner.resume if condition == "busy" else spinner.pause)()
                timings[condition, contender].append(workers[contender].measure(SLOT_SECONDS))

    results: dict[str, Any] = {"rounds": len(timings[alone]), "disagreement": errors}
    for condition in conditions:
        rounds = {contender: timings[condition, contender] for contender in contenders(condition)}
        results[condition] = summarize(rounds, timings[alone])
    return results


def check_outputs(subject: Subject, workers: Mapping[Contender, Worker]) -> dict[str, float]:
    """Each engine's distance from onnxruntime. A time for wrong outputs is worthless."""
    expected = next(worker.first.outputs for (engine, *_), worker in workers.items() if engine == PEERS[0])
    errors: dict[str, float] = defaultdict(float)
    for (engine, *_), worker in workers.items():
        errors[engine] = max(errors[engine], disagreement(worker.first.outputs, expected))
        allowed = subject.tolerance * (1 if engine == OURS else PEER_LEEWAY)
        if errors[engine] > allowed:
            raise BenchError(
                f"{engine} and {PEERS[0]} disagree on {subject.model.name} by {errors[engine]:.1e} "
                f"of an output's range; {allowed:g} is allowed"
            )
    return errors


def summarize(rounds: Mapping[Contender, Rounds], ours_alone: Rounds) -> dict[str, Any]:
    """Each engine counts with its faster settings, and ours is compared with the faster peer."""
    best = {
        engine: min((timings for key, timings in rounds.items() if key[0] == engine), key=_median_wall)
        for engine in (OURS, *PEERS)
    }
    peer = min(PEERS, key=lambda engine: _median_wall(best[engine]))
    return {
        "wall_ms": {engine: 1e3 * _median_wall(timings) for engine, timings in best.items()},
        "cpu_ms": {
            engine: 1e3 * statistics.median(t.cpu for t in timings) for engine, timings in best.items()
        },
        "faster_peer": peer,
        "ratio": _ratio(best[OURS], best[peer]),
        "ratio_to_our_one_thread": _ratio(best[OURS], ours_alone),
    }


def _median_wall(timings: Rounds) -> float:
    return statistics.median(timing.wall for timing in timings)


def _ratio(ours: Rounds, theirs: Rounds) -> dict[str, float]:
    ratios = [a.wall / b.wall for a, b in zip(ours, theirs, strict=True)]
    quartiles = statistics.quantiles(ratios, n=4, method="inclusive")
    return dict(zip(("low", "median", "high"), quartiles, strict=True))
