#include "stats/migration.hpp"

#include <algorithm>
#include <vector>

namespace tools::stats {
namespace {

// An operator that a pass may have replaced. Those passes handled only f32.
struct Operator {
  const char* domain;
  const char* name;
  bool has_gate_for_type = true;
};

constexpr Operator kAdd{"ops_arithmetic", "Add"};
constexpr Operator kMul{"ops_arithmetic", "Mul"};
constexpr Operator kDiv{"ops_arithmetic", "Div"};
constexpr Operator kPow{"ops_binary_math", "Pow"};
constexpr Operator kConv{"ops_conv", "Conv"};
constexpr Operator kMatMul{"ops_matmul", "MatMul"};
constexpr Operator kMean{"ops_reductions", "ReduceMean"};
constexpr Operator kBatchNorm{"ops_channel_norm", "BatchNormalization"};
constexpr Operator kTranspose{"ops_layout", "Transpose", false};

struct Pass {
  const char* name;
  std::vector<Operator> replaced;
};

// The passes of the first release, so this table must not follow the current ones. That release's other two
// passes recorded what they replaced.
std::vector<Pass> first_passes() {
  return {
      {"fuse_quantized_product",
       {kConv, kMatMul, kAdd, {"ops_activations", "Relu"}, {"ops_activations", "Clip"}}},
      {"share_transposed", {kTranspose, {"ops_slicing", "Gather", false}}},
      {"fuse_scaled_matmul", {{"ops_integer_matmul", "MatMulInteger", false}, kMul, kAdd}},
      {"fuse_layer_norm",
       {kMean, {"ops_arithmetic", "Sub"}, kPow, kMul, kAdd, {"ops_unary_math", "Sqrt"}, kDiv}},
      {"fuse_gelu", {kMul, kAdd, kDiv, kPow, {"ops_activations", "Erf"}, {"ops_activations", "Tanh"}}},
      {"fuse_swish", {kMul, {"ops_activations", "Sigmoid"}}},
      {"fuse_attention",
       {kMatMul,
        kTranspose,
        kMul,
        kDiv,
        kAdd,
        {"ops_softmax", "Softmax"},
        {"ops_comparisons", "IsNaN"},
        {"ops_broadcasting", "Where", false}}},
      {"fold_into_conv", {kBatchNorm, kMul, kAdd}},
      {"channels_last", {kBatchNorm, kMean}},
      {"fuse_bias", {kAdd}},
      {"fuse_residual", {kAdd, {"ops_arithmetic", "Sum"}}},
      {"fuse_activation", {{"ops_activations", "Relu"}, {"ops_activations", "Clip"}}},
      {"fuse_expansion", {kConv}},
  };
}

// A model that passed the first gate in the first release may now pass the second. Without a faster kernel it
// would still run, but not give the bits of the full build.
std::vector<std::pair<Gate, Gate>> newer_gates() {
  const Gate conv{"ops_conv", "Conv<f32>"};
  const Gate clip{"ops_activations", "Clip<f32>"};
  const Gate layouts{"passes", "channels_last"};
  std::vector<std::pair<Gate, Gate>> gates = {
      {{"ops_ml_trees", "TreeEnsemble"}, {"features", "weight_lists"}},
      {conv, {"ops_conv", "Conv.winograd"}},
      {conv, {"ops_conv", "Conv.small_groups"}},
      {conv, {"ops_conv", "Conv.thin"}},
      {conv, {"ops_conv", "Conv.dilated"}},
      {conv, {"ops_conv", "Conv.repeating"}},
      {{"ops_conv_transpose", "ConvTranspose<f32>"}, {"ops_conv_transpose", "ConvTranspose.depthwise"}},
      {conv, {"ops_conv", "Conv.winograd_1d"}},
      {{"ops_conv_transpose", "ConvTranspose<f32>"}, {"ops_conv_transpose", "ConvTranspose.phases"}},
      {{"ops_conv_transpose", "ConvTranspose<f32>"}, {"passes", "fold_into_conv"}},
      {{"ops_conv_transpose", "ConvTranspose<f32>"}, {"passes", "fold_into_conv.transposed"}},
      {{"ops_layout", "Transpose"}, {"ops_layout", "Transpose.tiles"}},
      {{"ops_softmax", "Softmax<f32>"}, {"ops_softmax", "Softmax.columns"}},
      {clip, {"passes", "fuse_hard_swish"}},
      {clip, {"ops_activations", "HardSwish"}},
      {clip, {"ops_activations", "HardSwish<f32>"}},
      {layouts, {"ops_regrouping", "Regroup"}},
      {{"ops_channel_norm", "InstanceNormalization<f32>"}, {"ops_channel_norm", "ReshapedNorm"}},
  };
  for (const std::string rule : {"batch_norm", "concat", "constants", "group_norm", "mean", "operands",
                                 "quantized", "regroup", "shape", "split", "squeeze", "transpose"})
    gates.emplace_back(layouts, Gate{"passes", "channels_last." + rule});
  for (const std::string pool :
       {"AveragePool", "GlobalAveragePool", "GlobalLpPool", "GlobalMaxPool", "LpPool", "MaxPool"})
    gates.emplace_back(Gate{"ops_pool", pool + "<f32>"}, Gate{"ops_pool", pool + ".planes"});
  return gates;
}

void add_for_every_model(Stats& stats, const Gate& gate) {
  stats.gates.try_emplace(gate);
  for (auto& [hash, model] : stats.models) model.needs.insert(gate);
}

}  // namespace

void add_later_gates(Stats& stats) {
  for (const char* name :
       {"bool_inputs", "functions", "listed_data", "mixed_powers", "narrow_types", "scaled_gemm", "sequences",
        "strings", "subgraphs", "tanh_gelu", "variable_weights"})
    add_for_every_model(stats, {"features", name});
  if (!stats.gates.contains({"ops_fused_attention", "FusedAttention"})) return;
  for (const std::string form : {"guard", "scales", "steps"})
    add_for_every_model(stats, {"ops_fused_attention", "FusedAttention." + form});
}

void add_newer_features(Stats& stats) {
  const auto is_operator = [](const auto& entry) { return entry.first.domain.starts_with("ops_"); };
  const bool is_runtime = stats.sources.empty()
                              ? std::ranges::any_of(stats.gates, is_operator)
                              : std::ranges::count(stats.sources, "Whittle", &Source::project) != 0;
  if (!stats.unoptimized.empty() || stats.gates.contains({"features", "tensors"}) || stats.gates.empty() ||
      !is_runtime)
    return;
  std::vector<Gate> newer = {{"features", "tensors"}, {"features", "half_floats"}};
  for (const auto& [old, gate] : newer_gates()) {
    if (stats.gates.contains(old)) newer.push_back(gate);
  }
  for (const Gate& gate : newer) add_for_every_model(stats, gate);
}

void infer_unoptimized(Stats& stats) {
  if (!stats.unoptimized.empty()) return;
  for (const Pass& pass : first_passes()) {
    if (!stats.gates.contains({"passes", pass.name})) continue;
    for (const Operator& op : pass.replaced) {
      stats.unoptimized.insert({op.domain, op.name});
      if (op.has_gate_for_type) stats.unoptimized.insert({op.domain, std::string(op.name) + "<f32>"});
    }
  }
}

void forget_folders(Stats& stats) {
  for (auto& [hash, model] : stats.models) {
    std::set<std::string> names;
    for (const std::string& path : model.paths) names.insert(model_file_name(path, hash));
    model.paths = names;
  }
}

}  // namespace tools::stats
