// An ONNX file as a tree of protobuf fields, which can be edited and stay well formed.
#pragma once

#include <cstdint>
#include <optional>
#include <protozero/types.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace fuzz {

// The messages of onnx.proto.
enum class Kind : uint8_t {
  kNone,
  kModel,
  kOpset,
  kFunction,
  kGraph,
  kNode,
  kAttribute,
  kTensor,
  kSparseTensor,
  kValueInfo,
  kType,
  kContainerType,
  kTensorType,
  kShape,
  kDimension,
};

struct Field {
  uint32_t number = 0;
  protozero::pbf_wire_type wire_type = protozero::pbf_wire_type::varint;
  uint64_t value = 0;
  std::string bytes{};
  Kind kind = Kind::kNone;  // if it is a message, which then has fields and no bytes
  std::vector<Field> fields{};

  // The first field with this number, or null.
  Field* find(uint32_t wanted);
};

std::optional<Field> parse_model(std::string_view bytes);
std::string serialize(const Field& message);

}  // namespace fuzz
