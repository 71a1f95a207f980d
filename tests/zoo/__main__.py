"""Check one model against the data sets beside it: python -m zoo MODEL.onnx."""

import faulthandler
import sys
from pathlib import Path

from conformance.cases import Case
from conformance.check import PASSED, check
from conformance.compare import Tolerance

# Deep models have outputs near zero whose rounding errors are those of their large neighbours, which the
# suite's absolute tolerance of 1e-7 does not allow for.
TOLERANCE = Tolerance(of_range=1e-4)

faulthandler.enable()
model = Path(sys.argv[1])
outcome = check(Case(model.stem, model, TOLERANCE), package=None, options={})
print(f"{model}: {outcome.status}", outcome.message, sep="\n")
sys.exit(outcome.status != PASSED)
