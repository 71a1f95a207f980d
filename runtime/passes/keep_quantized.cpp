// Keeps a quantized graph in bytes between its products. A file has each operator there in f32, between
// DequantizeLinear and QuantizeLinear:
//
// - Any elementwise function of one tensor of bytes becomes a table of its 256 results.
// - Concat joins the bytes.
// - Add, Mul and the pools get kernels that convert in registers.
//
// This runs after channels_last, so that the layouts which that chose for f32 hold for the bytes.
#include "passes/byte_conversions.hpp"
#include "passes/rewriter.hpp"

namespace whittle {

bool fold_constants(Rewriter& rewriter, Node& node);

namespace {

constexpr char kLookUp[] = "LookUpBytes";
constexpr char kCombine[] = "CombineBytes";
constexpr char kPool[] = "PoolBytes";
// The most nodes that one table stands for, which bounds the search.
constexpr int kMostTabulated = 24;

Node& make_internal(Rewriter& rewriter, const char* op, Span<Value* const> inputs, const Node& origin) {
  Node& node = rewriter.make(op, inputs, origin);
  node.domain = Domain::internal;
  return node;
}

// Makes the table for a function of one tensor of bytes, by running a copy of its nodes on every byte.
class Tabulator {
 public:
  explicit Tabulator(Rewriter& rewriter) : rewriter_(rewriter) {}

  // Whether the f32 `value` is made elementwise from constants of rank 0 and from one tensor of bytes.
  bool covers(const Value* value) {
    if (value == nullptr || value->constant != nullptr)
      return value == nullptr || value->constant->rank() == 0;
    if (++nodes_ > kMostTabulated) return false;
    if (const Node* node = byte_source(value)) {
      const Node* earlier = earlier_table(*node);
      Value* bytes = earlier != nullptr ? earlier->input(0) : node->input(0);
      if (bytes_ == nullptr) bytes_ = bytes;
      return bytes_ == bytes;
    }
    const Node* node = value->producer;
    if (node == nullptr || !is_open(*node) || node->outputs.size() != 1 || node->has(kImpure) ||
        !(node->has(kElementwise) || node->has(kKeepsLayout)) || value->type != Type{.element = DType::f32})
      return false;
    // An operator that only keeps the layout takes nothing but scalars after its first input.
    for (size_t index = 0; index < node->inputs.size(); ++index) {
      const Value* input = node->input(index);
      if (!covers(input) ||
          (index > 0 && !node->has(kElementwise) && input != nullptr && input->constant == nullptr))
        return false;
    }
    return true;
  }

  // The tensor that covers() found.
  Value* bytes() const { return bytes_; }

  // What `node` gives for each byte.
  Value* tabulate(const Node& node) {
    Node& copy = make_like(rewriter_, node, node.input(0));
    if (node.is("DequantizeLinear")) {
      const Node* earlier = earlier_table(node);
      copy.set_input(rewriter_.region, 0, earlier != nullptr ? earlier->input(1) : every_byte());
    } else {
      for (size_t index = 0; index < node.inputs.size(); ++index) {
        const Value* input = node.input(index);
        if (input != nullptr && input->constant == nullptr)
          copy.set_input(rewriter_.region, index, tabulate(*input->producer));
      }
    }
    Value* result = rewriter_.add(copy);
    // A node that is not folded gives the table in each run.
    if (rewriter_.status().ok() && !copy.refused) fold_constants(rewriter_, copy);
    return result;
  }

 private:
  static const Node* earlier_table(const Node& dequantize) {
    const Node* node = dequantize.input(0)->producer;
    return node != nullptr && node->domain == Domain::internal && same(node->op, kLookUp) ? node : nullptr;
  }

  Value* every_byte() const {
    constexpr int kCount = 256;
    auto* all = static_cast<uint8_t*>(rewriter_.region.allocate(kCount));
    for (int byte = 0; byte < kCount; ++byte) all[byte] = static_cast<uint8_t>(byte);
    return rewriter_.graph.add_constant(Tensor(bytes_->type.element, {kCount}, all));
  }

  Rewriter& rewriter_;
  Value* bytes_ = nullptr;
  int nodes_ = 0;
};

// Each of the next functions returns what takes the place of a QuantizeLinear's result, or null.

Value* looked_up(Rewriter& rewriter, const Node& quantize) {
  if (const Node* source = byte_source(quantize.input(0)); source != nullptr && undoes(quantize, *source))
    return source->input(0);
  Tabulator tabulator(rewriter);
  if (!tabulator.covers(quantize.input(0)) || tabulator.bytes() == nullptr ||
      !Rewriter::can_emit(kLookUp, Domain::internal))
    return nullptr;
  return rewriter.add(
      make_internal(rewriter, kLookUp, {tabulator.bytes(), tabulator.tabulate(quantize)}, quantize));
}

// Appends a conversion's scale and zero point to a node's inputs, from `index` on.
void set_scale(Rewriter& rewriter, Node& node, size_t index, const Node& conversion, const Value* bytes) {
  node.set_input(rewriter.region, index, conversion.input(1));
  node.set_input(rewriter.region, index + 1, zero_point(rewriter, conversion, bytes->type.element));
}

Value* combined(Rewriter& rewriter, const Node& quantize) {
  Fusion bounds;
  const Value* result = without_clamp(quantize.input(0), bounds);
  const Node* node = result->uses == 1 ? result->producer : nullptr;
  if (node == nullptr || node->inputs.size() != 2 || node->opset < 7 ||
      !(is_plain(*node, "Add") || is_plain(*node, "Sum") || is_plain(*node, "Mul")))
    return nullptr;
  const Node* sources[] = {byte_source(node->input(0)), byte_source(node->input(1))};
  if ((sources[0] == nullptr && sources[1] == nullptr) || !Rewriter::can_emit(kCombine, Domain::internal))
    return nullptr;
  Node& fused = make_internal(rewriter, kCombine, node->inputs, *node);
  set_scale(rewriter, fused, 2, quantize, quantize.outputs[0]);
  for (size_t side = 0; side < 2; ++side) {
    if (sources[side] == nullptr) continue;
    fused.set_input(rewriter.region, side, sources[side]->input(0));
    set_scale(rewriter, fused, 4 + 2 * side, *sources[side], fused.input(side));
  }
  fused.fusion = bounds;
  return rewriter.add(fused.set_ints(rewriter.region, "multiplies", {node->is("Mul") ? 1 : 0}));
}

// A PoolBytes like the pool `node`, which still lacks its scales. Null if its kernel cannot do that pool.
Node* make_pool(Rewriter& rewriter, const Node& node, Value* bytes) {
  const bool global = node.is("GlobalAveragePool") || node.is("GlobalMaxPool");
  bool fits = node.fusion.channels_last_input && node.outputs.size() == 1 && !node.refused &&
              node.kernel.run == nullptr && (global || node.is("AveragePool") || node.is("MaxPool"));
  if (fits && !global) {
    const size_t rank = node.get_ints("kernel_shape").size();
    fits = rank == 1 || rank == 2;
    for (const int64_t dilation : node.get_ints("dilations")) fits &= dilation == 1;
  }
  if (!fits || !Rewriter::can_emit(kPool, Domain::internal)) return nullptr;
  Node& pool = make_internal(rewriter, kPool, {bytes}, node);
  const auto set = [&](const char* name) { pool.set_ints(rewriter.region, name, {1}); };
  if (global) set("global");
  if (node.is("MaxPool") || node.is("GlobalMaxPool")) set("takes_largest");
  if (node.is("AveragePool") && node.opset < 19) set("counts_overhang");
  for (const Attribute& attribute : node.attributes) pool.attributes.push(rewriter.region, attribute);
  return &pool;
}

Value* pooled(Rewriter& rewriter, const Node& quantize) {
  const Node* node = quantize.input(0)->uses == 1 ? quantize.input(0)->producer : nullptr;
  const Node* source = node != nullptr ? byte_source(node->input(0)) : nullptr;
  if (source == nullptr || !has_usual_scale(*source) || !has_usual_scale(quantize)) return nullptr;
  Node* pool = make_pool(rewriter, *node, source->input(0));
  if (pool == nullptr) return nullptr;
  set_scale(rewriter, *pool, 1, *source, source->input(0));
  set_scale(rewriter, *pool, 3, quantize, quantize.outputs[0]);
  return rewriter.add(*pool);
}

// Quantizes each piece before they are joined.
Value* joined(Rewriter& rewriter, const Node& quantize) {
  Node* concat = sole_producer(quantize.input(0), "Concat");
  if (concat == nullptr) return nullptr;
  bool gains = false;
  for (const Value* piece : concat->inputs) {
    if (piece == nullptr) return nullptr;
    gains |= byte_source(piece) != nullptr;
  }
  if (!gains) return nullptr;
  for (size_t index = 0; index < concat->inputs.size() && rewriter.check(rewriter.region.check()); ++index) {
    Node& copy = make_like(rewriter, quantize, concat->input(index));
    Value* bytes = rewriter.add(copy);
    if (Value* direct = looked_up(rewriter, copy)) {
      Rewriter::replace(copy, direct);
      bytes = direct;
    }
    concat->set_input(rewriter.region, index, bytes);
  }
  concat->outputs[0]->type = quantize.outputs[0]->type;
  return concat->outputs[0];
}

// A MaxPool that the file applies to the bytes themselves.
bool pool_bytes(Rewriter& rewriter, Node& node) {
  static constexpr float kOne = 1;
  static constexpr uint8_t kZero = 0;
  Node* pool = make_pool(rewriter, node, node.input(0));
  if (pool == nullptr) return false;
  for (const size_t index : {1, 3}) {
    pool->set_input(rewriter.region, index, rewriter.graph.add_constant(Tensor(DType::f32, {}, &kOne)));
    pool->set_input(rewriter.region, index + 1,
                    rewriter.graph.add_constant(Tensor(node.input(0)->type.element, {}, &kZero)));
  }
  return Rewriter::replace(node, rewriter.add(*pool));
}

}  // namespace

bool keep_quantized(Rewriter& rewriter, Node& node) {
  if (node.is("MaxPool") && is_byte(node.input(0)->type.element)) return pool_bytes(rewriter, node);
  if (!converts_bytes(&node, "QuantizeLinear")) return false;
  for (const auto rewrite : {looked_up, combined, pooled, joined}) {
    if (Value* result = rewrite(rewriter, node)) return Rewriter::replace(node, result);
  }
  return false;
}

}  // namespace whittle
