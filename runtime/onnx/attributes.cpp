// Reads the values of attributes.
#include "onnx/source.hpp"

namespace whittle {
namespace {

enum AttributeField : uint8_t {
  kFloat = tag_of(2, kFixed32),
  kInt = tag_of(3, kVarint),
  kString = tag_of(4),
  kTensor = tag_of(5),
  kGraph = tag_of(6),
  kFloatList = tag_of(7, kFixed32),
  kIntList = tag_of(8, kVarint),
  kStringList = tag_of(9),
  kTypeProto = tag_of(14),
  kDeclaredType = tag_of(20, kVarint),
  kSparseTensor = tag_of(22),
};

enum DeclaredType : uint8_t {
  kOneFloat = 1,
  kOneInt = 2,
  kOneString = 3,
  kManyFloats = 6,
  kManyInts = 7,
  kManyStrings = 8,
  kLastDeclaredType = 14,
};

}  // namespace

Status read_attribute_value(Source& source, const Message& message, Attribute& attribute, Message& graph,
                            bool& refused) {
  using Kind = Attribute::Kind;
  Region& region = source.region;
  List<int64_t> ints;
  List<uint32_t> floats;
  List<String> strings;
  uint32_t declared = 0;
  // The tag of the field that holds a message, if any.
  uint32_t nested = 0;
  const auto take_int = [&](uint64_t item) { ints.push(region, static_cast<int64_t>(item)); };
  const auto take_float = [&](uint64_t item) { floats.push(region, static_cast<uint32_t>(item)); };
  for (Fields field(source, message); field.next();) {
    const uint32_t tag = field.tag;
    // Protobuf treats a number that is not in the enumeration as an unknown field.
    if (tag == kDeclaredType && static_cast<uint32_t>(field.value) <= kLastDeclaredType)
      declared = static_cast<uint32_t>(field.value);
    if (tag == kTensor || tag == kSparseTensor || tag == kTypeProto || tag == kGraph) nested = tag;
    // If a field that is not repeated occurs several times, the last occurrence counts.
    if (tag == kInt) ints.truncate(0);
    if (tag == kFloat) floats.truncate(0);
    if (tag == kString) strings.truncate(0);
    field.numbers(tag == kInt ? kInt : kIntList, take_int);
    field.numbers(tag == kFloat ? kFloat : kFloatList, take_float);
    if (tag == kString || tag == kStringList)
      strings.push(region, {source.text(field.chars()), field.bytes.size()});
  }

  const auto hold = [&](Kind kind, void* data, size_t count) {
    attribute.kind = kind;
    attribute.data = data;
    attribute.count = count;
  };
  // A proto3 writer leaves out a zero or an empty string.
  if (declared == kOneFloat && floats.empty()) take_float(0);
  if (declared == kOneInt && ints.empty()) take_int(0);
  if (declared == kOneString && strings.empty()) strings.push(region, {"", 0});
  if (declared == kManyFloats || !floats.empty()) hold(Kind::floats, floats.begin(), floats.size());
  if (declared == kManyInts || !ints.empty()) hold(Kind::ints, ints.begin(), ints.size());
  if (declared == kManyStrings || !strings.empty()) hold(Kind::strings, strings.begin(), strings.size());
  if (nested == 0 || attribute.kind != Kind::none) return {};

  const Message value = source.child(message, nested);
  if (nested == kGraph) {
    attribute.kind = Kind::graph;
    graph = value;
  } else if (nested == kTypeProto) {
    Port port;
    read_type(source, value, port);
    attribute.kind = Kind::type;
    attribute.type = port.type;
  } else {
    TensorFromFile read;
    TRY(read_tensor(source, value, nested == kSparseTensor, read));
    refused |= !read.tensor.present();
    hold(Kind::tensor, source.model.keep(read.tensor), 1);
  }
  return {};
}

}  // namespace whittle
