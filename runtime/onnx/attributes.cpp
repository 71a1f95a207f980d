// Reads the values of attributes.
#include "onnx/source.hpp"

namespace whittle {
namespace {

enum AttributeField : uint8_t {
  kTensor = tag_of(5),
  kTypeProto = tag_of(14),
  kDeclaredType = tag_of(20, kVarint),
  kSparseTensor = tag_of(22),
};
constexpr uint32_t kLastDeclaredType = 14;

// How numbers or strings are written: the tags and the declared types for one item, and for a list.
struct Form {
  Attribute::Kind kind;
  uint8_t item_size;
  uint8_t one_tag;
  uint8_t list_tag;
  uint8_t one_type;
  uint8_t list_type;
};
// If an attribute has several, the last counts.
constexpr Form kForms[] = {
    {Attribute::Kind::floats, sizeof(float), tag_of(2, kFixed32), tag_of(7, kFixed32), 1, 6},
    {Attribute::Kind::ints, sizeof(int64_t), tag_of(3, kVarint), tag_of(8, kVarint), 2, 7},
    {Attribute::Kind::strings, sizeof(String), tag_of(4), tag_of(9), 3, 8}};

// Appends the field's number or string. A null field stands for 0 or the empty string.
void append(Source& source, const Form& form, ListBase& items, const Fields* field) {
  void* item = items.append(source.region, form.item_size);
  const uint64_t value = field != nullptr ? field->value : 0;
  if (form.kind == Attribute::Kind::strings) {
    *static_cast<String*>(item) = {field != nullptr ? source.text(field->chars()) : "",
                                   static_cast<size_t>(value)};
  } else if (form.kind == Attribute::Kind::ints) {
    __builtin_memcpy(item, &value, sizeof(int64_t));
  } else {
    __builtin_memcpy(item, &value, sizeof(float));
  }
}

}  // namespace

Status read_attribute_value(const Message& message, Attribute& attribute, bool& refused) {
  using Kind = Attribute::Kind;
  Source& source = source_of(message);
  ListBase lists[sizeof kForms / sizeof kForms[0]];
  uint32_t declared = 0;
  // The tag of the field that holds a message, if any.
  uint32_t nested = 0;
  for (Fields field(message); field.next();) {
    const uint32_t tag = field.tag;
    // Protobuf treats a number that is not in the enumeration as an unknown field.
    if (tag == kDeclaredType && static_cast<uint32_t>(field.value) <= kLastDeclaredType)
      declared = static_cast<uint32_t>(field.value);
    if (tag == kTensor || tag == kSparseTensor || tag == kTypeProto || tag == kAttributeGraph) nested = tag;
    ListBase* items = lists;
    for (const Form& form : kForms) {
      // If a field that is not repeated occurs several times, the last occurrence counts.
      if (tag == form.one_tag) {
        items->truncate(0);
        append(source, form, *items, &field);
      } else if (tag >> 3 == form.list_tag >> 3U) {
        while (field.take_number(form.list_tag)) append(source, form, *items, &field);
      }
      ++items;
    }
  }

  ListBase* items = lists;
  for (const Form& form : kForms) {
    // A proto3 writer leaves out a zero or an empty string.
    if (declared == form.one_type && items->empty()) append(source, form, *items, nullptr);
    if (declared == form.list_type || !items->empty()) {
      attribute.kind = form.kind;
      attribute.data = items->data();
      attribute.count = items->size();
    }
    ++items;
  }
  if (nested == 0 || attribute.kind != Kind::none) return {};

  attribute.count = 1;
  if (nested == kAttributeGraph) {
    attribute.kind = Kind::graph;
  } else if (nested == kTypeProto) {
    attribute.kind = Kind::type;
    Port port;
    read_type(message, kTypeProto, attribute.name, port);
    attribute.type = port.type;
  } else {
    attribute.kind = Kind::tensor;
    TensorFromFile read;
    TRY(read_tensor(message.child(nested), nested == kSparseTensor, read));
    attribute.data = read.tensor;
    refused |= !read.tensor->present();
  }
  return {};
}

}  // namespace whittle
