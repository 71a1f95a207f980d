"""Where the commands and the library are."""

import json
import os
from pathlib import Path

from ._errors import Error, ErrorCode

_HERE = Path(__file__).resolve().parent


def prefix() -> Path:
    """The toolchain that a wheel carries or, in a checkout, the build tree, which has the same layout."""
    bundled = _HERE / "prefix"
    if bundled.is_dir():
        return bundled
    return Path(os.environ.get("WHITTLE_BUILD_DIR") or _HERE.parents[1] / "build")


def python_helper() -> Path | None:
    """A wheel for another architecture has none."""
    places = (_HERE / "package/lib/whittle", prefix() / "lib/whittle")
    return next(filter(Path.is_file, (place / "libwhittle_python.so" for place in places)), None)


def _name_of(package: Path) -> str:
    manifest = package / "share/whittle/manifest.json"
    if (package / "lib/libwhittle.so").exists() or not manifest.is_file():
        return "whittle"
    return str(json.loads(manifest.read_bytes()).get("options", {}).get("WHITTLE_NAME", "whittle"))


def library(package: str | os.PathLike[str] | None) -> Path:
    # The environment wins, so that cc-collect and cc-verify can redirect an application unchanged.
    if chosen := os.environ.get("WHITTLE_PACKAGE"):
        path, origin = Path(chosen), "named by $WHITTLE_PACKAGE"
    elif package is not None:
        path, origin = Path(package), "named by package="
    elif (_HERE / "package").is_dir():
        path, origin = _HERE / "package", "bundled by cc-build --archive wheel"
    else:
        path, origin = prefix() / "lib/whittle/full", "the full build"
    file = path if path.is_file() else path / f"lib/lib{_name_of(path)}.so"
    if not file.is_file():
        raise Error(ErrorCode.IO_ERROR, f"{path} ({origin}) is not a package: {file} does not exist")
    return file.resolve()
