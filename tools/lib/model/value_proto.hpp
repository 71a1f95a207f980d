// ONNX's messages for data: TensorProto, SequenceProto and OptionalProto.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "model/model.hpp"
#include "model/wire.hpp"
#include "values/value.hpp"

namespace tools {

enum TensorField : uint8_t {
  kDims = 1,
  kDataType = 2,
  kFloatData = 4,
  kInt32Data = 5,
  kStringData = 6,
  kInt64Data = 7,
  kName = 8,
  kRawData = 9,
  kDoubleData = 10,
  kUint64Data = 11,
  kExternalData = 13,
  kDataLocation = 14,
};

// Of both SequenceProto and OptionalProto.
enum ContainerField : uint8_t {
  kContainerName = 1,
  kContainerType = 2,
  kTensorValues = 3,
  kSequenceValues = 5
};

struct TensorOutline {
  std::string name;
  Shape shape;
  int64_t type = 0;
  bool external = false;
};

// These throw Error or protozero::exception. The first does not touch the elements.
TensorOutline outline_tensor_proto(const wire::Message& proto);
Tensor parse_tensor_proto(const wire::Message& proto);
Tensor from_raw_data(whittle_type type, Shape shape, std::string raw);

std::string tensor_proto(const Tensor& tensor, const std::string& name);
// What a file such as input_0.pb holds.
std::string value_proto(const Value& value);

// The bytes that a tensor of this type and shape takes in a file. A string counts as 8.
size_t byte_count(whittle_type type, const Shape& shape);

// Reads a file such as input_0.pb. Only the port tells which message it holds. Throws Error.
Value read_value_proto(const std::filesystem::path& file, const Port& port);

// The name inside such a file, which may be empty. Throws Error.
std::string read_value_name(const std::filesystem::path& file);

}  // namespace tools
