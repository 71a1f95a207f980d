"""Tiny inputs for cc-build: C projects that print what they were built with, and a model."""

import os
from pathlib import Path

import onnx
from onnx import helper

from commands.support import port, save_model

HEAD = "cmake_minimum_required(VERSION 3.22)\nproject(Say C)\n"
TARGET = "add_executable(say say.c)\ninstall(TARGETS say)\n"
GATED_TARGET = f"find_package(WhittleTools REQUIRED)\n{TARGET}cc_selective_build(say)\n"
# Prints WORD, or from behind another gate, its argument.
GATED_SOURCE = r"""
#include <cc/gates.h>
#include <stdio.h>
#include CC_DOMAIN(say)

int main(int argc, char** argv) {
  if (argc > 9) {
    CC_SCOPE(say, "unused");
    static const char worth_cutting[70000] = "a";
    puts(worth_cutting + argc);
  } else if (argc > 1) {
    CC_SCOPE(say, "more");
    puts(argv[1]);
  } else {
    CC_SCOPE(say, "word");
    puts(WORD);
  }
  return 0;
}
"""


def write_project(folder, source, cmake="", target=TARGET):
    folder = Path(folder)
    folder.mkdir(exist_ok=True)
    (folder / "CMakeLists.txt").write_text(f"{HEAD}{cmake}\n{target}")
    (folder / "say.c").write_text(source)
    return folder


def saying(expression, before=""):
    return f"#include <stdio.h>\n{before}\nint main(void) {{ return puts({expression}) < 0; }}\n"


def write_old(file, text):
    """Gives the file an early date, as unpacking an archive or upgrading a package does."""
    file = Path(file)
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(text.encode() if isinstance(text, str) else text)
    os.utime(file, (1e9, 1e9))


def save_model_with_weights(file, weights, operator="Add"):
    """Its weights are in weights.bin beside it."""
    nodes = [helper.make_node(operator, ["x", "w"], ["y"])]
    model = onnx.load(save_model(file, nodes, [port("x", shape=[4])], [port("y")], {"w": weights}))
    file.with_name("weights.bin").unlink(missing_ok=True)
    onnx.save(model, str(file), save_as_external_data=True, location="weights.bin", size_threshold=0)
