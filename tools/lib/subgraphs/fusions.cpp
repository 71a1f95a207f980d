#include "subgraphs/fusions.hpp"

#include <algorithm>
#include <array>
#include <span>

#include "package/environment.hpp"
#include "package/gates.hpp"
#include "package/operators.hpp"
#include "runner/jobs.hpp"
#include "support/files.hpp"
#include "support/layout.hpp"
#include "support/text.hpp"

namespace tools::subgraphs {
namespace {

// A chain is a path along which each node uses the one before. A step lists operators, and ends in ? if it
// may be missing. Beside the chain, the group takes in producers of the kinds in `sides`. UNARY stands for
// every elementwise operator with one input.
struct Rule {
  const char* passes;
  const char* chain;
  const char* sides = "";
};

constexpr std::array kRules = {
    Rule{"fold_into_conv|fuse_bias|fuse_residual|fuse_activation",
         "Conv|MatMul|Gemm BatchNormalization? Mul? Add? Add|Sum? Clip|UNARY?"},
    Rule{"fuse_residual", "Conv BatchNormalization? Add|Sum Relu|Clip?", "Conv|BatchNormalization"},
    Rule{"fuse_swish", "Conv? Sigmoid Mul"},
    Rule{"fuse_hard_swish", "Conv? Add Clip Mul Div|Mul"},
    Rule{"fuse_gelu", "Div|Mul Erf Add Mul Mul?", "Mul"},
    Rule{"fuse_gelu", "Pow|Mul Mul? Mul Add Mul Tanh Add Mul Mul?", "Mul"},
    Rule{"fuse_layer_norm", "ReduceMean Sub Pow|Mul ReduceMean Add Sqrt Div Mul? Add?"},
    Rule{"fuse_attention", "MatMul Div|Mul? Where? Add? Softmax Where? MatMul Transpose?",
         "Transpose|Mul|Div|IsNaN"},
    Rule{"fuse_scaled_matmul", "MatMulInteger|ConvInteger Cast Mul Add?", "Mul|DynamicQuantizeLinear"},
    Rule{"fuse_quantized_product", "Conv|MatMul|Gemm Relu|Clip? QuantizeLinear", "DequantizeLinear"},
    Rule{"fuse_dequantized_product", "DequantizeLinear Conv|MatMul|Gemm", "DequantizeLinear"},
    Rule{"move_quantized", "DequantizeLinear Reshape|Flatten|Transpose|Pad|Resize QuantizeLinear?"},
    Rule{"keep_quantized", "Add|Mul|Concat|UNARY Relu|Clip? QuantizeLinear", "DequantizeLinear"},
    Rule{"keep_compact", "DequantizeLinear Transpose? MatMul|Gemm|Gather"},
    Rule{"gather_quantized", "DequantizeLinear Gather"},
    Rule{"fuse_elementwise",
         "Add|Sub|Mul|Div|Clip|UNARY Add|Sub|Mul|Div|Clip|UNARY Add|Sub|Mul|Div|Clip|UNARY "
         "Add|Sub|Mul|Div|Clip|UNARY?"},
    Rule{"fuse_expansion", "Conv Relu|Clip Conv Relu|Clip?"},
    Rule{"fuse_expansion", "Conv Sigmoid Mul Conv"},
};

std::string unary_operators() {
  std::vector<std::string> names;
  for (const auto& [full_name, op] : operators_of(open_package(layout::instrumented_package()))) {
    if (op.traits.contains("kUnary")) names.push_back(op.name);
  }
  return join(names, "|");
}

bool is_one_of(const std::string& op, std::string_view choices) {
  return ("|" + replace_all(std::string(choices), "?", "") + "|").find("|" + op + "|") != std::string::npos;
}

// Takes an optional step whenever it can. One at the end must be the only user of the value before it.
bool follow(const View& view, std::span<const std::string> steps, size_t start, Nodes& chain) {
  if (steps.empty()) return true;
  const bool optional = steps[0].ends_with('?');
  const Nodes next = chain.empty() ? Nodes{start} : view.consumers(view.node(chain.back()).outputs[0]);
  const bool only_optional_left =
      std::ranges::all_of(steps, [](const std::string& step) { return step.ends_with('?'); });
  for (const size_t node : next) {
    if (node == view.size() || !is_one_of(view.node(node).op, steps[0]) ||
        (only_optional_left && next.size() > 1))
      continue;
    chain.push_back(node);
    if (follow(view, steps.subspan(1), start, chain)) return true;
    chain.pop_back();
  }
  return optional && follow(view, steps.subspan(1), start, chain);
}

void add_sides(const View& view, std::string_view sides, Nodes& group) {
  constexpr size_t kMostSides = 8;
  const size_t most = group.size() + kMostSides;
  for (size_t next = 0; next < group.size() && group.size() < most; ++next) {
    for (const Id value : view.node(group[next]).inputs) {
      const std::optional<size_t> side = view.producer(value);
      if (side && is_one_of(view.node(*side).op, sides) && std::ranges::count(group, *side) == 0)
        group.push_back(*side);
    }
  }
}

}  // namespace

std::vector<Fusable> find_fusable(const View& view) {
  static const std::string kUnary = unary_operators();
  std::vector<Fusable> found;
  std::set<Nodes> seen;
  for (const Rule& rule : kRules) {
    const std::vector<std::string> steps = split(replace_all(rule.chain, "UNARY", kUnary), ' ');
    std::vector<bool> follows_another(view.size());
    for (size_t start = 0; start < view.size(); ++start) {
      Nodes group;
      if (follows_another[start] || !follow(view, steps, start, group) || group.size() < 2) continue;
      follows_another[group[1]] = true;
      add_sides(view, rule.sides, group);
      std::ranges::sort(group);
      if (seen.insert(group).second) found.push_back({group, split(rule.passes, '|')});
    }
  }
  return found;
}

std::set<std::string> passes_that_change(const std::string& model) {
  const TemporaryFolder scratch;
  write_file(scratch.path() / "model.onnx", model);
  run_jobs(
      open_package(layout::instrumented_package()), {{scratch.path() / "model.onnx"}},
      {.threads = 1, .environment = recording_environment(layout::collector(), scratch.path() / "stats")},
      scratch.path());
  return by_domain(gates_of(read_stats({scratch.path()})))["passes"];
}

}  // namespace tools::subgraphs
