#include "subgraphs/attributes.hpp"

#include <algorithm>
#include <cmath>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>
#include <set>

#include "subgraphs/roles.hpp"
#include "subgraphs/seeded.hpp"
#include "values/element_type.hpp"

namespace tools::subgraphs {
namespace {

// Fields of an AttributeProto that are in Attribute::others.
constexpr uint32_t kFloat = 2;
constexpr uint32_t kString = 4;
constexpr uint32_t kStrings = 9;
constexpr uint32_t kTypeProto = 14;

// The attributes with text, a list or a tensor that a case may copy.
bool is_structural(const std::string& name) {
  static const std::set<std::string> kNames = {
      // Words from a fixed choice, and Einsum's equation
      "activation", "activations", "approximate", "auto_pad", "case_change_action",
      "coordinate_transformation_mode", "direction", "equation", "keep_aspect_ratio_policy", "locale", "mode",
      "nearest_mode", "padding_mode", "pixel_format", "post_transform", "reduction", "round_mode", "to",
      "update_rule",
      // Geometry
      "activation_alpha", "activation_beta", "activation_params", "axes", "dilations", "directions", "ends",
      "kernel_shape", "output_padding", "output_shape", "paddings", "pads", "perm", "pooled_shape",
      "qkv_hidden_sizes", "scales", "scan_input_axes", "scan_input_directions", "scan_output_axes",
      "scan_output_directions", "shape", "split", "starts", "strides",
      // The layout of a pool of n-grams, and the shape of trees
      "ngram_counts", "ngram_indexes", "nodes_falseleafs", "nodes_falsenodeids", "nodes_modes",
      "nodes_trueleafs", "nodes_truenodeids", "tree_roots"};
  return kNames.contains(name);
}

bool holds_keys(const Attribute& attribute) {
  return attribute.name.starts_with("keys_") || attribute.name.starts_with("pool_") ||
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
  Tensor text{WHITTLE_STRING, {0}};
  for (protozero::pbf_reader field(attribute.others); field.next();) {
    if (field.tag() == kFloat) return numbers(WHITTLE_FLOAT32, std::vector{field.get_float()});
    if (field.tag() == kTypeProto) break;
    text.strings.push_back(field.get_string());
    ++text.shape[0];
  }
  return text;
}

void set_values(Attribute& attribute, const Tensor& values) {
  const auto number = [&](size_t i) { return number_at(values, i); };
  if (attribute.tensor) attribute.tensor.emplace(values);
  for (size_t i = 0; i < attribute.floats.size(); ++i) attribute.floats[i] = static_cast<float>(number(i));
  for (size_t i = 0; i < attribute.integers.size(); ++i)
    attribute.integers[i] = static_cast<int64_t>(number(i));
  if (attribute.integer && values.type == WHITTLE_INT64) attribute.integer = static_cast<int64_t>(number(0));
  std::string others;
  protozero::pbf_writer writer(others);
  size_t index = 0;
  for (protozero::pbf_reader field(attribute.others); field.next(); field.skip()) {
    if (field.tag() == kFloat && values.type == WHITTLE_FLOAT32)
      writer.add_float(kFloat, static_cast<float>(number(0)));
    if ((field.tag() == kString || field.tag() == kStrings) && index < values.strings.size())
      writer.add_string(field.tag(), values.strings[index++]);
  }
  attribute.others = others;
}

// In a tree's sets of members, a NaN ends each set.
void restore_separators(const Tensor& real, Tensor& made) {
  const size_t size = element_type(real.type).size();
  for (size_t i = 0; i < number_count(real); ++i) {
    if (std::isnan(number_at(real, i))) made.bytes.replace(i * size, size, real.bytes, i * size, size);
  }
}

enum class Part : uint8_t { kType, kTensor, kContainer, kMap, kShape, kDimension };

// Copies the numbers of a part of a TypeProto, and the parts inside it.
std::string numbers_in(std::string_view proto, Part part, int depth = 0) {
  constexpr int kDeepest = 16;
  static const std::map<std::pair<Part, uint32_t>, Part> kInside = {
      {{Part::kType, 1}, Part::kTensor},    {{Part::kType, 4}, Part::kContainer},
      {{Part::kType, 5}, Part::kMap},       {{Part::kType, 8}, Part::kTensor},
      {{Part::kType, 9}, Part::kContainer}, {{Part::kContainer, 1}, Part::kType},
      {{Part::kMap, 2}, Part::kType},       {{Part::kTensor, 2}, Part::kShape},
      {{Part::kShape, 1}, Part::kDimension}};
  std::string copy;
  protozero::pbf_writer writer(copy);
  for (protozero::pbf_reader field(proto.data(), proto.size()); depth < kDeepest && field.next();) {
    const uint32_t tag = field.tag();
    const auto inside = kInside.find({part, tag});
    if (tag == 1 && field.wire_type() == protozero::pbf_wire_type::varint) {
      writer.add_int64(tag, field.get_int64());
    } else if (inside != kInside.end() && field.wire_type() == protozero::pbf_wire_type::length_delimited) {
      writer.add_message(tag, numbers_in(field.get_string(), inside->second, depth + 1));
    } else {
      field.skip();
    }
  }
  return copy;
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
  const bool is_data = attribute.name.starts_with("default_") || attribute.name == "threshold";
  return (values.type == WHITTLE_STRING || is_data) && !carries_structure(values, {});
}

size_t key_count(const Operation& node) {
  const auto keys = std::ranges::find_if(node.attributes, holds_keys);
  return keys == node.attributes.end() ? 0 : element_count(values_of(*keys).shape);
}

void replace_values(Attribute& attribute, const std::string& seed) {
  const Tensor real = values_of(attribute);
  const bool are_members = attribute.name == "membership_values";
  Tensor made = holds_keys(attribute) || are_members
                    ? counting_tensor(real.type, real.shape, SIZE_MAX)
                    : seeded_tensor(real.type, real.shape, range_of(real, SIZE_MAX), seed);
  if (are_members) restore_separators(real, made);
  set_values(attribute, made);
}

void drop_names_in_types(Attribute& attribute) {
  if (protozero::pbf_reader field(attribute.others); field.next(kTypeProto)) {
    const std::string type = numbers_in(field.get_string(), Part::kType);
    attribute.others.clear();
    protozero::pbf_writer(attribute.others).add_message(kTypeProto, type);
  }
  if (!attribute.body) return;
  for (std::vector<Graph::Port>* ports : {&attribute.body->inputs, &attribute.body->outputs}) {
    for (Graph::Port& port : *ports) port.type = numbers_in(port.type, Part::kType);
  }
}

}  // namespace tools::subgraphs
