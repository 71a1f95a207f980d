"""What the figures were measured on."""

import importlib.metadata
import os
import platform
import re
import subprocess
from pathlib import Path
from typing import Any

from .engines import PEERS


def _cpuinfo(field: str) -> str:
    found = re.search(rf"^{field}\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return found[1] if found else ""


def has_avx2() -> bool:
    return "avx2" in _cpuinfo("flags").split()


def describe() -> dict[str, Any]:
    flags = _cpuinfo("flags").split()
    extensions = [
        name for name in ("avx2", "avx_vnni", "avx512f", "avx512_vnni", "amx_int8") if name in flags
    ]
    return {
        "cpu": f"{_cpuinfo('model name') or platform.machine()} ({', '.join(extensions) or 'no AVX2'})",
        "cpus": len(os.sched_getaffinity(0)),
        "load_average": os.getloadavg()[0],
        "peers": {peer: importlib.metadata.version(peer) for peer in PEERS},
    }


def peak_gflops(folder: Path) -> float:
    native = "-march=native" if platform.machine() == "x86_64" else "-mcpu=native"
    source, program = Path(__file__).with_name("peak.c"), folder / "peak"
    subprocess.run(["cc", "-O2", native, "-ffp-contract=fast", source, "-o", program], check=True)
    return float(subprocess.check_output([program]))
