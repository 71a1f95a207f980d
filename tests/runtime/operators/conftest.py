import numpy as np
import pytest

import whittle
from operators.harness import node, run


@pytest.fixture(scope="session", params=["baseline", "avx2", "avx512"])
def isa(request):
    """Each instruction set that the library has and this CPU runs."""
    try:
        run(node("Identity", np.float32(0)), isa=request.param)
    except whittle.Error as error:
        if "was built for" not in str(error) and "does not support" not in str(error):
            raise
        pytest.skip(str(error))
    return request.param
