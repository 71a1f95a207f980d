"""A second checkout, of the commit that a change is compared with."""

import contextlib
import json
import os
import secrets
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path


class BaseError(Exception):
    """The base cannot be checked out or built."""


def _git(*arguments: str | Path, folder: Path | None = None) -> str:
    result = subprocess.run(["git", *arguments], cwd=folder, capture_output=True, text=True, errors="replace")
    if result.returncode != 0:
        raise BaseError(f"git {arguments[0]} failed: {result.stderr.strip()}")
    return result.stdout.strip()


def base_of_event() -> str | None:
    """None if nothing came before, as for a new branch or a scheduled run."""
    file = os.environ.get("GITHUB_EVENT_PATH")
    event = json.loads(Path(file).read_bytes()) if file else {}
    commit: str = (
        event.get("pull_request", {}).get("base", {}).get("sha")
        or event.get("merge_group", {}).get("base_sha")
        or event.get("before", "")
    )
    return commit if commit.strip("0") else None


def _resolve(name: str) -> str:
    with contextlib.suppress(BaseError):
        return _git("rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}")
    # A workflow's checkout usually has a single commit. One with all of its history has to keep that.
    depth = ["--depth=1"] if _git("rev-parse", "--is-shallow-repository") == "true" else []
    _git("fetch", "--quiet", "--no-tags", *depth, "--end-of-options", "origin", name)
    return _git("rev-parse", "FETCH_HEAD^{commit}")


@contextlib.contextmanager
def checked_out(name: str) -> Iterator[Path]:
    """Gives the folder there that matches the current one."""
    commit = _resolve(name)
    top = Path(_git("rev-parse", "--show-toplevel"))
    # Paths get into programs through __FILE__, so one of another length would show as a change of size.
    parent = Path(tempfile.gettempdir())
    length = max(len(os.fsencode(top)) - len(os.fsencode(parent)) - 1, 6)
    tree = parent / secrets.token_hex(length)[: min(length, 255)]
    _git("worktree", "add", "--quiet", "--detach", tree, commit)
    try:
        if (tree / ".gitmodules").exists():
            _git("submodule", "update", "--quiet", "--init", "--recursive", folder=tree)
        yield tree / _git("rev-parse", "--show-prefix")
    finally:
        _git("worktree", "remove", "--force", "--force", tree)
