import pytest


@pytest.fixture(scope="session", autouse=True)
def needs_clang(build_dir):
    if not (build_dir / "bin/cc-annotate").exists():
        pytest.fail(
            "cc-annotate was not built: install the annotate group of scripts/packages.txt", pytrace=False
        )
