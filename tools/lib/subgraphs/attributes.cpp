#include "subgraphs/attributes.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "model/type_proto.hpp"
#include "subgraphs/roles.hpp"
#include "subgraphs/seeded.hpp"
#include "values/element_type.hpp"

namespace tools::subgraphs {
namespace {

// The attributes with text, a list or a tensor that a case may copy.
bool is_structural(const std::string& name) {
  static const std::set<std::string> kNames = {
      // Words from a fixed choice, and Einsum's equation
      "activation", "activations", "approximate", "auto_pad", "case_change_action",
      "coordinate_transformation_mode", "direction", "equation", "keep_aspect_ratio_policy", "locale", "mode",
      "nearest_mode", "padding_mode", "pixel_format", "post_transform", "reduction", "round_mode", "to",
      "update_rule", "aggregate_function", "cast_to", "kernel_type", "map_form", "metric", "norm",
      // The settings of a support vector machine's kernel, and the sizes of parts
      "kernel_params", "inputdimensions", "vectors_per_class",
      // Geometry
      "activation_alpha", "activation_beta", "activation_params", "axes", "dilations", "directions", "ends",
      "kernel_shape", "output_padding", "output_shape", "paddings", "pads", "perm", "pooled_shape",
      "qkv_hidden_sizes", "scales", "scan_input_axes", "scan_input_directions", "scan_output_axes",
      "scan_output_directions", "shape", "split", "starts", "strides",
      // The layout of a pool of n-grams, and the shape of trees
      "ngram_counts", "ngram_indexes", "nodes_falseleafs", "nodes_falsenodeids", "nodes_modes",
      "nodes_trueleafs", "nodes_truenodeids", "tree_roots", "nodes_nodeids", "nodes_treeids", "class_ids",
      "class_nodeids", "class_treeids", "target_ids", "target_nodeids", "target_treeids"};
  return kNames.contains(name);
}

bool holds_keys(const Attribute& attribute) {
  return attribute.name.starts_with("keys_") || attribute.name.starts_with("pool_") ||
         attribute.name.starts_with("cats_") || attribute.name.ends_with("_vocabulary") ||
         attribute.name == "stopwords";
}

// The attribute's values as a tensor, whichever of its fields holds them.
Tensor values_of(const Attribute& attribute) {
  if (attribute.tensor) return attribute.tensor->read();
  const auto numbers = [](whittle_type type, const auto& list) {
    Tensor tensor{type, {std::ssize(list)}};
    for (const auto number : list) tensor.bytes.append(reinterpret_cast<const char*>(&number), sizeof number);
    return tensor;
  };
  if (!attribute.floats.empty()) return numbers(WHITTLE_FLOAT32, attribute.floats);
  if (!attribute.integers.empty()) return numbers(WHITTLE_INT64, attribute.integers);
  if (attribute.integer) return numbers(WHITTLE_INT64, std::vector{*attribute.integer});
  if (attribute.number) return numbers(WHITTLE_FLOAT32, std::vector{*attribute.number});
  if (attribute.text && attribute.texts.empty()) return {WHITTLE_STRING, {1}, "", {*attribute.text}};
  return {WHITTLE_STRING, {std::ssize(attribute.texts)}, "", attribute.texts};
}

void set_values(Attribute& attribute, const Tensor& values) {
  const auto number = [&](size_t i) { return number_at(values, i); };
  if (attribute.tensor) attribute.tensor.emplace(values);
  for (size_t i = 0; i < attribute.floats.size(); ++i) attribute.floats[i] = static_cast<float>(number(i));
  for (size_t i = 0; i < attribute.integers.size(); ++i)
    attribute.integers[i] = static_cast<int64_t>(number(i));
  if (attribute.integer && values.type == WHITTLE_INT64) attribute.integer = static_cast<int64_t>(number(0));
  // A file may fill several fields, although only one counts. None of them may keep its real value.
  if (attribute.number) attribute.number = values.type == WHITTLE_FLOAT32 ? static_cast<float>(number(0)) : 0;
  if (attribute.text) attribute.text = values.strings.empty() ? "" : values.strings[0];
  if (!attribute.texts.empty()) attribute.texts = values.strings;
  attribute.value_type.reset();
}

// In a tree's sets of members, a NaN ends each set.
void restore_separators(const Tensor& real, Tensor& made) {
  const size_t size = element_type(real.type).size();
  for (size_t i = 0; i < number_count(real); ++i) {
    if (std::isnan(number_at(real, i))) made.bytes.replace(i * size, size, real.bytes, i * size, size);
  }
}

}  // namespace

bool is_learned(const Operation& node, const Attribute& attribute) {
  if (attribute.body || is_structural(attribute.name)) return false;
  const Tensor values = values_of(attribute);
  if (attribute.name == "delimiter") return values.strings.size() != 1 || values.strings[0].size() > 1;
  const bool is_list = !attribute.floats.empty() || !attribute.integers.empty() || holds_keys(attribute);
  if (is_list) return element_count(values.shape) != 0;
  if (attribute.tensor) return (node.domain == "ai.onnx.ml") || !carries_structure(values, {});
  // A single number is a setting, such as an axis or an epsilon, except for these.
  const bool is_data = attribute.name.starts_with("default_") || attribute.name == "threshold" ||
                       attribute.name.starts_with("replaced_value_");
  return (values.type == WHITTLE_STRING || is_data) && !carries_structure(values, {});
}

size_t key_count(const Operation& node) {
  const auto keys = std::ranges::find_if(node.attributes, holds_keys);
  if (keys == node.attributes.end()) return 0;
  const size_t count = element_count(values_of(*keys).shape);
  // A case's inputs go one past the keys, which this encoder may refuse.
  return count > 1 && node.op == "OneHotEncoder" && node.integer("zeros", 1) == 0 ? count - 1 : count;
}

void replace_values(Attribute& attribute, const std::string& seed) {
  const Tensor real = values_of(attribute);
  const bool are_members = attribute.name == "membership_values";
  Tensor made = holds_keys(attribute) || are_members || attribute.name.starts_with("classlabels_")
                    ? counting_tensor(real.type, real.shape, SIZE_MAX)
                    : seeded_tensor(real.type, real.shape, range_of(real, SIZE_MAX), seed);
  if (are_members) restore_separators(real, made);
  set_values(attribute, made);
}

void drop_names_in_types(Attribute& attribute) {
  if (attribute.value_type) attribute.value_type = without_names(*attribute.value_type);
  if (!attribute.body) return;
  for (std::vector<Graph::Port>* ports : {&attribute.body->inputs, &attribute.body->outputs}) {
    for (Graph::Port& port : *ports) port.type = without_names(port.type);
  }
}

}  // namespace tools::subgraphs
