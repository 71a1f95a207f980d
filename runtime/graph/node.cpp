#include <cstring>

#include "graph/graph.hpp"

namespace whittle {
namespace {

template <class T>
Span<const T> items_of(const Attribute* attribute) {
  return attribute != nullptr ? Span(static_cast<const T*>(attribute->data), attribute->count)
                              : Span<const T>();
}

void add_items(Node& node, Region& region, const char* name, Attribute::Kind kind, const void* items,
               size_t count, size_t item_size) {
  void* copy = region.allocate(uint64_t{count} * item_size);
  if (copy == nullptr) return;
  copy_bytes(copy, items, count * item_size);
  Attribute& attribute = node.add_attribute(region, name);
  attribute.kind = kind;
  attribute.count = count;
  attribute.data = copy;
}

}  // namespace

Shape Fusion::left_shape(const Tensor& left) const {
  Shape shape = left.shape();
  if (new_left_axis >= 0 && shape.rank() == 1) shape.insert(new_left_axis, 1);
  return shape;
}

bool Node::is(const char* onnx_op) const { return domain == Domain::onnx && same(op, onnx_op); }

Value* Node::input(size_t index) const { return index < input_count() ? inputs[index] : nullptr; }

Value* Node::output(size_t index) const { return index < outputs.size() ? outputs[index] : nullptr; }

const Tensor* Node::constant(size_t index) const {
  Value* value = input(index);
  if (value == nullptr) return nullptr;
  // If reading fails, preparing the node will try again and report why.
  value->fetch().discard();
  return value->stored == nullptr ? value->constant : nullptr;
}

const Shape* Node::constant_shape(size_t index) const {
  const Value* value = input(index);
  return value != nullptr && value->constant != nullptr ? &value->constant->shape() : nullptr;
}

bool Node::constant_float(size_t index, float& number) const {
  const Tensor* tensor = constant(index);
  if (tensor == nullptr || tensor->type() != DType::f32 || tensor->count() != 1)
    return input(index) == nullptr;
  number = *tensor->data<float>();
  return true;
}

void Node::set_input(Region& region, size_t index, Value* value) {
  for (size_t size = inputs.size(); size <= index; ++size) inputs.push(region, nullptr);
  if (index >= inputs.size()) return;  // the load has failed
  value = current(value);
  if (value != nullptr) ++value->uses;
  if (inputs[index] != nullptr) --current(inputs[index])->uses;
  inputs[index] = value;
}

void Node::retire() {
  for (Value* input : inputs) {
    if (input != nullptr) --current(input)->uses;
  }
  inputs.truncate(0);
}

Attribute* Node::attribute(const char* attribute_name, Attribute::Kind kind) const {
  for (Attribute& candidate : attributes) {
    if (candidate.kind == kind && same(candidate.name, attribute_name)) {
      candidate.read = true;
      return &candidate;
    }
  }
  return nullptr;
}

Ints Node::get_ints(const char* attribute_name) const {
  return items_of<int64_t>(attribute(attribute_name, Attribute::Kind::ints));
}

Span<const float> Node::get_floats(const char* attribute_name) const {
  return items_of<float>(attribute(attribute_name, Attribute::Kind::floats));
}

Span<const String> Node::get_strings(const char* attribute_name) const {
  return items_of<String>(attribute(attribute_name, Attribute::Kind::strings));
}

int64_t Node::get_int(const char* attribute_name, int64_t otherwise) const {
  const Ints values = get_ints(attribute_name);
  return values.empty() ? otherwise : values[0];
}

float Node::get_float(const char* attribute_name, float otherwise) const {
  const auto values = get_floats(attribute_name);
  return values.empty() ? otherwise : values[0];
}

const char* Node::get_string(const char* attribute_name, const char* otherwise) const {
  const auto values = get_strings(attribute_name);
  return values.empty() ? otherwise : values[0].data;
}

const Tensor* Node::get_tensor(const char* attribute_name) const {
  return items_of<Tensor>(attribute(attribute_name, Attribute::Kind::tensor)).begin();
}

Attribute& Node::add_attribute(Region& region, const char* attribute_name) {
  Attribute& attribute = attributes.push(region, {});
  attribute.name = attribute_name;
  return attribute;
}

Node& Node::set_ints(Region& region, const char* attribute_name, Ints values) {
  add_items(*this, region, attribute_name, Attribute::Kind::ints, values.begin(), values.size(),
            sizeof(int64_t));
  return *this;
}

Node& Node::set_float(Region& region, const char* attribute_name, float value) {
  add_items(*this, region, attribute_name, Attribute::Kind::floats, &value, 1, sizeof(value));
  return *this;
}

Node& Node::set_string(Region& region, const char* attribute_name, const char* value) {
  const size_t size = std::strlen(value);
  const String text{region.copy_text(value, size), size};
  add_items(*this, region, attribute_name, Attribute::Kind::strings, &text, 1, sizeof(text));
  return *this;
}

const char* Node::label() const { return *name == '\0' && output(0) != nullptr ? output(0)->name : name; }

Status Node::blame(Status status) const {
  return status.ok() ? status : status.within("%s node '%s': ", op, label());
}

}  // namespace whittle
