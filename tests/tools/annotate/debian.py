"""Sources of real projects, from the Debian mirror that this machine uses."""

import shutil

from commands.support import run
from model_recipes import cache


def debian_source(package):
    """Unpacked once into the cache. The system's apt settings are not changed."""
    root = cache.model_folder().parent / "debian-sources"
    if (root / package).exists():
        return root / package
    for folder in ("lists/partial", "parts", "download"):
        (root / folder).mkdir(parents=True, exist_ok=True)
    entries = run("apt-get", "indextargets", "--format", "deb-src $(REPO_URI) $(RELEASE) $(COMPONENT)").stdout
    # Mirrors drop the sources of a security update once it has moved into the release.
    (root / "sources.list").write_text(
        "".join(sorted({line for line in entries.splitlines(True) if "security" not in line}))
    )
    settings = {
        "Etc::SourceList": "sources.list",
        "Etc::SourceParts": "parts",
        "State::Lists": "lists",
        "Cache": ".",
    }
    apt = ["apt-get", "-qq", *(f"-oDir::{name}={root / path}" for name, path in settings.items())]
    run(*apt, "update", status=None)  # a third party's repository may have no sources
    run(*apt, "source", package, cwd=root / "download")
    (unpacked,) = (path for path in (root / "download").iterdir() if path.is_dir())
    unpacked.rename(root / package)
    shutil.rmtree(root / "download")
    return root / package
