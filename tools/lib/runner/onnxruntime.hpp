// A library of onnxruntime. Of the options it knows threads=N and optimize=0.
#pragma once

#include <memory>

#include "runner/engine.hpp"

namespace tools {

struct OnnxRuntime {
  std::unique_ptr<Engine> engine;
  std::string version;
};

// Throws std::runtime_error if the file is no onnxruntime for this machine, or is Whittle in its place.
OnnxRuntime open_onnxruntime(const std::string& library);

}  // namespace tools
