"""The cache of models. A model appears there whole or not at all, also with several callers at once."""

import fcntl
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .catalog import CATALOG

SCRIPTS = Path(__file__).resolve().parents[1]


def model_folder() -> Path:
    root = Path(os.environ.get("WHITTLE_CACHE") or Path.home() / ".cache/whittle")
    return Path(os.environ.get("WHITTLE_MODEL_DIR") or root / "models").resolve()


def ensure(name: str) -> Path:
    """Return the model's path, making it first if the cache lacks it."""
    model = model_folder() / f"{name}.onnx"
    if not _is_complete(model):
        model.parent.mkdir(parents=True, exist_ok=True)
        with _locked(model.with_name(f".{name}.lock")):
            if not _is_complete(model):
                _make(name, model)
    return model


def _is_complete(model: Path) -> bool:
    return model.exists() and model.with_suffix(".npz").exists()


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    with path.open("w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


def _make(name: str, model: Path) -> None:
    recipe = CATALOG[name]
    sources = [ensure(recipe.source)] if recipe.source else []
    python = _torch_python() if recipe.runs_in_torch else sys.executable
    print(f"making {model}", file=sys.stderr, flush=True)
    with tempfile.TemporaryDirectory(prefix=f".{name}-", dir=model.parent) as folder:
        draft = Path(folder) / model.name
        command = [python, "-m", "model_recipes", name, str(draft), *map(str, sources)]
        subprocess.run(command, cwd=SCRIPTS, stdout=sys.stderr, check=True)
        draft.with_suffix(".npz").replace(model.with_suffix(".npz"))
        draft.replace(model)


def _torch_python() -> str:
    with _locked(model_folder() / ".torch.lock"):
        return subprocess.check_output([SCRIPTS / "setup-torch"], text=True).strip()
