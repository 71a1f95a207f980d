#include "model/value_proto.hpp"

#include <array>
#include <bit>

#include <protozero/exception.hpp>

#include "support/error.hpp"
#include "support/files.hpp"
#include "values/element_type.hpp"
#include "values/packing.hpp"

namespace tools {
namespace {

using wire::Message;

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

Value parse_value(Message proto, const Port& port) {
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
  const size_t count = element_count(outline.shape);
  const auto bits = static_cast<size_t>(type.bits);
  Tensor tensor{type.type, outline.shape};
  read_elements(proto, type, tensor);
  if (tensor.bytes.size() != ((count * bits) + 7) / 8 ||
      tensor.strings.size() != (type.family == Family::kString ? count : 0)) {
    fail("the data of a {} tensor does not fit its shape {}", type.name, shape_text(outline.shape));
  }
  if (bits == 2 || bits == 4) tensor.bytes = unpack_elements(tensor.bytes, bits, count);
  return tensor;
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
    return std::string(proto.text(proto.child(kName).present() ? kName : 1));
  });
}

}  // namespace tools
