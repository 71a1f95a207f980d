"""Load time and peak memory, each sample in a new process, with one thread and the file in the page cache."""

import statistics
from collections import defaultdict
from contextlib import closing
from typing import Any

from .engines import OURS, PEERS
from .subject import Subject
from .worker import FirstRun

SAMPLES = 3


def measure(subject: Subject) -> dict[str, Any]:
    samples: dict[str, list[FirstRun]] = defaultdict(list)
    for engine in SAMPLES * (OURS, *PEERS):
        with closing(subject.start(engine, threads=1)) as worker:
            samples[engine].append(worker.first)
    return {
        "load_ms": {e: 1e3 * statistics.median(s.load_seconds for s in runs) for e, runs in samples.items()},
        "peak_mb": {e: statistics.median(s.peak_bytes for s in runs) / 1e6 for e, runs in samples.items()},
    }
