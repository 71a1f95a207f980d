"""The wheel's commands are Python scripts, which must leave no trace in the program that they start."""

import subprocess
import sys

import pytest

SCRIPT = """import sys, pathlib, whittle._commands as commands
commands.prefix = lambda: pathlib.Path("/")
sys.argv = sys.argv[1:]
commands.main()"""


@pytest.mark.parametrize("locale", [{}, {"LC_CTYPE": "C"}, {"LANG": "C"}])
@pytest.mark.parametrize("command", [["env"], ["grep", "^Sig[IB]", "/proc/self/status"]])
def test_the_program_starts_as_if_its_caller_had_started_it(repo, locale, command):
    variables = {"PYTHONPATH": str(repo / "python"), "ODD": "a=b\n\udce9"} | locale

    through_python = subprocess.check_output([sys.executable, "-c", SCRIPT, *command], env=variables)

    assert through_python == subprocess.check_output(command, env=variables)
