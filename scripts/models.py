#!/usr/bin/env python3
"""Fetch or export the models that the tests and the benchmark use, and print their paths.

Each model is NAME.onnx, with seeded inputs in NAME.npz beside it. The cache is $WHITTLE_MODEL_DIR, or
~/.cache/whittle/models. Torch is set up, in an environment of its own, only for models that need it.

example: scripts/models.py minilm light_squeezenet
"""

import argparse
import subprocess
import sys

from model_recipes import cache
from model_recipes.catalog import CATALOG


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("names", nargs="*", metavar="NAME")
    parser.add_argument("--all", action="store_true", help="make every model (about 3 GB)")
    parser.add_argument("--list", action="store_true", help="describe the models")
    arguments = parser.parse_args()

    if arguments.list:
        for name, recipe in CATALOG.items():
            print(f"{name:20} {'torch' if recipe.needs_torch else '':6} {recipe.summary}")
        return 0
    names = list(CATALOG) if arguments.all else arguments.names
    if not names:
        parser.error("name a model, or give --all or --list")
    if unknown := [name for name in names if name not in CATALOG]:
        parser.error(f"unknown model {', '.join(unknown)}; --list shows the names")
    for name in names:
        try:
            print(cache.ensure(name), flush=True)
        except subprocess.CalledProcessError as error:
            print(f"models.py: could not make {name}: {error}", file=sys.stderr)
            return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
