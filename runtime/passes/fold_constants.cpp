// Runs a node whose inputs are all constants, once, at load, if the load's budget allows.
#include "base/tensor_array.hpp"
#include "graph/features.hpp"
#include "ops/framework/call.hpp"
#include "passes/rewriter.hpp"

namespace whittle {
namespace {

// This exceeds any budget, but can still be added to without overflow.
constexpr double kUnknownWork = 0x1p60;

// The number of elements, with empty axes counted as 1, since loops over the other axes take time too.
double extent_of(const Tensor& tensor) {
  double extent = 1;
  for (const int64_t dim : tensor.shape()) extent *= static_cast<double>(max(dim, 1));
  return extent;
}

// What the node costs beyond the bytes that it allocates, which are counted as it runs.
double work_of(const Node& node) {
  double bytes = 0;
  double pairings = 1;
  for (const Value* input : node.inputs) {
    if (input == nullptr) continue;
    bytes += extent_of(*input->constant) * static_cast<double>(size_of(input->type.element));
    pairings *= extent_of(*input->constant);
  }
  if (!node.has(kCostly)) return bytes;
  // MatMul pairs only the elements at the same depth, and does about four multiplications in the time that
  // moving a byte takes.
  if (node.is("MatMul"))
    return bytes + pairings / 4 / static_cast<double>(max(node.constant_shape(0)->back(), 1));
  return node.is("Einsum") ? bytes + pairings : kUnknownWork;
}

// The cost of the node's text: the characters of every string element, even if elements share them, and the
// printing of numbers.
size_t text_work_of(const Node& node) {
  constexpr size_t kPrinting = 1000;
  size_t bytes = 0;
  for (const Value* input : node.inputs) {
    if (input == nullptr || input->type.sequence) continue;
    const Tensor& tensor = *input->constant;
    if (tensor.type() == DType::string) {
      for (const StringRef& text : Span(tensor.data<StringRef>(), tensor.count())) bytes += text.get().size;
    } else if (node.is("Cast") && node.outputs[0]->type.element == DType::string) {
      bytes += kPrinting * tensor.count();
    }
  }
  return bytes;
}

// False if the node has to wait for the run, or if the load has failed.
bool run_once(Rewriter& rewriter, const Node& node, Run& run, Tensor* outputs) {
  Heap& heap = rewriter.region.heap();
  int64_t& work = rewriter.loader.budget.work;
  int64_t allowance = work;
  heap.allowance = &allowance;
  const Status status = run_node(node, run, outputs);
  heap.allowance = nullptr;
  if (allowance >= 0) work = allowance;
  // Running out of real memory fails the load. Skipping the fold instead would make a different graph, which
  // a package may lack the gates for.
  if (status.ok() || (allowance >= 0 && status.error()->code == Code::out_of_memory))
    return rewriter.check(status);
  // Other errors are left to the run, since the node may be in a branch that no run takes.
  status.discard();
  return false;
}

}  // namespace

bool fold_constants(Rewriter& rewriter, Node& node) {
  if (node.has(kImpure)) return false;
  for (const Value* input : node.inputs) {
    if (input != nullptr && input->constant == nullptr) return false;
  }
  if (!rewriter.afford(static_cast<size_t>(min(work_of(node), kUnknownWork))) ||
      (kStrings && !rewriter.afford(text_work_of(node))))
    return false;
  Run run{rewriter.graph.model->memory(), rewriter.region, Workers()};
  TensorArray slots;
  if (!rewriter.check(node.blame(rewriter.loader.prepare(rewriter.graph, node))) || node.refused ||
      !rewriter.check(slots.allocate(run.memory, node.outputs.size()))) {
    return false;
  }
  for (uint32_t index = 0; index < node.outputs.size(); ++index) node.outputs[index]->slot = index;
  if (!run_once(rewriter, node, run, slots.items().begin())) return false;
  for (Value* output : node.outputs) {
    if (!rewriter.check(rewriter.region.check())) return false;
    const Tensor& result = slots.items()[output->slot];
    if (result.count() == 0) rewriter.loader.budget.work -= static_cast<int64_t>(extent_of(result));
    rewriter.graph.set_constant(*output, result);
  }
  // The inputs are freed at once, so that a model's weights are not held both before and after a Cast.
  const List<Value*> inputs = node.inputs;
  node.retire();
  for (const Value* input : inputs) {
    if (input != nullptr) input->free_if_unused();
  }
  return true;
}

}  // namespace whittle
