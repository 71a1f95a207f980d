// An engine over onnxruntime's shared library. It understands only the options threads=N and optimize=0.
#pragma once

#include <memory>

#include "runner/engine.hpp"

namespace tools {

struct OnnxRuntime {
  std::unique_ptr<Engine> engine;
  std::string version;
};

// Throws std::runtime_error if the file is not an onnxruntime for this machine, or is Whittle standing in for
// one.
OnnxRuntime open_onnxruntime(const std::string& library);

}  // namespace tools
