// ONNX's TypeProto: the kind, element type and shape of a value.
#pragma once

#include "model/model.hpp"
#include "model/proto.hpp"

namespace tools {

// Throws Error or protozero::exception.
Port read_port(const proto::Port& encoded);

// The type of a tensor of any shape.
std::string tensor_type_proto(whittle_type element);
// The type of values like this one. A negative size is unknown.
std::string type_proto(const Value& value, const Shape& shape);

// A copy of the type without the names of its dimensions, or any other text.
std::string without_names(std::string_view type);

}  // namespace tools
