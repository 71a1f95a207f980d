// The peer is a real onnxruntime to compare results with. It shares no code with Whittle.
#pragma once

#include <string>

#include "runner/jobs.hpp"

namespace tools {

struct Peer {
  Runner runner;
  std::string version;

  // "onnxruntime 1.26.0"
  [[nodiscard]] std::string name() const { return "onnxruntime " + version; }
};

// `chosen` is a library or a Python program, or is empty for the Python on PATH. Throws Error, with the
// reason, unless onnxruntime starts there.
Peer find_peer(const std::string& chosen);

}  // namespace tools
