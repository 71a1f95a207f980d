import platform

import numpy as np
import pytest

import whittle
from operators.harness import node, run

FASTER_SETS = {"x86_64": ("avx2", "avxvnni", "avx512", "avx512vnni"), "aarch64": ("dotprod", "i8mm")}


@pytest.fixture(scope="session", params=["baseline", *FASTER_SETS.get(platform.machine(), ())])
def isa(request):
    """Each instruction set that the library has and this CPU runs."""
    try:
        run(node("Identity", np.float32(0)), isa=request.param)
    except whittle.Error as error:
        if "was built for" not in str(error) and "does not support" not in str(error):
            raise
        pytest.skip(str(error))
    return request.param
