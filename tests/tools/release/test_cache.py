"""The cache stays within its limit, and loses nothing that is in use or is not its own."""

import fcntl
import os
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

MEGABYTE = bytes(1_000_000)


@pytest.fixture
def trim(cc):
    def run(limit, status=0):
        Path("file").write_text("anything")
        environment = {"WHITTLE_CACHE": Path("cache").absolute(), "WHITTLE_CACHE_LIMIT": limit}
        return cc("cc-size", "file", env=environment, status=status)

    return run


def add(name, days_old):
    folder = Path("cache", name)
    folder.mkdir(parents=True)
    (folder / "data").write_bytes(MEGABYTE)
    os.utime(folder, (time.time() - days_old * 86400,) * 2)
    return folder


def test_the_least_recently_used_go_first(trim):
    names = ("builds/on-", "references/", "trees/", "rejected/")
    folders = [add(name + "a" * 12, days) for name, days in zip(names, (1, 4, 2, 3), strict=True)]

    trim("5MB")
    assert all(folder.exists() for folder in folders)
    trim("2.5MB")
    assert [folder.exists() for folder in folders] == [True, False, True, False]


def test_what_is_in_use_or_not_its_own_stays(trim):
    busy, idle = add("builds/on-" + "1" * 12, 9), add("builds/on-" + "2" * 12, 1)
    kept = [busy, add("builds/mine", 9), add("models/" + "3" * 12, 9), add("builds/.whittle-recent", 1)]
    abandoned = add("builds/.whittle-killed", 9)
    (idle / "link").symlink_to(kept[1].absolute())
    trim("1GB")

    with Path("cache/usage", f"builds-{busy.name}").open() as usage:
        fcntl.flock(usage, fcntl.LOCK_SH)
        trim("0")

    assert all((folder / "data").exists() for folder in kept)
    assert not idle.exists() and not abandoned.exists()


def test_a_build_survives_commands_that_empty_the_cache_beside_it(cc, trim, new_model):
    with ThreadPoolExecutor() as pool:
        build = pool.submit(cc, "cc-build", "-m", new_model, "-o", "p", env={"WHITTLE_CACHE": "cache"})
        while not build.done():
            trim("0")
            time.sleep(0.1)

    assert "Verified" in build.result().stdout
    trim("0")
    assert not list(Path("cache/builds").glob("on-*"))


def test_a_limit_that_is_no_size_is_named(trim):
    assert "WHITTLE_CACHE_LIMIT" in trim("plenty", status=2).stderr
