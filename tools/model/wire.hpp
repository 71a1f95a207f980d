// Protobuf reading, shared by this folder's files. Field numbers are those of onnx.proto and onnx-data.proto.
#pragma once

#include <protozero/pbf_reader.hpp>
#include <string_view>

namespace tools::wire {

using Reader = protozero::pbf_reader;

// Labels for a switch over Reader::tag_and_type(). A field of an unexpected wire type matches none.
constexpr uint32_t bytes(uint32_t field) {
  return protozero::tag_and_type(field, protozero::pbf_wire_type::length_delimited);
}
constexpr uint32_t varint(uint32_t field) {
  return protozero::tag_and_type(field, protozero::pbf_wire_type::varint);
}
constexpr uint32_t fixed32(uint32_t field) {
  return protozero::tag_and_type(field, protozero::pbf_wire_type::fixed32);
}
constexpr uint32_t fixed64(uint32_t field) {
  return protozero::tag_and_type(field, protozero::pbf_wire_type::fixed64);
}

inline Reader reader(std::string_view message) { return {message.data(), message.size()}; }

inline std::string_view view(Reader& field) {
  const protozero::data_view data = field.get_view();
  return {data.data(), data.size()};
}

}  // namespace tools::wire
