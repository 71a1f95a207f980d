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

void read_shape(const Message& message, Port& port) {
  Source& source = source_of(message);
  for (Fields dim(message); dim.next(kDimension);) {
    int64_t& size = port.dims.push(source.region, -1);
    const char*& name = port.dim_names.push(source.region, "");
    // dim_value and dim_param share a oneof, so the last of them counts.
    for (Fields field(dim.message); field.next();) {
      if (field.tag != kSize && field.tag != kSizeName) continue;
      size = field.tag == kSize ? max(static_cast<int64_t>(field.value), -1) : -1;
      name = source.text(field.chars());
    }
  }
  port.rank = static_cast<int>(port.dims.size());
}

// Of a tensor's elements, or of a map's keys.
[[gnu::noinline]] DType read_element_type(const Message& message) {
  return dtype_from_onnx(static_cast<int32_t>(message.number(kElementType)));
}

// If the type is this kind of container, steps to the type of what it holds. `key` is set for a map.
bool unwrap(Message& type, TypeField kind, DType& key) {
  const Message container = type.child(kind, kKinds);
  if (!container.present()) return false;
  if (kind == kMap) key = read_element_type(container);
  type = container.child(kind == kMap ? kValueType : kItemType);
  return true;
}

}  // namespace

void read_type(const Message& parent, uint32_t tag, const char* name, Port& port) {
  port = {};
  port.name = name;
  Type& type = port.type;
  Message message = parent.child(tag);
  type.optional = unwrap(message, kOptional, type.key);
  type.sequence = unwrap(message, kSequence, type.key);
  const bool is_map = unwrap(message, kMap, type.key);
  const Message tensor = message.child(kTensor, kKinds);
  type.element = read_element_type(tensor);
  if (!is_map) {
    if (const Message shape = tensor.child(kShape); shape.present()) read_shape(shape, port);
    return;
  }
  // The type is read even if the load will fail, so that the error can list what else the model needs. The
  // values are single elements, whatever shape they are declared with.
  static_cast<void>(WHITTLE_FEATURE(source_of(parent).model, "maps", name));
  type.several_maps = type.sequence;
  type.sequence = true;
  if (type.key != DType::i64 && type.key != DType::string) type.element = DType::undefined;
}

}  // namespace whittle
