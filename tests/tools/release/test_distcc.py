import socket
import subprocess
import time
from pathlib import Path

import pytest

from toolchain.support import contents


@pytest.fixture
def distccd(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    options = [
        "--daemon",
        "--no-detach",
        "--listen=127.0.0.1",
        f"--port={port}",
        "--allow=127.0.0.1",
        "--enable-tcp-insecure",
    ]
    with open(tmp_path / "distccd.log", "w") as log:
        server = subprocess.Popen(
            ["distccd", *options, "--log-stderr", "--log-level=info"],
            stderr=log,
            env={"PATH": "/usr/bin:/bin"},
        )
    while "listening" not in (tmp_path / "distccd.log").read_text() and server.poll() is None:
        time.sleep(0.05)
    yield f"127.0.0.1:{port}"
    server.terminate()
    server.wait()


@pytest.mark.parametrize("launcher", [{"CMAKE_CXX_COMPILER_LAUNCHER": "distcc"}, {"CCACHE_PREFIX": "distcc"}])
def test_a_server_compiles_the_same_library(cc, repo, distccd, tmp_path, launcher):
    build = ("cc-build", "--source", repo / "examples/digest", "--mode", "off", "-o")
    cc(*build, "local", env={"WHITTLE_CACHE": tmp_path / "one"})
    remote = {
        "DISTCC_HOSTS": distccd,
        "DISTCC_FALLBACK": "0",
        "DISTCC_DIR": tmp_path,
        "CCACHE_DIR": tmp_path / "ccache",
    }

    cc(*build, "remote", env={"WHITTLE_CACHE": tmp_path / "two"} | remote | launcher)

    assert Path("distccd.log").read_text().count("COMPILE_OK") >= 4
    ours, theirs = contents(Path("remote")), contents(Path("local"))
    assert [name for name in ours | theirs if ours.get(name) != theirs.get(name)] == []
