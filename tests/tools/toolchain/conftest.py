import shutil

import pytest

from toolchain.support import HEADER, REPO, run, write_stats

EXAMPLE = REPO / "examples/digest"


@pytest.fixture(scope="session")
def collecting(build_dir):
    """collecting(prefix) is the environment in which a program writes stats."""
    return lambda prefix: {
        "INTEL_LIBITTNOTIFY64": build_dir / "lib/whittle/libcc_collector.so",
        "INTEL_ITTNOTIFY_GROUPS": "structure",
        "CC_COLLECT_PREFIX": prefix,
    }


@pytest.fixture(scope="session")
def scratch_cache(tmp_path_factory):
    """Keeps builds of throw-away sources out of the user's cache."""
    return {"WHITTLE_CACHE": tmp_path_factory.mktemp("cache")}


@pytest.fixture(scope="session")
def build_digest(cc, scratch_cache):
    """Runs cc-build on the example library, or on a copy of it."""

    def build(*arguments, source=EXAMPLE, env=None, **options):
        return cc("cc-build", "--source", source, *arguments, env=scratch_cache | (env or {}), **options)

    return build


@pytest.fixture(scope="session")
def digest_stats(build_digest, collecting, tmp_path_factory):
    """digest_stats("crc32", "hex") is the stats file of that run of the example. Do not change it."""
    instrumented = tmp_path_factory.mktemp("instrumented")
    build_digest("--mode", "collect", "-o", instrumented)

    def collect(algorithm, encoding, text="short"):
        folder = tmp_path_factory.mktemp("stats")
        run(instrumented / "bin/digest", algorithm, encoding, text, env=collecting(folder / "run"))
        (file,) = folder.iterdir()
        return file

    return collect


@pytest.fixture
def digest_copy(tmp_path):
    return shutil.copytree(EXAMPLE, tmp_path / "source")


@pytest.fixture
def useless_stats(tmp_path):
    """Inputs that select nothing, each with words that its error must hold."""
    folder = tmp_path / "useless"
    (folder / "none").mkdir(parents=True)
    (folder / "header.csv").write_text(HEADER)
    (folder / "people.csv").write_text("name,age\nAda,36\n")
    (folder / "book.xlsx").write_bytes(b"PK\3\4" + bytes(40))
    other = write_stats(folder / "other.csv", ("cc.source", "Other 12"), ("crc", "crc"))
    return {
        folder / "run.pid*.csv": "no stats file matches",
        folder / "missing.csv": "missing.csv does not exist",
        folder / "none": "holds no stats",
        folder / "header.csv": "header.csv records no gates",
        folder / "people.csv": "people.csv is not a stats file",
        folder / "book.xlsx": "a workbook",
        other: "other.csv is from another project: 'Other', not 'Digest'",
        write_stats(folder / "ov.csv", ("SIMPLE_ov_op", "v1_Add")): "ov.csv seems to be from another project",
        write_stats(folder / "new.csv", ("cc.format", "2"), ("crc", "crc")): "new.csv has format 2",
    }
