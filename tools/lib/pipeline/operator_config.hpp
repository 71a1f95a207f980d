// Reads the list of operators from which onnxruntime makes its reduced builds, required_operators.config:
//
//   ai.onnx;13,14;Add{"inputs": {"0": ["float"]}},Relu
#pragma once

#include "package/gates.hpp"
#include "package/package.hpp"

namespace tools::build {

bool is_operator_config(const std::filesystem::path& file);

// A list does not say which passes and parts of the file format its models use, so all of those are kept too.
// Warns of operators that the runtime lacks. Throws Error, naming the line.
Gates gates_of_operator_config(const std::filesystem::path& file, const Package& instrumented);

}  // namespace tools::build
