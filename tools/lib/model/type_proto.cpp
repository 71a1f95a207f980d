#include "model/type_proto.hpp"

#include <algorithm>
#include <protozero/pbf_writer.hpp>

#include "values/element_type.hpp"
#include "values/maps.hpp"

namespace tools {
namespace {

using wire::Message;
using Writer = protozero::pbf_writer;

// No tensor is this long, and sums of such sizes do not overflow.
constexpr int64_t kHugeSize = int64_t{1} << 48;

// Fields of the messages inside a TypeProto.
constexpr uint32_t kElement = 1;  // a tensor's element type, or the type inside a sequence or an optional
constexpr uint32_t kTensorShape = 2;
constexpr uint32_t kMapValue = 2;
constexpr uint32_t kShapeDimension = 1;
constexpr uint32_t kDimensionSize = 1;
constexpr uint32_t kDimensionName = 2;

enum TypeField : uint8_t {
  kTensorType = 1,
  kSequenceType = 4,
  kMapType = 5,
  kSparseType = 8,
  kOptionalType = 9
};

// The size and the name form a protobuf oneof, so the last one in the message wins.
Dimension read_dimension(const Message& message) {
  Dimension dimension;
  message.for_each([&](const wire::Field& field) {
    if (field.is(kDimensionSize, wire::Type::kVarint))
      dimension = {std::clamp(static_cast<int64_t>(field.varint), kUnknownSize, kHugeSize)};
    if (field.is(kDimensionName, wire::Type::kBytes)) dimension = {kUnknownSize, std::string(field.bytes)};
  });
  return dimension;
}

// The kinds of a TypeProto are a oneof too.
std::pair<uint32_t, Message> kind_of_type(const Message& type) {
  std::pair<uint32_t, Message> kind;
  type.for_each([&](const wire::Field& field) {
    for (const uint32_t number : {kTensorType, kSequenceType, kMapType, kSparseType, kOptionalType}) {
      if (!field.is(number, wire::Type::kBytes)) continue;
      if (kind.first != number) kind = {number, Message()};
      kind.second.merge(field.bytes);
    }
  });
  return kind;
}

std::string wrapped(uint32_t field, const std::string& message) {
  std::string proto;
  Writer(proto).add_message(field, message);
  return proto;
}

enum class Part : uint8_t { kType, kTensor, kContainer, kMap, kShape, kDimension };

// Copies the numbers of a part of a TypeProto, and the parts inside it.
std::string numbers_in(std::string_view proto, Part part, int depth = 0) {
  constexpr int kDeepest = 16;
  static const std::map<std::pair<Part, uint32_t>, Part> kInside = {
      {{Part::kType, kTensorType}, Part::kTensor},
      {{Part::kType, kSequenceType}, Part::kContainer},
      {{Part::kType, kMapType}, Part::kMap},
      {{Part::kType, kSparseType}, Part::kTensor},
      {{Part::kType, kOptionalType}, Part::kContainer},
      {{Part::kContainer, kElement}, Part::kType},
      {{Part::kMap, kMapValue}, Part::kType},
      {{Part::kTensor, kTensorShape}, Part::kShape},
      {{Part::kShape, kShapeDimension}, Part::kDimension}};
  std::string copy;
  if (depth == kDeepest) return copy;
  Message(proto).for_each([&](const wire::Field& field) {
    // Every number in a type is its message's first field: an element type, a key type or a size.
    if (field.is(kElement, wire::Type::kVarint)) Writer(copy).add_uint64(kElement, field.varint);
    const auto inside = kInside.find({part, field.number});
    if (inside != kInside.end() && field.type == wire::Type::kBytes)
      Writer(copy).add_message(field.number, numbers_in(field.bytes, inside->second, depth + 1));
  });
  return copy;
}

}  // namespace

Port read_port(const proto::Port& encoded) {
  Port port{std::string(encoded.name)};
  auto [kind, type] = kind_of_type(Message(encoded.type));
  while (kind == kSequenceType || kind == kOptionalType) {
    (kind == kSequenceType ? port.sequence : port.optional) = true;
    std::tie(kind, type) = kind_of_type(type.child(kElement));
  }
  if (kind == kMapType) {
    port.key_type = element_type_numbered(static_cast<int32_t>(type.integer(kElement).value_or(0))).type;
    std::tie(kind, type) = kind_of_type(type.child(kMapValue));
  }
  if (kind != kTensorType) return port;
  if (const auto number = static_cast<int32_t>(type.integer(kElement).value_or(0)); number != 0)
    port.type = element_type_numbered(number).type;
  if (port.key_type != WHITTLE_UNDEFINED) {
    port.dims.emplace();  // its values are single elements, whatever shape they are declared with
  } else if (const Message shape = type.child(kTensorShape); shape.present()) {
    std::ranges::transform(shape.children(kShapeDimension), std::back_inserter(port.dims.emplace()),
                           read_dimension);
  }
  return port;
}

std::string tensor_type_proto(whittle_type element) {
  std::string tensor;
  Writer(tensor).add_int32(kElement, element);
  return wrapped(kTensorType, tensor);
}

std::string type_proto(const Value& value, const Shape& shape) {
  const whittle_type element = value.type == WHITTLE_UNDEFINED ? WHITTLE_FLOAT32 : value.type;
  if (holds_maps(value)) {
    std::string map;
    Writer(map).add_int32(kElement, value.tensors.at(kKeysOfMap).type);
    map = wrapped(kMapType, map + wrapped(kMapValue, tensor_type_proto(element)));
    return value.kind == ValueKind::kMap ? map : wrapped(kSequenceType, wrapped(kElement, map));
  }
  if (value.kind != ValueKind::kTensor) {
    return wrapped(value.kind == ValueKind::kSequence ? kSequenceType : kOptionalType,
                   wrapped(kElement, tensor_type_proto(element)));
  }
  std::string dims;
  for (const int64_t size : shape) {
    std::string dim;
    if (size >= 0) Writer(dim).add_int64(kDimensionSize, size);
    dims += wrapped(kShapeDimension, dim);
  }
  std::string tensor;
  Writer(tensor).add_int32(kElement, element);
  return wrapped(kTensorType, tensor + wrapped(kTensorShape, dims));
}

std::string without_names(std::string_view type) { return numbers_in(type, Part::kType); }

}  // namespace tools
