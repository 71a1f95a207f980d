// Follows each input forward through the operators that only move or shift its values, and looks at the
// operators where it ends up. What the graph cannot tell, such as what is a mask, comes from the name.
#include "inputs/usage.hpp"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <unordered_set>

#include "values/element_type.hpp"

namespace tools {
namespace {

bool is_one_of(std::string_view op, std::initializer_list<std::string_view> ops) {
  return std::ranges::find(ops, op) != ops.end();
}

bool keeps_shape(const Node& node) {
  return is_one_of(node.op, {"Cast", "CastLike", "Identity", "QuantizeLinear", "DequantizeLinear"});
}

bool moves_values(const Node& node, size_t slot) {
  if (node.op == "Concat") return true;
  if (node.op == "Where") return slot > 0;
  return slot == 0 && is_one_of(node.op, {"Reshape", "Flatten", "Squeeze", "Unsqueeze", "Transpose", "Expand",
                                          "Tile", "Slice", "Split", "Gather", "Pad"});
}

class Tracer {
 public:
  explicit Tracer(const Model& model) : model_(model) {
    for (const Node& node : model.nodes) {
      for (size_t slot = 0; slot < node.inputs.size(); ++slot)
        readers_[node.inputs[slot]].push_back({&node, slot});
      for (const std::string& output : node.outputs) writers_[output] = &node;
    }
  }

  [[nodiscard]] Usage trace(const std::string& input) const {
    Usage usage;
    std::vector<Copy> pending = {{input}};
    std::unordered_set<std::string> seen = {input, ""};
    while (!pending.empty()) {
      const Copy copy = std::move(pending.back());
      pending.pop_back();
      const auto readers = readers_.find(copy.name);
      if (readers == readers_.end()) continue;
      for (const Reader& reader : readers->second) {
        note_values(reader, copy, usage);
        if (copy.same_shape) note_shape(reader, usage);
        const std::optional<Copy> next = follow(reader, copy);
        if (!next) continue;
        for (const std::string& output : reader.node->outputs) {
          if (seen.insert(output).second) pending.push_back({output, next->offset, next->same_shape});
        }
      }
    }
    return usage;
  }

 private:
  struct Reader {
    const Node* node;
    size_t slot;
  };
  // A value that holds the input's elements, plus an offset.
  struct Copy {
    std::string name;
    double offset = 0;
    bool same_shape = true;
  };

  // Looks through the conversion of quantized or half-precision weights.
  [[nodiscard]] Shape operand_shape(const Node& node, size_t slot) const {
    constexpr int kLongestChain = 4;
    std::string name = slot < node.inputs.size() ? node.inputs[slot] : "";
    for (int step = 0; step < kLongestChain; ++step) {
      if (const auto shape = model_.shapes.find(name); shape != model_.shapes.end()) return shape->second;
      const auto writer = writers_.find(name);
      if (writer == writers_.end() || !keeps_shape(*writer->second) || writer->second->inputs.empty()) break;
      name = writer->second->inputs[0];
    }
    return {};
  }

  [[nodiscard]] int64_t operand_size(const Node& node, size_t slot, int64_t axis) const {
    const Shape shape = operand_shape(node, slot);
    if (axis < 0) axis += std::ssize(shape);
    return axis >= 0 && axis < std::ssize(shape) ? shape[static_cast<size_t>(axis)] : kUnknownSize;
  }

  // Only those small enough to be a size or an offset.
  [[nodiscard]] std::optional<double> operand_scalar(const Node& node, size_t slot) const {
    if (slot >= node.inputs.size()) return std::nullopt;
    const auto found = model_.scalars.find(node.inputs[slot]);
    if (found == model_.scalars.end() || !(std::abs(found->second) < 1e9)) return std::nullopt;
    return found->second;
  }

  [[nodiscard]] std::optional<Copy> follow(const Reader& reader, Copy copy) const {
    const Node& node = *reader.node;
    if (keeps_shape(node) && reader.slot == 0) return copy;
    if (node.op == "Add" && reader.slot < 2) {
      const std::optional<double> addend = operand_scalar(node, 1 - reader.slot);
      if (!addend) return std::nullopt;
      copy.offset += *addend;
      return copy;
    }
    copy.same_shape = false;
    return moves_values(node, reader.slot) ? std::optional(copy) : std::nullopt;
  }

  // Nothing if the operand is no index.
  [[nodiscard]] std::optional<int64_t> table_size(const Node& node, size_t slot) const {
    if (slot == 1 && is_one_of(node.op, {"Gather", "GatherElements", "Scatter", "ScatterElements"})) {
      return operand_size(node, 0, node.integer("axis", 0));
    }
    if (slot == 1 && node.op == "GatherBlockQuantized")
      return operand_size(node, 0, node.integer("gather_axis", 0));
    if (slot == 1 && is_one_of(node.op, {"GatherND", "ScatterND"})) {
      const Shape shape = operand_shape(node, 0);
      return shape.empty() ? kUnknownSize : std::ranges::min(shape);
    }
    if (slot == 1 && is_one_of(node.op, {"NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss"})) {
      return operand_size(node, 0, 1);
    }
    if (node.op.ends_with("EmbedLayerNormalization") && (slot <= 1 || slot == 8)) {
      // The tables of tokens, segments and positions.
      return operand_size(node, slot == 0 ? 2 : slot == 1 ? 4 : 3, 0);
    }
    if (node.op == "RotaryEmbedding" && slot == (node.domain == "com.microsoft" ? 1 : 3))
      return operand_size(node, 2, 0);
    if (slot == 0 && node.op == "OneHot")
      return static_cast<int64_t>(operand_scalar(node, 1).value_or(kUnknownSize));
    return std::nullopt;
  }

  void note_values(const Reader& reader, const Copy& copy, Usage& usage) const {
    const Node& node = *reader.node;
    if (const std::optional<int64_t> size = table_size(node, reader.slot)) {
      usage.role = Role::kIndex;
      if (*size <= 0) return;
      const int64_t reachable =
          std::max<int64_t>(*size - static_cast<int64_t>(std::max(copy.offset, 0.0)), 1);
      usage.table_size = std::min(usage.table_size.value_or(reachable), reachable);
    } else if (usage.role != Role::kData) {
      return;
    } else if (reader.slot == 4 && is_one_of(node.op, {"DynamicQuantizeLSTM", "LSTM", "GRU", "RNN"})) {
      usage.role = Role::kLength;
    } else if ((reader.slot == 0 && is_one_of(node.op, {"Log", "Sqrt"})) ||
               (reader.slot == 4 && node.op == "BatchNormalization")) {
      usage.role = Role::kPositiveData;
    }
  }

  // An input of Concat must match its neighbour on every axis but the joined one, unless the neighbour is
  // empty.
  void note_joined_shape(const Reader& reader, Usage& usage) const {
    const Shape other = operand_shape(*reader.node, reader.slot == 0 ? 1 : reader.slot - 1);
    if (std::ranges::count(other, 0) != 0) return;
    const int64_t joined = reader.node->integer("axis", 1);
    for (int64_t axis = 0; axis < std::ssize(other); ++axis) {
      const int64_t size = other[static_cast<size_t>(axis)];
      if (size > 0 && axis != joined && axis - std::ssize(other) != joined) usage.required[axis] = size;
    }
  }

  void note_shape(const Reader& reader, Usage& usage) const {
    const Node& node = *reader.node;
    if (node.op == "Concat") note_joined_shape(reader, usage);
    if (reader.slot != 0) return;
    const auto require = [&usage](int64_t axis, int64_t size) {
      if (size > 0) usage.required[axis] = size;
    };
    if (is_one_of(node.op, {"Conv", "ConvInteger", "FusedConv", "QLinearConv"})) {
      usage.convolved = true;
      int64_t channels = 0;
      const int64_t per_group = operand_size(node, node.op == "QLinearConv" ? 3 : 1, 1);
      if (!__builtin_mul_overflow(per_group, node.integer("group", 1), &channels))
        require(node.integer("channels_last", 0) != 0 ? -1 : 1, channels);
    } else if (node.op == "ConvTranspose") {
      require(1, operand_size(node, 1, 0));
    } else if (is_one_of(node.op, {"DynamicQuantizeLSTM", "DynamicQuantizeMatMul", "MatMul", "MatMulInteger",
                                   "MatMulIntegerToFloat", "QAttention"}) ||
               (node.op == "Attention" && node.domain == "com.microsoft")) {
      require(-1, operand_size(node, 1, -2));
    } else if (is_one_of(node.op, {"MatMulBnb4", "MatMulNBits"})) {
      require(-1, node.integer(node.integer("transB", 1) != 0 ? "K" : "N", 0));
    } else if (is_one_of(node.op, {"FusedGemm", "Gemm", "QGemm"})) {
      require(node.integer("transA", 0) != 0 ? 0 : -1,
              operand_size(node, node.op == "QGemm" ? 3 : 1, node.integer("transB", 0)));
    } else if (node.op == "FusedMatMul" && node.integer("transA", 0) == 0 &&
               node.integer("transBatchB", 0) == 0) {
      require(-1, operand_size(node, 1, node.integer("transB", 0) != 0 ? -1 : -2));
    } else if (is_one_of(node.op, {"LSTM", "GRU", "RNN"})) {
      require(-1, operand_size(node, 1, 2));
    }
  }

  const Model& model_;
  std::unordered_map<std::string, std::vector<Reader>> readers_;
  std::unordered_map<std::string, const Node*> writers_;
};

Role role_by_name(const Port& port, Role traced) {
  if (mentions(port.name, {"mask"})) return Role::kMask;
  if (port.type == WHITTLE_UNDEFINED || !element_type(port.type).is_integer()) return traced;
  if (mentions(port.name, {"position"})) return Role::kPosition;
  if (port.name == "sr" || mentions(port.name, {"sample_rate", "sampling_rate"})) return Role::kSampleRate;
  if (traced == Role::kData && mentions(port.name, {"length", "_len"})) return Role::kLength;
  return traced;
}

}  // namespace

std::vector<Usage> find_usage(const Model& model) {
  const Tracer tracer(model);
  std::vector<Table> tables = find_tables(model);
  const bool classical = std::ranges::count(model.nodes, "ai.onnx.ml", &Node::domain) != 0;
  // For padding, onnxruntime's GroupQueryAttention gives whatever its memory held.
  const bool may_pad = std::ranges::count(model.nodes, "GroupQueryAttention", &Node::op) == 0;
  std::vector<Usage> usages;
  for (const Port& port : model.inputs) {
    Usage& usage = usages.emplace_back(tracer.trace(port.name));
    usage.role = role_by_name(port, usage.role);
    usage.classical = classical;
    usage.may_pad = may_pad;
    usage.table = std::move(tables[usages.size() - 1]);
    if (usage.table.width) usage.required.emplace(-1, *usage.table.width);
    // A column that is named after a mask or a length is data like any other.
    if (!usage.table.columns.empty()) usage.role = Role::kData;
  }
  return usages;
}

bool mentions(std::string_view name, std::initializer_list<std::string_view> words) {
  std::string lower(name);
  for (char& character : lower)
    character = static_cast<char>(std::tolower(static_cast<unsigned char>(character)));
  return std::ranges::any_of(words,
                             [&](std::string_view word) { return lower.find(word) != std::string::npos; });
}

}  // namespace tools
