"""Judges many subjects in worker processes, and shrinks and saves those that fail."""

import faulthandler
import functools
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Protocol

import onnx

from conformance import workers

from . import engines
from .graphs import random_trial
from .judge import CRASH, EXCEPTED, FAULTS, REFUSED, STATUSES, Verdict, judge
from .shrink import shrink
from .trial import Trial, Values, all_nodes

TIMEOUT = 120


class Subject(Protocol):
    @property
    def name(self) -> str: ...

    def judge(self) -> Verdict: ...

    def judge_without_oracle(self, verdict: Verdict) -> Verdict:
        """Returns `verdict`, which says why there is no oracle, if there is nothing else to compare with."""

    def failing_trial(self, verdict: Verdict) -> tuple[Trial, Values]:
        """The trial that got this verdict, and its expected outputs should onnxruntime not run it."""


@dataclass(frozen=True)
class RandomGraph:
    seed: int
    index: int

    @property
    def name(self) -> str:
        return f"graph_{self.seed}_{self.index}"

    def judge(self) -> Verdict:
        return judge(random_trial(self.seed, self.index))

    def judge_without_oracle(self, verdict: Verdict) -> Verdict:
        return verdict

    def failing_trial(self, verdict: Verdict) -> tuple[Trial, Values]:
        return random_trial(self.seed, self.index), {}


def random_graphs(seed: int, count: int) -> list[RandomGraph]:
    return [RandomGraph(seed, index) for index in range(count)]


@dataclass
class Report:
    verdicts: dict[str, Verdict]
    # One line for each fault that was shrunk.
    findings: dict[str, str] = field(default_factory=dict)

    def count(self, *statuses: str) -> int:
        return sum(verdict.status in statuses for verdict in self.verdicts.values())

    def __str__(self) -> str:
        faults = {name: verdict for name, verdict in self.verdicts.items() if verdict.status in FAULTS}
        lines = [
            f"{name}: {self.findings.get(name) or _describe(verdict)}" for name, verdict in faults.items()
        ]
        used = Counter(
            name for v in self.verdicts.values() if v.status == EXCEPTED for name in v.message.split()
        )
        if used:
            lines.append("exceptions: " + ", ".join(f"{name} {count}" for name, count in used.most_common()))
        counts = ", ".join(f"{self.count(status)} {status}" for status in STATUSES if self.count(status))
        models = sum(verdict.models for verdict in self.verdicts.values())
        written = f", written as {models} models" if models > len(self.verdicts) else ""
        return "\n".join([*lines, f"{len(self.verdicts)} in all{written}: {counts}"])


def run(subjects: Sequence[Subject], jobs: int, folder: Path, most_shrunk: int) -> Report:
    report = Report(_in_workers(subjects, lambda subject: subject.judge(), jobs, TIMEOUT))
    for subject in subjects:
        if report.verdicts[subject.name].status == CRASH:
            # Alone, since an earlier subject may have damaged the process, and to learn which engine dies.
            verdict = isolated(subject.judge)
            if verdict.status == REFUSED:
                verdict = isolated(functools.partial(subject.judge_without_oracle, verdict))
            report.verdicts[subject.name] = verdict
    faulty = [subject for subject in subjects if report.verdicts[subject.name].status in FAULTS]
    for subject in faulty[:most_shrunk]:
        report.findings[subject.name] = _investigate(subject, report.verdicts[subject.name], folder)
    return report


def isolated(work: Callable[[], Verdict], timeout: float = TIMEOUT) -> Verdict:
    """Does the work in a process of its own. It is no fault of Whittle's if onnxruntime dies or hangs."""
    engines.in_whittle.value = False
    (verdict,) = _in_workers([RandomGraph(0, 0)], lambda _: work(), 1, timeout).values()
    if verdict.status != CRASH or engines.in_whittle.value or _is_our_own_error(verdict):
        return verdict
    return Verdict(REFUSED, f"onnxruntime crashed: {verdict.message}")


def _is_our_own_error(verdict: Verdict) -> bool:
    """An engine dies of a signal. A worker exits only when Python code raises, which must not go unseen."""
    return verdict.status == CRASH and verdict.message.startswith("exit status")


def _in_workers(subjects: Any, work: Any, jobs: int, timeout: float) -> dict[str, Verdict]:
    def quietly(subject: Any) -> Any:
        # Under pytest, each crash of onnxruntime would print a stack.
        faulthandler.disable()
        return work(subject)

    outcomes: dict[str, Any] = workers.run_all(subjects, quietly, jobs, timeout)
    return {
        name: outcome if isinstance(outcome, Verdict) else Verdict(CRASH, outcome.message)
        for name, outcome in outcomes.items()
    }


def _investigate(subject: Subject, verdict: Verdict, folder: Path) -> str:
    if _is_our_own_error(verdict):
        return "the test itself raised the exception above"
    trial, expected = subject.failing_trial(verdict)
    if verdict.options is not None:
        # A fault that shows without the passes is the simpler one to study.
        trial = replace(trial, settings=[{"optimize": 0}, verdict.options])
    target = folder / subject.name.replace("/", "_")

    def shrink_and_save(examine: Callable[[Trial], Verdict]) -> Verdict:
        status = examine(trial).status
        if status not in FAULTS:
            trial.save(target, expected)
            return Verdict(verdict.status, f"{_describe(verdict)} ({target}, not shrunk)")
        small = shrink(trial, lambda candidate: examine(candidate).status == status)
        small.save(target, engines.run_oracle(small))
        operators = " ".join(node.op_type for node in all_nodes(small.model.graph))
        line = f"{operators}: {_describe(examine(small))}"
        (target / "fault.txt").write_text(f"{line}\n\n{onnx.printer.to_text(small.model)[:20_000]}\n")
        return Verdict(verdict.status, f"{line} ({target})")

    # One process for all attempts is much faster, but either engine may die in one of them.
    if (
        verdict.status != CRASH
        and (quick := isolated(lambda: shrink_and_save(judge))).status == verdict.status
    ):
        return quick.message
    return shrink_and_save(lambda candidate: isolated(lambda: judge(candidate))).message


def _describe(verdict: Verdict) -> str:
    options = "".join(f" with {key}={value}" for key, value in (verdict.options or {}).items())
    rewriting = f"{verdict.rewriting}: " if verdict.rewriting else ""
    return f"{rewriting}{verdict.status}{options}: {' '.join(verdict.message.split())}"
