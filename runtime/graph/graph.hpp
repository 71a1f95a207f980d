// The one representation of a model: the reader builds it, passes edit it, and the executor walks it.
// Everything in it lives in the model's region.
#pragma once

#include <cc/gates.h>

#include "base/file.hpp"
#include "base/region.hpp"
#include "base/tensor.hpp"
#include "graph/domains.hpp"
#include "graph/traits.hpp"

namespace whittle {

class Call;
struct Graph;
struct Model;
struct Node;
struct Value;

// Known for every value once the model is loaded. Shapes are not: they belong to a run. The alignment lets
// one instruction copy it.
struct alignas(8) Type {
  DType element = DType::undefined;
  bool sequence = false;
  bool optional = false;
  // Only a map has a key type. It also counts as a sequence, which it is at run time: see base/map.hpp.
  DType key = DType::undefined;
  bool several_maps = false;

  bool is_map() const { return key != DType::undefined; }
  bool known() const { return element != DType::undefined; }
  bool operator==(const Type&) const = default;
};

// Where a constant's data lies in its file until something needs it. Weights that get packed are read one at
// a time, so a load touches little more memory than it keeps.
struct Stored {
  // The model's own file, or an external one.
  const File* file;
  size_t offset;
  size_t size;
  // The heap that the data is allocated from when it is read.
  Heap* heap;
};

// A constant rearranged into a kernel's layout. Other nodes that need the same layout share this copy.
struct Packed {
  int64_t packing;
  // Another constant that the packed data depends on, such as zero points, or null.
  const Value* with;
  const float* data;
  const Packed* next;
};

struct Value {
  const char* name = "";
  Type type;
  // The run hands this value to the caller, so it is not put in the arena.
  bool escapes = false;
  // Set before nodes are prepared, on an output of its own graph.
  bool is_output = false;
  // Set on a subgraph's capture that refers to an optional input which the function's caller left out.
  bool skipped = false;
  // Set on an f16 or bf16 result that was computed in f32 and rounded from `wide`.
  bool rounded = false;
  // Set on an f32 constant that the file has in f16, and that so stands for any number which rounds to it.
  bool from_f16 = false;
  // How many node inputs and graph outputs name this value, or a value that was redirected to it. Only
  // Node::set_input(), redirect() and Graph::link() change the count.
  uint32_t uses = 0;
  // The value's slot: its index in the array of tensors that a run keeps for the graph.
  uint32_t slot = 0;
  // Which output of the model this value's data becomes, or -1.
  int32_t port = -1;
  // While slots are planned: how many of its uses are still to come.
  uint32_t uses_left = 0;
  Node* producer = nullptr;
  // Non-null if the value is known at load. It has a type and shape but no data while `stored` is set.
  Tensor* constant = nullptr;
  const Stored* stored = nullptr;
  const Packed* packed = nullptr;
  // For a subgraph's capture of a constant: the outer constant, whose `packed` list serves both values.
  Value* outer = nullptr;
  // The value that takes this one's place, set by redirect(). Graph::link() updates the users to name it.
  Value* replacement = nullptr;
  // While lowering: the f32 form of an f16 or bf16 value.
  Value* wide = nullptr;
  // Scratch fields for the running pass, cleared before each pass. `twin` is a related value, such as this
  // one in another layout. Each pass that uses the fields says what they mean.
  struct Note {
    Value* twin = nullptr;
    int rank = 0;
    int most_rank = 0;
  } note;

  // Reads a constant's data if it is still in its file.
  Status fetch();
  // Frees a constant's data if nothing uses it. Do not call this in the middle of an edit, which may be about
  // to add a use.
  void free_if_unused() const;
};

// A single number or string is a list of one.
struct Attribute {
  enum class Kind : uint8_t { none, ints, floats, strings, tensor, graph, type };

  const char* name = "";
  Kind kind = Kind::none;
  // An attribute that nothing reads fails the load.
  bool read = false;
  Type type;
  size_t count = 0;
  // int64_t, float or String items, or a Tensor or Graph.
  void* data = nullptr;
};

// Runs a node. `state` is what its operator worked out at load.
struct Kernel {
  Status (*run)(const void* state, Call& call) = nullptr;
  const void* state = nullptr;
};

// What lowering and the passes have merged into a node. Lowering is the step of loading that gives values
// their types and replaces composite operators by simpler ones.
struct Fusion {
  static constexpr size_t kBiasInput = 2;
  static constexpr size_t kResidualInput = 3;

  // For a MatMul: the right operand's last two axes are swapped.
  bool transposed_right = false;
  // For a product that was a Gemm: where to insert an axis of size 1 to make a 1-D left operand a matrix, as
  // onnxruntime does. Otherwise -1.
  int8_t new_left_axis = -1;
  bool channels_last_input = false;
  bool channels_last_output = false;
  // For a QLinearMatMul that replaced a product of floats: its integer sums must not wrap around.
  bool real_sums = false;
  // For a LayerNormalization that replaced Mul and Add nodes: a last axis of size 1 may be broadcast to the
  // length of the scale and bias.
  bool widens = false;
  // For a product with compact weights: their number of columns. Otherwise 0.
  int32_t compact_columns = 0;
  // For a QuantizeLinear: the type in which it divides by the scale.
  DType quotient_type = DType::undefined;
  // The result is clamped to [low, high], then passed through `activation`. The activation is a unary node
  // outside the graph, which is prepared along with this node.
  float low = -kInfinity;
  float high = kInfinity;
  Node* activation = nullptr;
  // For an ExpandedDepthwise: what was merged into its pointwise convolution.
  const Fusion* expansion = nullptr;

  // The shape of a product's left operand, with `new_left_axis` applied.
  Shape left_shape(const Tensor& left) const;
};

struct UnaryKernel;

struct Node {
  const char* op = "";
  const char* name = "";
  // The domain as the file spells it; empty for the default domain.
  const char* domain_name = "";
  Domain domain = Domain::onnx;
  bool lowered = false;
  // The Trait bits of the node's operator, set when the node is lowered. A node that holds a graph also gets
  // kImpure.
  uint8_t traits = 0;
  // Set once the node is reported as one that this library cannot run. The load will fail.
  bool refused = false;
  int opset = kLatestOpset;

  // Null entries are skipped operands. The last `capture_count` inputs are outer values that subgraphs use.
  List<Value*> inputs;
  List<Value*> outputs;
  uint32_t capture_count = 0;
  List<Attribute> attributes;
  Fusion fusion;

  Kernel kernel;
  // Set by an f32 elementwise operator that another kernel can apply to its own output.
  const UnaryKernel* unary = nullptr;
  cc_impl_site* gate = nullptr;
  // Slots that nothing reads after this node.
  List<uint32_t> releases;

  // The state of Graph::sort()'s search.
  struct Visit {
    Node* came_from = nullptr;
    uint32_t next_input = 0;
    bool begun = false;
    bool placed = false;
  } visit;

  [[gnu::pure]] bool is(const char* onnx_op) const;
  bool has(Trait trait) const { return (traits & trait) != 0; }
  size_t input_count() const { return inputs.size() - capture_count; }
  // Null if skipped or past the end.
  [[gnu::pure]] Value* input(size_t index) const;
  [[gnu::pure]] Value* output(size_t index) const;
  // These return null unless the input is a constant. constant_shape() is cheaper, since it leaves the data
  // in the file.
  const Tensor* constant(size_t index) const;
  [[gnu::pure]] const Shape* constant_shape(size_t index) const;
  // Reads an input that is a constant with one f32 element. Returns false for any other input, except that a
  // skipped input returns true and leaves `number` as it is.
  bool constant_float(size_t index, float& number) const;
  void set_input(Region& region, size_t index, Value* value);
  // Drops the node's inputs, and so its uses of them. Call this once nothing uses the node's results.
  void retire();

  // These mark the attribute as read. An attribute of another kind counts as absent.
  Attribute* attribute(const char* attribute_name, Attribute::Kind kind) const;
  int64_t get_int(const char* attribute_name, int64_t otherwise) const;
  float get_float(const char* attribute_name, float otherwise) const;
  const char* get_string(const char* attribute_name, const char* otherwise) const;
  Ints get_ints(const char* attribute_name) const;
  Span<const float> get_floats(const char* attribute_name) const;
  Span<const String> get_strings(const char* attribute_name) const;
  const Tensor* get_tensor(const char* attribute_name) const;

  // Adds an attribute that has no value yet.
  Attribute& add_attribute(Region& region, const char* attribute_name);
  // These copy their arguments, apart from the name, and return the node.
  Node& set_ints(Region& region, const char* attribute_name, Ints values);
  Node& set_float(Region& region, const char* attribute_name, float value);
  Node& set_string(Region& region, const char* attribute_name, const char* value);

  // Puts the operator and the node's name before an error's message.
  Status blame(Status status) const;
  // The node's name, or that of its first output if the node has none.
  [[gnu::pure]] const char* label() const;
};

// An input or output of a graph, as the file declares it.
struct Port {
  const char* name = "";
  Value* value = nullptr;
  Type type;
  // -1 stands for an unknown rank or dimension.
  int rank = -1;
  List<int64_t> dims;
  List<const char*> dim_names;
};

struct Graph {
  Model* model = nullptr;
  List<Node*> nodes;
  List<Port> inputs;
  List<Port> outputs;
  // The values that stand for outer values in this subgraph. They correspond to the owning node's inputs from
  // `first_capture` on.
  List<Value*> captures;
  uint32_t first_capture = 0;
  List<Value*> constants;
  uint32_t slot_count = 0;
  bool compiled = false;

  Value* add_value(Type type = {}) const;
  Value* add_constant(const Tensor& tensor);
  // Turns a value into a constant.
  void set_constant(Value& value, const Tensor& tensor);
  // A blank node, not yet in `nodes`.
  Node& make_node() const;
  // A node with fresh outputs, not yet in `nodes`. It takes its name from `origin`.
  Node* make_node(const char* op, Span<Value* const> node_inputs, const Node& origin,
                  size_t output_count = 1) const;

  // Orders the nodes so that producers come first. Fails on a cycle.
  Status sort();
  // After edits: applies replacements, recounts uses, and drops unused nodes and constants.
  void link();
  // Recounts the uses, and returns whether every Value::uses is correct.
  bool counts_are_right() const;
};

// Follows replacements.
Value* current(Value* value);
// Makes `to` stand for `from` in every use.
void redirect(Value& from, Value* to);

}  // namespace whittle
