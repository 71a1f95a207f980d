#include "model/value_proto.hpp"

#include <array>
#include <bit>

#include <protozero/exception.hpp>
#include <protozero/pbf_writer.hpp>

#include "model/map_proto.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "values/element_type.hpp"
#include "values/maps.hpp"
#include "values/packing.hpp"

namespace tools {
namespace {

using wire::Message;
using Writer = protozero::pbf_writer;

// Whichever field holds the elements, the result is what raw_data would hold.
void read_elements(const Message& proto, const ElementType& type, Tensor& tensor) {
  tensor.bytes = proto.text(kRawData);
  if (!tensor.bytes.empty()) return;
  const auto append = [&](uint64_t bits) {
    tensor.bytes.append(std::bit_cast<std::array<char, 8>>(bits).data(), std::min(type.size(), sizeof bits));
  };
  proto.for_each([&](const wire::Field& field) {
    if (field.number == kFloatData) tensor.bytes += field.fixed_numbers(wire::Type::kFixed32);
    if (field.number == kDoubleData) tensor.bytes += field.fixed_numbers(wire::Type::kFixed64);
    if (field.number == kInt32Data || field.number == kInt64Data || field.number == kUint64Data)
      field.for_each_integer(append);
    if (field.is(kStringData, wire::Type::kBytes)) tensor.strings.emplace_back(field.bytes);
  });
}

Tensor checked_and_unpacked(Tensor tensor) {
  const ElementType& type = element_type(tensor.type);
  const size_t count = element_count(tensor.shape);
  const auto bits = static_cast<size_t>(type.bits);
  if (tensor.bytes.size() != ((count * bits) + 7) / 8 ||
      tensor.strings.size() != (type.family == Family::kString ? count : 0)) {
    fail("the data of a {} tensor does not fit its shape {}", type.name, shape_text(tensor.shape));
  }
  if (bits == 2 || bits == 4) tensor.bytes = unpack_elements(tensor.bytes, bits, count);
  return tensor;
}

Value parse_value(Message proto, const Port& port) {
  if (port.key_type != WHITTLE_UNDEFINED) return parse_map_proto(proto, port);
  if (port.optional) {
    proto = proto.child(port.sequence ? kSequenceValues : kTensorValues);
    if (!proto.present()) return {port.name, ValueKind::kEmptyOptional};
  }
  if (!port.sequence) return tensor_value(port.name, parse_tensor_proto(proto));
  Value sequence{port.name, ValueKind::kSequence, port.type};
  for (const Message& item : proto.children(kTensorValues))
    sequence.tensors.push_back(parse_tensor_proto(item));
  if (!sequence.tensors.empty()) sequence.type = sequence.tensors[0].type;
  return sequence;
}

template <typename Parse>
auto parse_file(const fs::path& file, const Parse& parse) {
  const MappedFile mapped(file);
  try {
    return parse(Message(mapped.bytes()));
  } catch (const protozero::exception&) {
    fail("{} is not ONNX data, or it is cut short", file.string());
  } catch (const Error& error) {
    fail("cannot read {}: {}", file.string(), error.what());
  }
}

}  // namespace

TensorOutline outline_tensor_proto(const Message& proto) {
  return {std::string(proto.text(kName)), proto.integers(kDims),
          static_cast<int32_t>(proto.integer(kDataType).value_or(0)), proto.integer(kDataLocation) == 1};
}

Tensor parse_tensor_proto(const Message& proto) {
  const TensorOutline outline = outline_tensor_proto(proto);
  if (outline.external) fail("a tensor's data is in another file");
  const ElementType& type = element_type_numbered(outline.type);
  Tensor tensor{type.type, outline.shape};
  read_elements(proto, type, tensor);
  return checked_and_unpacked(std::move(tensor));
}

Tensor from_raw_data(whittle_type type, Shape shape, std::string raw) {
  return checked_and_unpacked({type, std::move(shape), std::move(raw)});
}

std::string tensor_proto(const Tensor& tensor, const std::string& name) {
  std::string proto;
  Writer writer(proto);
  for (const int64_t dim : tensor.shape) writer.add_int64(kDims, dim);
  writer.add_int32(kDataType, tensor.type);
  for (const std::string& text : tensor.strings) writer.add_bytes(kStringData, text);
  writer.add_string(kName, name);
  const auto bits = static_cast<size_t>(element_type(tensor.type).bits);
  if (bits == 2 || bits == 4) {
    writer.add_bytes(kRawData, pack_elements(tensor.bytes, bits));
  } else if (tensor.type != WHITTLE_STRING) {
    writer.add_bytes(kRawData, tensor.bytes);
  }
  return proto;
}

std::string value_proto(const Value& value) {
  if (value.kind == ValueKind::kTensor) return tensor_proto(value.tensors[0], value.name);
  if (holds_maps(value)) return map_proto(value);
  std::string proto;
  Writer writer(proto);
  writer.add_string(kContainerName, value.name);
  writer.add_int32(kContainerType, 1);  // of tensors
  for (const Tensor& tensor : value.tensors) writer.add_message(kTensorValues, tensor_proto(tensor, ""));
  return proto;
}

size_t byte_count(whittle_type type, const Shape& shape) {
  const auto bits = static_cast<size_t>(type == WHITTLE_STRING ? 64 : element_type(type).bits);
  return ((element_count(shape) * bits) + 7) / 8;
}

Value read_value_proto(const fs::path& file, const Port& port) {
  return parse_file(file, [&](const Message& proto) { return parse_value(proto, port); });
}

// Only a tensor has field 8. The name of a sequence or an optional is field 1, where a tensor has its shape.
std::string read_value_name(const fs::path& file) {
  return parse_file(file, [](const Message& proto) {
    return std::string(proto.text(proto.child(kName).present() ? uint32_t{kName} : uint32_t{kContainerName}));
  });
}

}  // namespace tools
