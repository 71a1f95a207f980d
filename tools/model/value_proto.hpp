// ONNX's messages for data: TensorProto, SequenceProto and OptionalProto.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "model/model.hpp"
#include "values/value.hpp"

namespace tools {

struct TensorOutline {
  std::string name;
  Shape shape;
  int64_t type = 0;
  bool external = false;
};

// These two throw Error or protozero::exception. The first does not touch the elements.
TensorOutline outline_tensor_proto(std::string_view proto);
Tensor parse_tensor_proto(std::string_view proto);

// Reads a file such as input_0.pb. Only the port tells which of the three messages it holds. Throws Error.
Value read_value_proto(const std::filesystem::path& file, const Port& port);

}  // namespace tools
