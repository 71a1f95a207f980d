// What an operator sees while a model loads. When its node is lowered, it may set types and expand into other
// operators. When the node is prepared, it passes its gates and binds a kernel.
#pragma once

#include "ops/framework/call.hpp"
#include "ops/framework/loader.hpp"

namespace whittle {

// An attribute of a node that an operator emits, such as {"axis", 1}, {"perm", ints}, {"alpha", 0.5F} or
// {"mode", "edge"}.
struct NewAttribute {
  NewAttribute(const char* key, int value) : NewAttribute(key, int64_t{value}) {}
  NewAttribute(const char* key, int64_t value) : name(key), set(set_number), number(value) {}
  NewAttribute(const char* key, DType value) : NewAttribute(key, static_cast<int>(value)) {}
  NewAttribute(const char* key, Ints values) : name(key), set(set_numbers), numbers(values) {}
  NewAttribute(const char* key, float value) : name(key), set(set_real), real(value) {}
  NewAttribute(const char* key, const char* value) : name(key), set(set_text), text(value) {}

  // Each gives the attribute to a node. A package links only those that its operators use.
  using Setter = void(const NewAttribute& self, Node& node, Region& region);
  static Setter set_number, set_numbers, set_real, set_text;

  const char* name;
  Setter* set;
  union {
    int64_t number;
    Ints numbers;
    float real;
    const char* text;
  };
};

// How pack_once() laid a constant out. A positive number is a general convolution's count of groups.
enum Packing : int8_t {
  kMatrix = -1,
  kTransposedMatrix = -2,
  kDepthwise = -3,
  kWinograd = -4,
  kCompact = -5,
  kNibbles = -6,
  kSmallGroups = -7,
  kThin = -8,
  kLine = -9,
  kDilated = -10
};
// Only a constant's latest packings are searched, which keeps loading linear however many it has.
inline constexpr int kMostPackingsSearched = 64;

class Setup {
 public:
  Setup(Loader& loader, Graph& graph, Node& node) : loader_(loader), graph_(graph), node_(node) {}

  // For attributes, through Node::get_int() and the like.
  Node& node() const { return node_; }
  int opset() const { return node_.opset; }
  const LoadOptions& options() const { return loader_.options; }
  Isa isa() const { return loader_.options.isa; }
  Model& model() const { return loader_.model; }
  bool in_subgraph() const { return &graph_ != &loader_.model.graph; }
  Region& region() const { return loader_.model.region; }

  size_t input_count() const { return node_.input_count(); }
  size_t output_count() const { return node_.outputs.size(); }
  // Null if skipped.
  Value* input(size_t index) const { return node_.input(index); }
  bool has(size_t index) const { return input(index) != nullptr; }
  // DType::undefined if skipped.
  [[gnu::pure]] DType type(size_t index = 0) const;
  DType output_type() const { return node_.outputs[0]->type.element; }
  // Null unless the input is known at load. An operator must also work when it is not.
  const Tensor* constant(size_t index) const { return node_.constant(index); }

  bool flag(const char* name, bool otherwise = false) const;
  Status require_int(const char* name, int64_t& value) const;
  // Reads an attribute that names an element type. If the attribute is absent or 0, `type` is left as it is.
  // Fails if `type` ends up undefined.
  Status get_type(const char* name, DType& type) const;
  // The position of a string attribute in `names`, such as "constant|reflect|edge". The first is the default.
  template <class Enum>
  Status get_choice(const char* name, const char* names, Enum& choice) const {
    int position = 0;
    const Status status = choice_position(name, names, position);
    choice = static_cast<Enum>(position);
    return status;
  }
  // For an input that was an attribute in older opsets: if the node has the attribute, it becomes a constant
  // 1-D input (i64 or f32) at `index`.
  void attribute_to_input(const char* name, size_t index);

  // While lowering, for a `?` in the signature. Does nothing if the node has no such output.
  void set_output_type(size_t index, Type type) const;
  void set_output_type(size_t index, DType type) const { set_output_type(index, Type{.element = type}); }

  // `kernel` is a `Status(Call&)` lambda that captures by value. Runs may call it concurrently.
  template <class Function>
  Status bind(const Function& kernel) const {
    static_assert(std::is_trivially_destructible_v<Function>, "capture tensors through keep()");
    static_assert(std::is_trivially_copy_constructible_v<Function> &&
                  sizeof(Function) <= Region::kLargestRecord);
    return bind_copy(
        [](const void* state, Call& call) -> Status { return (*static_cast<const Function*>(state))(call); },
        &kernel, std::is_empty_v<Function> ? 0 : sizeof(Function));
  }
  // Memory that lasts as long as the session, such as packed weights. Uninitialized.
  Status keep(DType type, const Shape& shape, Tensor*& tensor) const;
  // Allocates `count` floats that last as long as the session, has `pack` fill them from a constant input,
  // and calls consume() on that input. Nodes share the result if they have the same constant, `packing` and
  // `with`. `with` is another constant that `pack` reads, if any.
  Status pack_once(size_t index, int64_t packing, int64_t count, FunctionRef<Status(float*)> pack,
                   const float*& packed, const Value* with = nullptr) const;
  // Declares that the kernel has to pack an operand in each run. In a package without that code, it refuses
  // the node.
  Status pack_in_each_run() const;
  // Declares that the kernel will not read this constant input, so its data can be freed once nothing else
  // needs it.
  void consume(size_t index) const;
  // Notes that this library cannot run the node, and returns success so that the load goes on.
  Status refuse(Code code, const char* variant) const;
  // A graph attribute, or null.
  Graph* body(const char* name) const;
  // While lowering, compiles a graph attribute for inputs of these types. The values of the graph's outputs
  // then have their types.
  Status compile(const char* name, Span<const Type> input_types, const Graph*& graph) const;

  // The rest is for expanding a node while it is lowered. New nodes are of the latest opset, and an error in
  // one fails the load when the operator returns.
  Value* emit(const char* op, Span<Value* const> inputs, Span<const NewAttribute> attributes = {});
  Span<Value* const> emit_outputs(size_t count, const char* op, Span<Value* const> inputs,
                                  Span<const NewAttribute> attributes = {});
  // Like emit(), for an operator that no file can name.
  Value* emit_internal(const char* op, Span<Value* const> inputs, Span<const NewAttribute> attributes = {});
  // Emits this node again, with its attributes, on other inputs.
  Span<Value* const> emit_again(Span<Value* const> inputs);
  // Emits the nodes of a graph attribute that has one input and one output. `value` is the input on entry,
  // and the output on return.
  Status splice(const char* name, Value*& value);
  Value* make_constant(const Tensor& tensor);
  // Makes a 1-D i64 constant.
  Value* make_ints(Ints values);
  // Makes a constant of rank 0. Types other than f32, f64 and i64 come from a Cast.
  Value* make_scalar(DType type, double value);
  // Emits nothing if the value has the type already.
  Value* cast(Value* value, DType type);
  // Makes `value` this output of the node, if the node has one.
  Status result(size_t index, Value* value) const;

  // For WHITTLE_STEP: the operator's status, or the first error of its expansion.
  Status finish(Status status);

 protected:
  // `listed` has a bit for each type that the full build takes.
  Status refuse_type(DType type, uint32_t listed) const;

 private:
  Status bind_copy(decltype(Kernel::run) run, const void* state, size_t size) const;
  Status choice_position(const char* name, const char* names, int& position) const;
  void note(Status status);

  Loader& loader_;
  Graph& graph_;
  Node& node_;
  Status expansion_;
  Domain emitted_domain_ = Domain::onnx;
};

}  // namespace whittle
