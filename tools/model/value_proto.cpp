#include "model/value_proto.hpp"

#include <array>
#include <bit>

#include "model/wire.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "values/element_type.hpp"

namespace tools {
namespace {

using wire::Reader;

void append_bits(std::string& bytes, uint64_t bits, size_t size) {
  bytes.append(std::bit_cast<std::array<char, 8>>(bits).data(), std::min(size, sizeof bits));
}

// Whichever field holds the elements, the result is what raw_data would hold.
void read_elements(Reader message, const ElementType& type, Tensor& tensor) {
  while (message.next()) {
    switch (message.tag_and_type()) {
      case wire::bytes(kRawData):
      case wire::bytes(kFloatData):
      case wire::bytes(kDoubleData): tensor.bytes += wire::view(message); break;
      case wire::fixed32(kFloatData): append_bits(tensor.bytes, message.get_fixed32(), 4); break;
      case wire::fixed64(kDoubleData): append_bits(tensor.bytes, message.get_fixed64(), 8); break;
      case wire::bytes(kInt32Data):
      case wire::bytes(kInt64Data):
      case wire::bytes(kUint64Data):
        for (const uint64_t bits : message.get_packed_uint64()) append_bits(tensor.bytes, bits, type.size());
        break;
      case wire::varint(kInt32Data):
      case wire::varint(kInt64Data):
      case wire::varint(kUint64Data): append_bits(tensor.bytes, message.get_uint64(), type.size()); break;
      case wire::bytes(kStringData): tensor.strings.push_back(message.get_string()); break;
      default: message.skip();
    }
  }
}

std::string unpack(const std::string& packed, size_t bits, size_t count) {
  std::string bytes(count, '\0');
  for (size_t i = 0; i < count; ++i) {
    const unsigned byte = static_cast<unsigned char>(packed[i * bits / 8]);
    bytes[i] = static_cast<char>((byte >> (i * bits % 8)) & ((1U << bits) - 1));
  }
  return bytes;
}

std::vector<Tensor> read_tensors(Reader container) {
  std::vector<Tensor> tensors;
  while (container.next(kTensorValues, protozero::pbf_wire_type::length_delimited)) {
    tensors.push_back(parse_tensor_proto(wire::view(container)));
  }
  return tensors;
}

Value parse_value(std::string_view proto, const Port& port) {
  if (port.optional) {
    Reader optional = wire::reader(proto);
    if (!optional.next(port.sequence ? kSequenceValues : kTensorValues,
                       protozero::pbf_wire_type::length_delimited)) {
      return {port.name, ValueKind::kEmptyOptional};
    }
    proto = wire::view(optional);
  }
  if (!port.sequence) return tensor_value(port.name, parse_tensor_proto(proto));
  std::vector<Tensor> items = read_tensors(wire::reader(proto));
  const whittle_type type = items.empty() ? port.type : items[0].type;
  return {port.name, ValueKind::kSequence, type, std::move(items)};
}

}  // namespace

TensorOutline outline_tensor_proto(std::string_view proto) {
  TensorOutline outline;
  for (Reader message = wire::reader(proto); message.next();) {
    switch (message.tag_and_type()) {
      case wire::varint(kDims): outline.shape.push_back(message.get_int64()); break;
      case wire::bytes(kDims):
        for (const int64_t dim : message.get_packed_int64()) outline.shape.push_back(dim);
        break;
      case wire::varint(kDataType): outline.type = message.get_int64(); break;
      case wire::bytes(kName): outline.name = message.get_string(); break;
      case wire::varint(kDataLocation): outline.external = message.get_int64() != 0; break;
      default: message.skip();
    }
  }
  return outline;
}

Tensor parse_tensor_proto(std::string_view proto) {
  const TensorOutline outline = outline_tensor_proto(proto);
  if (outline.external) fail("a tensor's data is in another file");
  const ElementType& type = element_type_numbered(outline.type);
  const size_t count = element_count(outline.shape);
  const auto bits = static_cast<size_t>(type.bits);
  Tensor tensor{type.type, outline.shape};
  read_elements(wire::reader(proto), type, tensor);
  if (tensor.bytes.size() != ((count * bits) + 7) / 8 ||
      tensor.strings.size() != (type.family == Family::kString ? count : 0)) {
    fail("the data of a {} tensor does not fit its shape {}", type.name, shape_text(outline.shape));
  }
  if (bits == 2 || bits == 4) tensor.bytes = unpack(tensor.bytes, bits, count);
  return tensor;
}

Value read_value_proto(const fs::path& file, const Port& port) {
  const MappedFile mapped(file);
  try {
    return parse_value(mapped.bytes(), port);
  } catch (const protozero::exception&) {
    fail("{} is not ONNX data, or it is cut short", file.string());
  } catch (const Error& error) {
    fail("cannot read {}: {}", file.string(), error.what());
  }
}

}  // namespace tools
