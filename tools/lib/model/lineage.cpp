#include "model/lineage.hpp"

#include <algorithm>
#include <queue>
#include <unordered_set>

#include "values/element_type.hpp"

namespace tools {
namespace {

using Nodes = std::vector<const Node*>;

bool is_one_of(const Node& node, std::initializer_list<std::string_view> ops) {
  return std::ranges::find(ops, node.op) != ops.end();
}

bool is_float(whittle_type type) {
  return type != WHITTLE_UNDEFINED && element_type(type).family == Family::kFloat;
}

// The distance from 1 to the next number, for the floats that are too coarse to ignore.
double precision_of(whittle_type type) {
  if (!is_float(type) || element_type(type).bits > 16) return 0;
  return type == WHITTLE_FLOAT16 ? 0x1p-10 : type == WHITTLE_BFLOAT16 ? 0x1p-7 : 0x1p-3;
}

whittle_type cast_type(const Node& node) {
  const int64_t number = node.op == "Cast" ? node.integer("to", 0) : 0;
  return number > 0 && number <= WHITTLE_INT2 ? static_cast<whittle_type>(number) : WHITTLE_UNDEFINED;
}

// The nodes in the bodies of each node of the main graph, and in the functions that any of them call.
class Insides {
 public:
  Insides(const Model& model, size_t main_nodes) : model_(model), bodies_(main_nodes) {
    for (size_t i = main_nodes; i < model.nodes.size(); ++i)
      bodies_[model.nodes[i].owner].push_back(&model.nodes[i]);
  }

  [[nodiscard]] const Nodes& of_bodies(size_t node) const { return bodies_[node]; }

  // Starts with the node itself.
  [[nodiscard]] Nodes all(size_t node) const {
    Nodes nodes = {&model_.nodes[node]};
    nodes.insert(nodes.end(), bodies_[node].begin(), bodies_[node].end());
    std::unordered_set<const std::vector<Node>*> called;
    for (size_t next = 0; next < nodes.size(); ++next) {
      const auto function = model_.functions.find({nodes[next]->domain, nodes[next]->op});
      if (function == model_.functions.end() || !called.insert(&function->second).second) continue;
      for (const Node& inner : function->second) nodes.push_back(&inner);
    }
    return nodes;
  }

 private:
  const Model& model_;
  std::vector<Nodes> bodies_;
};

// As close to the file's order as the nodes' needs allow. Those on a cycle are left out.
std::vector<size_t> computing_order(const Model& model, const std::vector<std::vector<std::string>>& needs) {
  std::unordered_map<std::string_view, size_t> makers;
  for (size_t node = 0; node < needs.size(); ++node) {
    for (const std::string& output : model.nodes[node].outputs) makers[output] = node;
  }
  std::vector<std::vector<size_t>> users(needs.size());
  std::vector<size_t> waits(needs.size());
  std::priority_queue<size_t, std::vector<size_t>, std::greater<>> ready;
  for (size_t node = 0; node < needs.size(); ++node) {
    for (const std::string& value : needs[node]) {
      if (!makers.contains(value)) continue;
      users[makers[value]].push_back(node);
      ++waits[node];
    }
    if (waits[node] == 0) ready.push(node);
  }
  std::vector<size_t> order;
  while (!ready.empty()) {
    order.push_back(ready.top());
    ready.pop();
    for (const size_t user : users[order.back()]) {
      if (--waits[user] == 0) ready.push(user);
    }
  }
  return order;
}

void inherit(const Origin& operand, Origin& origin) {
  origin.constant &= operand.constant;
  origin.exact &= operand.exact;
  origin.random |= operand.random;
  origin.single |= operand.single;
  origin.decided |= operand.decided;
  origin.precision = std::max(origin.precision, operand.precision);
  origin.roundings = std::max(origin.roundings, operand.roundings);
  origin.quantizations = std::max(origin.quantizations, operand.quantizations + (operand.step > 0 ? 1 : 0));
  if (origin.type == WHITTLE_UNDEFINED || (!is_float(origin.type) && is_float(operand.type)))
    origin.type = operand.type;
}

}  // namespace

bool decides(const Node& node) {
  const whittle_type cast = cast_type(node);
  return (cast != WHITTLE_UNDEFINED && !is_float(cast)) ||
         is_one_of(node, {"ArgMax", "ArgMin", "Binarizer", "Ceil", "Equal", "Floor", "Greater",
                          "GreaterOrEqual", "Hardmax", "Less", "LessOrEqual", "NonMaxSuppression", "NonZero",
                          "Round", "Sign", "ThresholdedRelu", "TopK", "Unique"}) ||
         (node.op == "MaxPool" && node.outputs.size() > 1);
}

bool quantizes(const Node& node) {
  // QGemm gives floats unless it has a scale for its result.
  return node.op.ends_with("QuantizeLinear") || node.op.starts_with("QLinear") ||
         (node.op == "QGemm" && node.inputs.size() > 7 && !node.inputs[7].empty());
}

bool quantizes_dynamically(const Node& node) {
  return node.op.starts_with("DynamicQuantize") ||
         (node.op == "MatMulNBits" && node.integer("accuracy_level", 0) == 4);
}

bool only_moves(const Node& node) {
  return is_one_of(
      node, {"DepthToSpace", "Expand", "Flatten", "Gather", "Identity", "MaxPool", "NhwcMaxPool", "Reshape",
             "Slice", "SpaceToDepth", "Split", "Squeeze", "Tile", "Transpose", "Unsqueeze"});
}

Lineage::Lineage(const Model& model, const Values& inputs, std::set<std::string> cut)
    : cut_(std::move(cut)), scalars_(model.scalars) {
  for (const auto& [name, type] : model.types)
    origins_[name] = {.type = type, .single = is_float(type) && type != WHITTLE_FLOAT64};
  for (const Port& port : model.inputs) origins_[port.name].constant = false;
  for (const Value& input : inputs) {
    origins_[input.name].constant = false;
    if (input.kind == ValueKind::kTensor && number_count(input.tensors[0]) == 1)
      scalars_[input.name] = static_cast<double>(number_at(input.tensors[0], 0));
  }
  size_t main_nodes = 0;
  while (main_nodes < model.nodes.size() && model.nodes[main_nodes].owner == main_nodes) ++main_nodes;
  const Insides insides(model, main_nodes);
  for (size_t node = 0; node < main_nodes; ++node) {
    std::vector<std::string>& values = needs_.emplace_back();
    std::unordered_set<std::string_view> inside = {""};
    for (const Node* inner : insides.of_bodies(node))
      inside.insert(inner->outputs.begin(), inner->outputs.end());
    const auto is_outside = [&](const std::string& value) { return !inside.contains(value); };
    std::ranges::copy_if(model.nodes[node].inputs, std::back_inserter(values), is_outside);
    for (const Node* inner : insides.of_bodies(node))
      std::ranges::copy_if(inner->inputs, std::back_inserter(values), is_outside);
  }
  for (const size_t node : computing_order(model, needs_)) {
    if (model.nodes[node].op != "Constant") trace(model.nodes[node], insides.all(node));
  }
}

const Origin& Lineage::of(const std::string& value) const {
  static const Origin kGiven;
  const auto found = origins_.find(value);
  return found == origins_.end() ? kGiven : found->second;
}

Origin Lineage::as_operand(const std::string& value) const {
  Origin origin = of(value);
  if (!cut_.contains(value)) return origin;
  origin.step = origin.quantizations = 0;
  if (precision_of(origin.type) == 0) origin.precision = origin.roundings = 0;
  return origin;
}

bool Lineage::draws(const Node& node) const {
  if (node.op.starts_with("Random") || is_one_of(node, {"Bernoulli", "Multinomial"})) return true;
  const auto is_zero = [&](const std::string& value) {
    const auto found = scalars_.find(value);
    return found != scalars_.end() && found->second == 0;
  };
  // The operands after the first are the ratio, and whether it trains.
  return node.op == "Dropout" && node.inputs.size() > 2 && !node.inputs[2].empty() &&
         !is_zero(node.inputs[1]) && !is_zero(node.inputs[2]);
}

void Lineage::trace(const Node& node, const Nodes& inner) {
  Origin origin{.node = &node};
  for (const std::string& value : needs(node)) inherit(as_operand(value), origin);
  const Origin first = as_operand(node.inputs.empty() ? "" : node.inputs[0]);
  const bool reads_shape = is_one_of(node, {"Shape", "Size"});
  if (reads_shape) {
    origin = {.node = &node, .constant = origin.constant, .random = origin.random, .decided = origin.decided};
    origin.type = WHITTLE_INT64;
  }
  origin.decided |= decides(node) && is_float(origin.type) && !origin.exact;
  if (cast_type(node) != WHITTLE_UNDEFINED) origin.type = cast_type(node);
  // These give f32 whatever they take, strings included.
  if (is_one_of(node, {"FeatureVectorizer", "LinearClassifier", "LinearRegressor", "Normalizer",
                       "OneHotEncoder", "SVMClassifier", "SVMRegressor", "Scaler", "TfIdfVectorizer",
                       "TreeEnsembleClassifier", "TreeEnsembleRegressor"})) {
    origin.type = WHITTLE_FLOAT32;
  }
  if (is_one_of(node, {"CastLike", "DequantizeLinear"}) && node.inputs.size() > 1)
    origin.type = of(node.inputs[1]).type;
  origin.exact &= reads_shape || only_moves(node) || is_one_of(node, {"Cast", "Concat"});

  // Every runtime quantizes constants identically, and likewise an exact input with a given scale.
  const bool quantizes_alike = origin.constant || (node.op == "QuantizeLinear" && first.exact);
  const auto round_to = [&](whittle_type type) {
    origin.single |= is_float(type) && type != WHITTLE_FLOAT64;
    if (precision_of(type) == 0 || (origin.exact && origin.constant)) return;
    origin.precision = std::max(origin.precision, precision_of(type));
    ++origin.roundings;
  };
  for (const Node* part : inner) {
    if (draws(*part)) origin.random = true;
    // These give floats, so `step` cannot stand for the quantization that is inside them.
    origin.quantizations += quantizes_dynamically(*part) && !quantizes(*part) && !quantizes_alike ? 1 : 0;
    if (part == &node) continue;
    origin.quantizations += quantizes(*part) && !quantizes_alike ? 1 : 0;
    round_to(cast_type(*part) != WHITTLE_UNDEFINED ? cast_type(*part) : origin.type);
  }
  // A runtime may skip a cast to a narrow float if it continues in f32, so even casting an input counts as a
  // rounding.
  if (!only_moves(node) && !quantizes(node)) round_to(origin.type);
  if (node.op == "QuantizeLinear" && node.inputs.size() > 2 && !quantizes_alike)
    round_to(of(node.inputs[2]).type);  // which may be a float of 8 bits
  origin.constant &= !origin.random;
  origin.drawn = draws(node);

  // Exporters share equal constants through Identity, a Dropout's flag among them.
  if (const auto given = scalars_.find(node.inputs.empty() ? "" : node.inputs[0]);
      node.op == "Identity" && given != scalars_.end() && !node.outputs.empty())
    scalars_[node.outputs[0]] = double{given->second};

  const auto scale = node.inputs.size() > 1 ? scalars_.find(node.inputs[1]) : scalars_.end();
  if (quantizes(node) && !quantizes_alike) {
    origin.step = 1;
  } else if (only_moves(node) || (node.op == "DequantizeLinear" && scale != scalars_.end())) {
    origin.step = first.step * (only_moves(node) ? 1 : std::abs(scale->second));
    if (origin.step > 0) origin.quantizations = first.quantizations;
  }
  for (const std::string& output : node.outputs) {
    if (output.empty()) continue;
    origins_[output] = origin;
    order_.push_back(output);
    if (node.op == "DynamicQuantizeLinear" && node.outputs.size() > 1 && output == node.outputs[1])
      origins_[output].step = 0;  // the scale
  }
}

std::vector<std::string> Lineage::upstream(std::vector<std::string> values) const {
  std::unordered_set<std::string> reached;
  while (!values.empty()) {
    const std::string value = std::move(values.back());
    values.pop_back();
    const Node* node = of(value).node;
    if (node != nullptr && reached.insert(value).second)
      values.insert(values.end(), needs(*node).begin(), needs(*node).end());
  }
  std::ranges::copy_if(order_, std::back_inserter(values),
                       [&](const std::string& value) { return reached.contains(value); });
  return values;
}

}  // namespace tools
