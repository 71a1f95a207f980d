"""A launcher for Clang, which turns code for AVX-512 and VNNI into code that any CPU with AVX2 runs.

Clang expresses most of those instructions as plain operations on wide vectors, which it can split for a
smaller CPU. The others become calls into avx512_model.cpp. One that is missing there fails to link.
"""

import re
import subprocess
import sys
from pathlib import Path

INTRINSIC = r"@llvm\.x86\.avx512\.([\w.]+)"


def modelled(code: str) -> str:
    code = re.sub(INTRINSIC, lambda match: "@model_" + match[1].replace(".", "_"), code)
    code = re.sub(r"(?m)^declare .*@model_.*", lambda match: match[0].replace(" immarg", ""), code)
    # C++ has no vector of bits, so a model returns a mask as an integer.
    code = re.sub(r"(?m)^declare <(\d+) x i1> (@model_)", r"declare i\1 \2", code)
    code = re.sub(
        r"%(\w+) = (?:tail )?call <(\d+) x i1> (@model_.*)",
        r"%mask\1 = call i\2 \3\n  %\1 = bitcast i\2 %mask\1 to <\2 x i1>",
        code,
    )
    return re.sub(r'"target-features"="[^"]*"', '"target-features"="+avx2,+fma,+f16c,+bmi,+bmi2"', code)


def main(command: list[str]) -> None:
    if not {"-mavx512f", "-mavxvnni"} & set(command):
        # The model answers for the CPU.
        renaming = ["-Dcpu_features=real_cpu_features"] if command[-1].endswith("platform/cpu.cpp") else []
        subprocess.run([*command, *renaming], check=True)
        return
    output = command[command.index("-o") + 1]
    code = Path(f"{output}.ll")
    subprocess.run([*command, "-S", "-emit-llvm", "-Qunused-arguments", "-o", code], check=True)
    code.write_text(modelled(code.read_text()))
    subprocess.run([command[0], "-O1", "-fPIC", "-ffunction-sections", "-c", code, "-o", output], check=True)


if __name__ == "__main__":
    main(sys.argv[1:])
