// ONNX's MapProto, alone or in a SequenceProto.
#pragma once

#include "model/model.hpp"
#include "model/wire.hpp"

namespace tools {

// The port tells which of the two messages it is. Throws Error or protozero::exception.
Value parse_map_proto(const wire::Message& proto, const Port& port);

std::string map_proto(const Value& value);

}  // namespace tools
