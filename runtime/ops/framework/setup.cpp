#include "ops/framework/setup.hpp"

#include <cstring>

#include "graph/features.hpp"
#include "kernels/convert.hpp"

namespace whittle {

void NewAttribute::set_number(const NewAttribute& self, Node& node, Region& region) {
  node.set_ints(region, self.name, {&self.number, 1});
}

void NewAttribute::set_numbers(const NewAttribute& self, Node& node, Region& region) {
  node.set_ints(region, self.name, self.numbers);
}

void NewAttribute::set_real(const NewAttribute& self, Node& node, Region& region) {
  node.set_float(region, self.name, self.real);
}

void NewAttribute::set_text(const NewAttribute& self, Node& node, Region& region) {
  node.set_string(region, self.name, self.text);
}

DType Setup::type(size_t index) const { return has(index) ? input(index)->type.element : DType::undefined; }

bool Setup::flag(const char* name, bool otherwise) const {
  return node_.get_int(name, otherwise ? 1 : 0) != 0;
}

Status Setup::require_int(const char* name, int64_t& value) const {
  const Ints values = node_.get_ints(name);
  REQUIRE(values.size() == 1, "attribute '%s' is missing", name);
  value = values[0];
  return {};
}

Status Setup::get_type(const char* name, DType& type) const {
  if (const int64_t number = node_.get_int(name, 0); number != 0) type = dtype_from_onnx(number);
  REQUIRE(type != DType::undefined, "attribute '%s' names no element type", name);
  return {};
}

Status Setup::choice_position(const char* name, const char* names, int& position) const {
  const char* given = node_.get_string(name, nullptr);
  if (given == nullptr) return {};
  for (const char* at = names; *at != '\0'; ++position) {
    const size_t length = std::strcspn(at, "|");
    if (String{at, length} == String{given, std::strlen(given)}) return {};
    at += length + (at[length] == '|' ? 1 : 0);
  }
  position = 0;
  return invalid("attribute '%s' is '%s', not one of %s", name, given, names);
}

void Setup::attribute_to_input(const char* name, size_t index) {
  const Attribute* ints = node_.attribute(name, Attribute::Kind::ints);
  const Attribute* found = ints != nullptr ? ints : node_.attribute(name, Attribute::Kind::floats);
  if (found == nullptr) return;
  const Tensor view(ints != nullptr ? DType::i64 : DType::f32, {static_cast<int64_t>(found->count)},
                    found->data);
  node_.set_input(region(), index, graph_.add_constant(view));
}

void Setup::set_output_type(size_t index, Type type) const {
  if (Value* output = node_.output(index)) output->type = type;
}

Status Setup::bind_copy(decltype(Kernel::run) run, const void* state, size_t size) const {
  void* copy = region().allocate(max(size, 1));
  node_.kernel = {run, copy};
  copy_bytes(copy, state, size);
  return {};
}

Status Setup::keep(DType type, const Shape& shape, Tensor*& tensor) const {
  TRY(shape.check());
  const size_t size = shape.count() * size_of(type);
  const size_t covered = min(size, loader_.budget.packing);
  loader_.budget.packing -= covered;
  REQUIRE(size - covered <= region().allowance, "the packed weights are too large for a model of this size");
  region().spend(size - covered);
  void* memory = model().weights.allocate(size);
  if (memory == nullptr) return Heap::refuse(&model().heap, size);
  tensor = region().make<Tensor>(type, shape, memory);
  return {};
}

Status Setup::pack_once(size_t index, int64_t packing, int64_t count, FunctionRef<Status(float*)> pack,
                        const float*& packed, const Value* with) const {
  Value& weights = input(index)->outer != nullptr ? *input(index)->outer : *input(index);
  packed = nullptr;
  const Packed* known = weights.packed;
  for (int searched = 0; known != nullptr && searched < kMostPackingsSearched;
       ++searched, known = known->next) {
    if (known->packing == packing && known->with == with) packed = known->data;
  }
  if (packed == nullptr) {
    Tensor* fresh = nullptr;
    TRY(keep(DType::f32, {count}, fresh));
    TRY(pack(fresh->data<float>()));
    packed = fresh->data<float>();
    weights.packed = region().make<Packed>(packing, with, packed, weights.packed);
  }
  consume(index);
  return {};
}

Status Setup::pack_in_each_run() const {
  node_.refused = !WHITTLE_FEATURE(model(), "variable_weights", node_.label());
  return {};
}

void Setup::consume(size_t index) const {
  if (!has(index)) return;
  loader_.consumed_.push(region(), input(index));
  node_.set_input(region(), index, nullptr);
}

Status Setup::refuse(Code code, const char* variant) const {
  model().refusals.add(fail(code, "%s<%s>", node_.op, variant), node_.label());
  node_.refused = true;
  return {};
}

Status Setup::refuse_type(DType type, uint32_t listed) const {
  static_assert(kDTypeCount <= 32);
  return refuse((listed >> static_cast<int>(type) & 1) != 0 ? Code::not_in_package : Code::not_implemented,
                name_of(type));
}

Graph* Setup::body(const char* name) const {
  const Attribute* attribute = node_.attribute(name, Attribute::Kind::graph);
  if (attribute == nullptr) return nullptr;
  static_cast<void>(WHITTLE_FEATURE(model(), "subgraphs", node_.label()));
  return static_cast<Graph*>(attribute->data);
}

Status Setup::compile(const char* name, Span<const Type> input_types, const Graph*& graph) const {
  Graph* given = body(name);
  REQUIRE(given != nullptr, "attribute '%s' is missing", name);
  Graph& body = *given;
  REQUIRE(body.inputs.size() == input_types.size(), "'%s' has %zu inputs, not %zu", name, body.inputs.size(),
          input_types.size());
  for (size_t index = 0; index < input_types.size(); ++index)
    body.inputs[index].value->type = input_types[index];
  graph = &body;
  return loader_.compile_subgraph(node_, body);
}

void Setup::note(Status status) {
  if (expansion_.ok()) {
    expansion_ = status;
  } else {
    status.discard();
  }
}

Span<Value* const> Setup::emit_outputs(size_t count, const char* op, Span<Value* const> inputs,
                                       Span<const NewAttribute> attributes) {
  Node& node = *graph_.make_node(op, inputs, node_, count);
  node.domain = emitted_domain_;
  for (const NewAttribute& attribute : attributes) attribute.set(attribute, node, region());
  const Span<Value*> outputs(static_cast<Value**>(region().allocate(count * sizeof(Value*))), count);
  // The results count as used meanwhile, since a node of f16 is not given those that nothing uses.
  for (size_t index = 0; index < count; ++index) ++(outputs[index] = node.outputs[index])->uses;
  if (expansion_.ok()) note(node.blame(loader_.lower(graph_, node)));
  for (Value*& output : outputs) --(output = current(output))->uses;
  return outputs;
}

Value* Setup::emit(const char* op, Span<Value* const> inputs, Span<const NewAttribute> attributes) {
  return emit_outputs(1, op, inputs, attributes)[0];
}

Value* Setup::emit_internal(const char* op, Span<Value* const> inputs, Span<const NewAttribute> attributes) {
  emitted_domain_ = Domain::internal;
  Value* value = emit(op, inputs, attributes);
  emitted_domain_ = Domain::onnx;
  return value;
}

Span<Value* const> Setup::emit_again(Span<Value* const> inputs) {
  Node& node = *graph_.make_node(node_.op, inputs, node_, output_count());
  node.domain = node_.domain;
  node.domain_name = node_.domain_name;
  node.opset = node_.opset;
  node.attributes = node_.attributes;
  if (expansion_.ok()) note(loader_.lower(graph_, node));
  return node.outputs;
}

Status Setup::splice(const char* name, Value*& value) {
  Graph& body = *this->body(name);
  REQUIRE(body.inputs.size() == 1 && body.outputs.size() == 1, "'%s' must have one input and one output",
          name);
  TRY(body.sort());
  body.link();
  body.compiled = true;
  redirect(*body.inputs[0].value, value);
  for (size_t index = 0; index < body.captures.size(); ++index) {
    Value* outer = node_.inputs[body.first_capture + index];
    body.captures[index]->skipped = outer == nullptr;
    if (outer != nullptr) redirect(*body.captures[index], outer);
  }
  for (Value* constant : body.constants) graph_.constants.push(region(), constant);
  for (Node* node : body.nodes) TRY(node->blame(loader_.lower(graph_, *node)));
  value = current(body.outputs[0].value);
  REQUIRE(!value->skipped, "the output of '%s' is an input that was skipped", name);
  // Being the body's output counted as a use, but the value is not an output of this graph.
  --value->uses;
  return {};
}

Value* Setup::make_constant(const Tensor& tensor) {
  Value* value = graph_.add_constant(tensor);
  note(value->constant->make_private(&model().heap));
  return value;
}

Value* Setup::make_ints(Ints values) {
  return make_constant(Tensor(DType::i64, {static_cast<int64_t>(values.size())}, values.begin()));
}

Value* Setup::make_scalar(DType type, double value) {
  if (type == DType::f64) return make_constant(Tensor(type, {}, &value));
  if (type == DType::i64) {
    const auto whole = truncate<int64_t>(value);
    return make_constant(Tensor(type, {}, &whole));
  }
  const auto single = static_cast<float>(value);
  return cast(make_constant(Tensor(DType::f32, {}, &single)), type);
}

Value* Setup::cast(Value* value, DType type) {
  if (type == DType::undefined) return graph_.add_value();
  return value->type.element == type ? value : emit("Cast", {value}, {{"to", type}});
}

Status Setup::result(size_t index, Value* value) const {
  if (Value* output = node_.output(index)) redirect(*output, value);
  return region().check();
}

Status Setup::finish(Status status) {
  note(status);
  return expansion_;
}

}  // namespace whittle
