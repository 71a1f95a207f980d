"""Runs cases in worker processes, so that one that crashes or hangs costs only its own result."""

import multiprocessing
import signal
import time
from collections import deque
from collections.abc import Callable, Sequence
from multiprocessing.connection import Connection, wait

from .cases import Case
from .check import CRASH, Outcome

Check = Callable[[Case], Outcome]


def _serve(pipe: Connection, cases: Sequence[Case], check: Check) -> None:
    while (index := pipe.recv()) is not None:
        pipe.send(check(cases[index]))


class _Worker:
    def __init__(self, cases: Sequence[Case], check: Check) -> None:
        # Forked, since importing onnx again would take longer than a thousand cases do.
        context = multiprocessing.get_context("fork")
        self.pipe, far_end = context.Pipe()
        self.process = context.Process(target=_serve, args=(far_end, cases, check), daemon=True)
        self.process.start()
        far_end.close()
        self.index = -1
        self.deadline = 0.0

    def begin(self, index: int, timeout: float) -> None:
        self.index, self.deadline = index, time.monotonic() + timeout
        self.pipe.send(index)

    def outcome(self) -> Outcome | None:
        """The outcome of the current case, or None while it is still running."""
        if self.pipe.poll():
            try:
                outcome: Outcome = self.pipe.recv()
                return outcome
            except (EOFError, ConnectionError):
                self.process.join()
                code = self.process.exitcode or 0
                return Outcome(CRASH, signal.Signals(-code).name if code < 0 else f"exit status {code}")
        if time.monotonic() < self.deadline:
            return None
        self.process.kill()
        self.process.join()
        return Outcome(CRASH, "timed out")

    def stop(self) -> None:
        self.pipe.send(None)
        self.process.join()


def run_all(cases: Sequence[Case], check: Check, jobs: int, timeout: float) -> dict[str, Outcome]:
    pending = deque(range(len(cases)))
    outcomes: dict[int, Outcome] = {}
    idle: list[_Worker] = []
    busy: list[_Worker] = []
    while pending or busy:
        while pending and len(busy) < jobs:
            busy.append(idle.pop() if idle else _Worker(cases, check))
            busy[-1].begin(pending.popleft(), timeout)
        wait([worker.pipe for worker in busy], min(worker.deadline for worker in busy) - time.monotonic())
        for worker in list(busy):
            if outcome := worker.outcome():
                outcomes[worker.index] = outcome
                busy.remove(worker)
                if outcome.status != CRASH:
                    idle.append(worker)
    for worker in idle:
        worker.stop()
    return {case.name: outcomes[index] for index, case in enumerate(cases)}
