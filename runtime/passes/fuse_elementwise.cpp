// Fuses elementwise operators that feed only each other into a chain, which is one pass over memory. A chain
// that is a function of a product's result alone becomes that product's activation.
//
// Chains grow backwards from their last nodes, so this looks at the whole graph when it is called for the
// first node. A value's `note.rank` is set once its node is in a chain.
#include "ops/shared/elementwise.hpp"
#include "passes/rewriter.hpp"

namespace whittle {
namespace {

constexpr char kFused[] = "FusedElementwise";
// Chains cost a package about 4 KB. They are made only if they save at least one pass for this many products.
constexpr int kProductsForEachPass = 8;

// The operands that a node's row function reads. The other inputs of a Clip are among its parameters.
Span<Value* const> operands_of(const Node& node) {
  return {node.inputs.begin(), node.has(kElementwise) ? node.inputs.size() : 1};
}

bool fits_a_block(const Value* value) {
  return value != nullptr &&
         (value->type == Type{.element = DType::f32} || value->type == Type{.element = DType::f16} ||
          value->type == Type{.element = DType::boolean});
}

bool is_link(const Node* node) {
  if (node == nullptr || node->refused || node->kernel.run != nullptr ||
      !(node->has(kElementwise) || node->has(kKeepsLayout)) || node->outputs[0]->note.rank != 0 ||
      !fits_a_block(node->outputs[0]))
    return false;
  const size_t count = operands_of(*node).size();
  if (count > (node->is("Where") ? 3 : 2) || (count > 1 && node->opset < 7 && node->domain == Domain::onnx) ||
      (count == 1 && node->has(kElementwise) && (node->is("Sum") || node->is("Max") || node->is("Min"))))
    return false;
  bool varies = false;
  bool has_f32 = node->outputs[0]->type.element == DType::f32;
  for (const Value* operand : operands_of(*node)) {
    if (!fits_a_block(operand)) return false;
    varies |= operand->constant == nullptr;
    has_f32 |= operand->type.element == DType::f32;
  }
  float unused = 0;
  for (size_t index = count; index < node->inputs.size(); ++index) {
    if (!node->constant_float(index, unused)) return false;
  }
  return varies && (has_f32 || node->has(kElementwise));
}

class Group {
 public:
  // Takes in each node whose result only the group reads, while there is room.
  explicit Group(Node& last) {
    add(last);
    for (int at = 0; at < input_count_; ++at) {
      Node* producer = inputs_[at]->producer;
      // One place is kept for a product's own activation.
      if (count_ + 1 == Chain::kMostSteps || !is_link(producer) || !reads_alone(*inputs_[at]) ||
          input_count_ + operands_of(*producer).size() > Chain::kMostInputs + 1)
        continue;
      inputs_[at] = inputs_[--input_count_];
      add(*producer);
      at = -1;
    }
    find_product();
  }

  // Whether fusing changes anything.
  bool is_useful() const { return count_ > 1 || product_ != nullptr; }
  // The passes over memory that only a chain can save.
  int passes_saved() const { return count_ - 1; }

  bool fuse(Rewriter& rewriter) {
    Chain& chain = *rewriter.region.make<Chain>();
    chain.input_count = input_count_;
    Node* activation = product_ != nullptr ? product_->fusion.activation : nullptr;
    if (activation != nullptr && !append(rewriter, *activation, chain)) return false;
    for (int member = count_ - 1; member >= 0; --member) {
      if (!append(rewriter, *members_[member], chain)) return false;
      Chain::Step& step = chain.steps[chain.step_count - 1];
      for (int at = 0; at < step.operand_count; ++at) {
        const int number = number_of(members_[member]->inputs[at], activation != nullptr ? 1 : 0);
        step.operands[at] =
            static_cast<uint8_t>(activation != nullptr && number == 0 ? input_count_ : number);
      }
    }
    chain.assign_buffers();

    Node& last = *members_[0];
    Node& fused = rewriter.make(kFused, {inputs_, static_cast<size_t>(input_count_)}, last);
    fused.domain = Domain::internal;
    fused.attributes.push(rewriter.region, {.name = kChainAttribute, .type = {}, .data = &chain});
    Value* result = rewriter.add(fused);
    if (product_ != nullptr) {
      for (int input = 1; input < input_count_; ++input) fused.constant_float(input, chain.numbers[input]);
      rewriter.check(rewriter.loader.prepare(rewriter.graph, fused));
      fused.unary = rewriter.region.make<UnaryKernel>(chain.as_unary());
      fused.retire();
      product_->fusion.activation = &fused;
      result = inputs_[0];
    }
    redirect(*last.outputs[0], result);
    for (Node* member : Span(members_, count_)) member->retire();
    return true;
  }

 private:
  void add(Node& node) {
    members_[count_++] = &node;
    node.outputs[0]->note.rank = 1;
    for (Value* operand : operands_of(node)) {
      if (number_of(operand, 0) < 0) inputs_[input_count_++] = operand;
    }
  }

  bool reads_alone(const Value& value) const {
    uint32_t reads = 0;
    for (const Node* member : Span(members_, count_)) {
      for (const Value* operand : operands_of(*member)) reads += operand == &value ? 1 : 0;
    }
    return reads == value.uses;
  }

  // The value's number in a chain that has this many steps before the members', or -1.
  int number_of(const Value* value, int earlier_steps) const {
    for (int input = 0; input < input_count_; ++input) {
      if (inputs_[input] == value) return input;
    }
    for (int member = 0; member < count_; ++member) {
      if (members_[member]->outputs[0] == value) return input_count_ + earlier_steps + count_ - 1 - member;
    }
    return -1;
  }

  // Sets `product_` if that makes the group's only input that is not a number, and puts that input first.
  void find_product() {
    for (Value*& input : Span(inputs_, input_count_)) {
      if (input->constant != nullptr) continue;
      Value* first = inputs_[0];
      inputs_[0] = input;
      input = first;
    }
    Node* product = inputs_[0]->producer;
    if (product == nullptr || !takes_activation(*product) || !reads_alone(*inputs_[0]) ||
        members_[0]->outputs[0]->type.element != DType::f32)
      return;
    // A constant with more axes than the product's result would add to its rank.
    const Shape* filters = product->is("Conv") ? product->constant_shape(1) : nullptr;
    for (const Value* input : Span(inputs_ + 1, input_count_ - 1)) {
      const Tensor* constant = input->constant;
      if (constant == nullptr || constant->type() != DType::f32 || constant->count() != 1 ||
          constant->rank() > (filters != nullptr ? filters->rank() : 1))
        return;
    }
    product_ = product;
  }

  // A node is prepared here for the sake of its row function. If it has none, the group stays in the graph as
  // it is.
  static bool append(Rewriter& rewriter, Node& node, Chain& chain) {
    Chain::Step& step = chain.steps[chain.step_count++];
    step.type = node.outputs[0]->type.element;
    step.operand_count = static_cast<uint8_t>(operands_of(node).size());
    return rewriter.check(node.blame(rewriter.loader.prepare(rewriter.graph, node))) && !node.refused &&
           read_step(node, step);
  }

  // Each comes before the nodes that it reads from.
  Node* members_[Chain::kMostSteps];
  Value* inputs_[Chain::kMostInputs];
  int count_ = 0;
  int input_count_ = 0;
  Node* product_ = nullptr;
};

}  // namespace

bool fuse_elementwise(Rewriter& rewriter, Node& node) {
  const List<Node*> nodes = rewriter.graph.nodes;
  if (&node != nodes[0] || !Rewriter::can_emit(kFused, Domain::internal)) return false;
  const auto for_each_group = [&](FunctionRef<void(Group&)> visit) {
    for (size_t index = nodes.size(); index-- > 0 && rewriter.check(rewriter.region.check());) {
      if (!is_link(nodes[index])) continue;
      if (Group group(*nodes[index]); group.is_useful()) visit(group);
    }
  };
  int64_t saved = 0;
  int64_t products = 0;
  for_each_group([&](Group& group) { saved += group.passes_saved(); });
  for (const Node* other : nodes) {
    products += other->has(kCostly) ? 1 : 0;
    for (Value* output : other->outputs) output->note = {};
  }
  bool changed = false;
  if (saved > 0 && saved * kProductsForEachPass >= products)
    for_each_group([&](Group& group) { changed |= group.fuse(rewriter); });
  return changed;
}

}  // namespace whittle
