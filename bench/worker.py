"""One runtime with one model, in a process of its own.

A worker is stopped whenever it is not being measured, so its spinning threads never slow another one down.
"""

import ctypes
import multiprocessing
import os
import re
import signal
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import numpy as np

from . import engines
from .engines import Setup

PR_SET_PDEATHSIG = 1


class BenchError(Exception):
    pass


@dataclass(frozen=True)
class FirstRun:
    load_seconds: float
    peak_bytes: int  # resident memory while loading and running twice, beyond Python and the imported module
    run_seconds: float
    outputs: list[Any]


@dataclass(frozen=True)
class Timing:
    wall: float
    cpu: float


def resident_bytes(field: str) -> int:
    (kilobytes,) = re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())
    return int(kilobytes) * 1024


def _repeat(run: engines.Run, count: int) -> None:
    for _ in range(count):
        run()


def _time(callers: Sequence[engines.Run], count: int, others: ThreadPoolExecutor) -> Timing:
    """Each caller makes `count` runs, the first on this thread."""
    wall, cpu = time.perf_counter(), time.process_time()
    pending = [others.submit(_repeat, run, count) for run in callers[1:]]
    _repeat(callers[0], count)
    for one in pending:
        one.result()
    runs = max(count * len(callers), 1)
    return Timing((time.perf_counter() - wall) / runs, (time.process_time() - cpu) / runs)


def _serve(pipe: Connection, setup: Setup, sizes: dict[str, int], cpus: Sequence[int]) -> None:
    os.sched_setaffinity(0, cpus)
    feeds = dict(np.load(setup.model.with_suffix(".npz")))
    engines.import_engine(setup.engine)
    before = resident_bytes("VmRSS")
    start = time.perf_counter()
    try:
        callers = engines.load(setup, feeds, sizes)
        load_seconds = time.perf_counter() - start
        for run in callers:
            run()
    except Exception as error:
        pipe.send(BenchError(f"{setup.engine} cannot run {setup.model.name}: {error}"))
        return
    start = time.perf_counter()
    outputs = list(callers[0]())
    pipe.send(FirstRun(load_seconds, resident_bytes("VmHWM") - before, time.perf_counter() - start, outputs))
    others = ThreadPoolExecutor()
    while True:
        warm_ups, count = pipe.recv()
        _time(callers, warm_ups, others)
        pipe.send(_time(callers, count, others))


def _spin(pipe: Connection, cpu: int) -> None:
    os.sched_setaffinity(0, [cpu])
    pipe.send(None)
    while True:
        pass


def _die_with_parent(target: Any, *arguments: object) -> None:
    """A stopped or spinning process would otherwise outlive a benchmark that was killed."""
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
    target(*arguments)


class _Child:
    """A process that is stopped after each of its replies."""

    def __init__(self, name: str, target: Any, *arguments: object) -> None:
        context = multiprocessing.get_context("spawn")
        self._pipe, far_end = context.Pipe()
        self._process = context.Process(
            name=name, target=_die_with_parent, args=(target, far_end, *arguments)
        )
        self._process.start()
        far_end.close()
        try:
            self._greeting = self._receive()
        except BaseException:
            self.close()
            raise

    def pause(self) -> None:
        self._signal(signal.SIGSTOP)

    def resume(self) -> None:
        self._signal(signal.SIGCONT)

    def close(self) -> None:
        self._process.kill()
        self._process.join()

    def _signal(self, number: int) -> None:
        assert self._process.pid
        os.kill(self._process.pid, number)

    def _receive(self) -> Any:
        try:
            reply = self._pipe.recv()
        except EOFError:
            raise BenchError(f"{self._process.name} crashed") from None
        if isinstance(reply, BenchError):
            raise reply
        self.pause()
        return reply


class Spinner(_Child):
    """Keeps one CPU busy, between `resume` and `pause`."""

    def __init__(self, cpu: int) -> None:
        super().__init__("the spinner", _spin, cpu)


class Worker(_Child):
    def __init__(self, setup: Setup, sizes: dict[str, int], cpus: Sequence[int]) -> None:
        super().__init__(f"{setup.engine} on {setup.model.name}", _serve, setup, sizes, cpus)
        self.first: FirstRun = self._greeting

    def measure(self, seconds: float) -> Timing:
        """The mean of as many runs as fit. Short runs get a warm-up, since others have used the caches."""
        count = round(seconds / self.first.run_seconds)
        self.resume()
        self._pipe.send((min(count, 1), max(count, 1)))
        timing: Timing = self._receive()
        return timing
