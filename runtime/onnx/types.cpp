// Reads the declared types and shapes of values.
#include "graph/features.hpp"
#include "onnx/source.hpp"

namespace whittle {
namespace {

enum TypeField : uint8_t {
  kTensor = tag_of(1),
  kSequence = tag_of(4),
  kMap = tag_of(5),
  kOptional = tag_of(9)
};
// A mask of the field numbers in TypeProto's oneof: the four above, opaque types and sparse tensors.
constexpr uint32_t kKinds = 1 << 1 | 1 << 4 | 1 << 9 | 1 << 5 | 1 << 7 | 1 << 8;

enum : uint8_t {
  kItemType = tag_of(1),
  kElementType = tag_of(1, kVarint),
  kValueType = tag_of(2),
  kShape = tag_of(2),
  kDimension = tag_of(1),
  kSize = tag_of(1, kVarint),
  kSizeName = tag_of(2),
};

void read_shape(Source& source, const Message& message, Port& port) {
  for (Fields dim(source, message); dim.next(kDimension);) {
    int64_t size = -1;
    Bytes name;
    // dim_value and dim_param share a oneof, so the last of them counts.
    for (Fields field(source, dim.bytes); field.next();) {
      if (field.tag != kSize && field.tag != kSizeName) continue;
      size = field.tag == kSize ? max(static_cast<int64_t>(field.value), -1) : -1;
      name = field.chars();
    }
    port.dims.push(source.region, size);
    port.dim_names.push(source.region, source.text(name));
  }
  port.rank = static_cast<int>(port.dims.size());
}

// If the type is this kind of container, steps to the type of what it holds, and returns the container.
Message unwrap(Source& source, Message& type, TypeField kind) {
  const Message container = source.child(type, kind, kKinds);
  if (container.present()) type = source.child(container, kind == kMap ? kValueType : kItemType);
  return container;
}

// Of a tensor's elements, or of a map's keys.
[[gnu::noinline]] DType read_element_type(Source& source, const Message& message) {
  return dtype_from_onnx(static_cast<int32_t>(source.number(message, kElementType)));
}

}  // namespace

void read_type(Source& source, Message message, Port& port) {
  Type& type = port.type;
  type.optional = unwrap(source, message, kOptional).present();
  type.sequence = unwrap(source, message, kSequence).present();
  const Message map = unwrap(source, message, kMap);
  const Message tensor = source.child(message, kTensor, kKinds);
  type.element = read_element_type(source, tensor);
  if (!map.present()) {
    if (const Message shape = source.child(tensor, kShape); shape.present()) read_shape(source, shape, port);
    return;
  }
  // The type is read even if the load will fail, so that the error can list what else the model needs. The
  // values are single elements, whatever shape they are declared with.
  static_cast<void>(WHITTLE_FEATURE(source.model, "maps", port.name));
  type.key = read_element_type(source, map);
  type.several_maps = type.sequence;
  type.sequence = true;
  if (type.key != DType::i64 && type.key != DType::string) type.element = DType::undefined;
}

}  // namespace whittle
