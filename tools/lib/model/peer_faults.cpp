#include "model/peer_faults.hpp"

#include <algorithm>
#include <clocale>
#include <protozero/exception.hpp>

#include "model/proto.hpp"
#include "model/value_proto.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "values/element_type.hpp"

namespace tools {
namespace {

// AttributeProto's types.
constexpr int32_t kString = 3;
constexpr int32_t kFloats = 6;
constexpr int32_t kInts = 7;

constexpr std::string_view kMl = "ai.onnx.ml";

proto::Attribute attribute_of(const proto::Node& node, std::string_view name) {
  const auto found = std::ranges::find(node.attributes, name, &proto::Attribute::name);
  return found == node.attributes.end() ? proto::Attribute{} : *found;
}

void set(proto::Node& node, std::string_view name, int32_t type, proto::PlainValues values) {
  std::erase_if(node.attributes, [&](const proto::Attribute& old) { return old.name == name; });
  node.attributes.push_back({std::move(values), name, type});
}

// A list of floats, which may be given as a tensor.
std::vector<float> reals_of(const proto::Node& node, const std::string& name) {
  std::vector<float> reals = attribute_of(node, name).floats;
  if (const wire::Message message = attribute_of(node, name + "_as_tensor").tensor; message.present()) {
    const Tensor tensor = parse_tensor_proto(message);
    for (size_t i = 0; i < number_count(tensor); ++i)
      reals.push_back(static_cast<float>(number_at(tensor, i)));
  }
  return reals;
}

// The classifier with other base values, and then `mend`, which makes its scores what they were.
std::string with_mended_scores(proto::Node classifier, std::vector<float> base, proto::Node mend) {
  std::erase_if(classifier.attributes, [](const auto& old) { return old.name == "base_values_as_tensor"; });
  set(classifier, "base_values", kFloats, {.floats = std::move(base)});
  const std::string inner = std::string(classifier.outputs[1]) + " (before mending)";
  mend.inputs = {inner};
  mend.outputs = {classifier.outputs[1]};
  classifier.outputs[1] = inner;
  return encode(proto::Graph{.nodes = {classifier, mend}});
}

// onnxruntime 1.26 takes the second class's probability p for a margin, and gives -p and p. Less one half, it
// is a margin.
std::string as_margin(const proto::Node& classifier) {
  proto::Node add_half{.op = "Scaler", .domain = kMl};
  set(add_half, "offset", kFloats, {.floats = {-0.5F}});
  set(add_half, "scale", kFloats, {.floats = {1}});
  return with_mended_scores(classifier, {-0.5F}, add_half);
}

// Of two classes that both have weights, onnxruntime does not pick the better. Of three it does.
std::string with_third_class(proto::Node classifier, std::vector<float> base) {
  for (proto::Attribute& attribute : classifier.attributes) {
    if (!attribute.name.starts_with("classlabels_")) continue;
    if (!attribute.integers.empty()) attribute.integers.push_back(0);
    if (!attribute.texts.empty()) attribute.texts.emplace_back();
  }
  constexpr float kHopeless = -1e30F;
  base.resize(2);
  base.push_back(kHopeless);
  proto::Node first_two{.op = "FeatureVectorizer", .domain = kMl};
  set(first_two, "inputdimensions", kInts, {.integers = {2}});
  return with_mended_scores(std::move(classifier), std::move(base), first_two);
}

void look_at_classifier(const proto::Node& node, const std::string& version, Workarounds& found) {
  const size_t classes = attribute_of(node, "classlabels_int64s").integers.size() +
                         attribute_of(node, "classlabels_strings").texts.size();
  if (classes != 2 || node.outputs.size() != 2) return;
  const std::vector<int64_t> ids = attribute_of(node, "class_ids").integers;
  const std::vector<float> base = reals_of(node, "base_values");
  const auto of_first = std::ranges::count(ids, 0);
  const std::string name(node.outputs[0]);
  if (of_first != 0 && of_first != std::ssize(ids)) {
    found.nodes[name] = with_third_class(node, base);
    found.remarks.emplace(
        "onnxruntime mislabels trees with a score for each of two classes, so it was given a third class "
        "that never wins");
  } else if (version.starts_with("1.26.") && of_first != 0 && base.empty() &&
             attribute_of(node, "post_transform").text.value_or("NONE") == "NONE" &&
             std::ranges::all_of(reals_of(node, "class_weights"), [](float weight) { return weight >= 0; })) {
    found.nodes[name] = as_margin(node);
    found.remarks.emplace(
        "onnxruntime 1.26 gives wrong labels and probabilities for a forest of two classes, so it was given "
        "the forest in another form");
  }
}

bool has_locale(const char* name) {
  const locale_t locale = newlocale(LC_CTYPE_MASK, name, nullptr);
  if (locale != nullptr) freelocale(locale);
  return locale != nullptr;
}

// It takes the cases of letters from a locale, by default one that small systems lack.
void look_at_normalizer(proto::Node node, Workarounds& found) {
  constexpr const char* kDefault = "en_US.UTF-8";
  if (attribute_of(node, "locale").text.value_or(kDefault) != kDefault || has_locale(kDefault)) return;
  set(node, "locale", kString, {.text = "C.UTF-8"});
  found.nodes[std::string(node.outputs[0])] = encode(proto::Graph{.nodes = {node}});
  found.remarks.emplace("this system lacks the locale en_US.UTF-8, so onnxruntime was given C.UTF-8");
}

}  // namespace

Workarounds find_workarounds(const fs::path& file, const std::string& peer_version) {
  Workarounds found;
  try {
    const MappedFile mapped(file);
    for (const proto::Node& node : proto::read_graph(proto::read_model(mapped.bytes()).graph).nodes) {
      if (node.outputs.empty()) continue;
      found.needs_one_thread |= node.domain == kMl && node.op.starts_with("TreeEnsemble");
      if (node.domain == kMl && node.op == "TreeEnsembleClassifier")
        look_at_classifier(node, peer_version, found);
      if (node.domain.empty() && node.op == "StringNormalizer") look_at_normalizer(node, found);
    }
  } catch (const protozero::exception&) {
    return {};
  } catch (const Error&) {
    return {};
  }
  return found;
}

}  // namespace tools
