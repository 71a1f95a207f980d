#include "runner/peer.hpp"

#include <unistd.h>

#include "runner/protocol.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/layout.hpp"
#include "support/text.hpp"

namespace tools {
namespace {

constexpr const char* kAdvice =
    "Install it with `pip install onnxruntime`, or give --peer a Python that has it, or a libonnxruntime.so";

std::string python_on_path() {
  for (const fs::path folder : split(environment_variable("PATH"), ':')) {
    for (const fs::path& program : {folder / "python3", folder / "python"}) {
      if (access(program.c_str(), X_OK) == 0 && fs::is_regular_file(program)) return program;
    }
  }
  fail("--peer needs onnxruntime, but there is no Python on PATH. {}", kAdvice);
}

// A bare name that is no file here is left to the loader, or to PATH. Links are not followed, since a virtual
// environment's Python is one.
std::vector<std::string> command_for(const fs::path& peer) {
  if (fs::is_directory(peer))
    fail("--peer names the folder {}, but needs a library or a Python program", peer.string());
  if (peer.has_parent_path() && !fs::exists(peer))
    fail("--peer names {}, which does not exist", peer.string());
  const std::string file = fs::exists(peer) ? fs::absolute(peer) : peer;
  const std::string name = peer.filename();
  if (name.ends_with(".so") || name.find(".so.") != std::string::npos)
    return {layout::helper("cc-runner"), kOnnxRuntimeFlag, file};
  return {file, layout::sources() / "tools/lib/runner/onnxruntime_runner.py"};
}

}  // namespace

Peer find_peer(const std::string& chosen) {
  const std::string place = chosen.empty() ? python_on_path() : chosen;
  Peer peer{{command_for(place)}, ""};
  std::string problem;
  const auto hear = [&](std::string_view line) {
    const std::string rest(line.substr(line.find(' ') + 1));
    if (line.starts_with("version ")) peer.version = peer.runner.peer_version = printable(rest);
    if (line.starts_with("library ")) peer.runner.library = rest;
    if (line.starts_with("fatal ")) problem = printable(replace_all(rest, {&kEscapedNewline, 1}, " "));
  };
  try {
    const Exit exit =
        run_process({.arguments = peer.runner.command, .on_line = hear, .timeout = kHangsAfter});
    if (exit.ok() && !peer.version.empty()) return peer;
    if (problem.empty()) problem = exit.ok() ? "it is not Python" : "the process " + exit.describe();
  } catch (const Error& error) {
    problem = error.what();
  }
  fail("--peer finds no onnxruntime in {}: {}. {}", place, problem, kAdvice);
}

}  // namespace tools
