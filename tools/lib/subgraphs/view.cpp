#include "subgraphs/view.hpp"

#include <fmt/format.h>
#include <algorithm>

#include "subgraphs/attributes.hpp"
#include "subgraphs/versions.hpp"
#include "support/sha256.hpp"
#include "support/text.hpp"

namespace tools::subgraphs {
namespace {

constexpr size_t kHashDigits = 12;

std::string short_hash(const std::string& text) { return sha256(text).substr(0, kHashDigits); }

std::string describe_attributes(const Operation& node) {
  std::string text;
  for (const Attribute& attribute : node.attributes) {
    text += is_learned(node, attribute) ? attribute.name : attribute_proto(attribute);
    if (!attribute.body) continue;
    for (const Operation& inner : attribute.body->nodes)
      text += fmt::format("{}({})", inner.op, describe_attributes(inner));
  }
  return text;
}

}  // namespace

Shape Subject::general_shape(Id value) const {
  Shape shape = facts.at(value).shape();
  const Shape other = larger.contains(value) ? larger.at(value).shape() : shape;
  for (size_t axis = 0; axis < std::min(shape.size(), other.size()); ++axis) {
    if (shape[axis] != other[axis]) shape[axis] = -1;
  }
  return shape;
}

View::View(const Subject& subject, const Graph& graph, bool folded) : subject_(subject), folded_(folded) {
  const auto was_seen = [&](Id value) { return value == kAbsent || subject.facts.contains(value); };
  const auto is_gone = [&](Id value) { return value == kAbsent || is_constant(value); };
  for (const Operation& node : graph.nodes) {
    if (!std::ranges::all_of(node.outputs, was_seen) || std::ranges::all_of(node.outputs, is_gone) ||
        node.is_random())
      continue;
    for (const Id value : node.needs()) consumers_[value].push_back(nodes_.size());
    for (const Id value : node.outputs) producers_[value] = nodes_.size();
    nodes_.push_back(&node);
    labels_.push_back(short_hash(describe(node)));
  }
  producers_.erase(kAbsent);
  for (const Graph::Port& port : graph.outputs) consumers_[port.id].push_back(nodes_.size());
}

bool View::is_constant(Id value) const {
  return subject_.model.constants.contains(value) || (folded_ && subject_.facts.at(value).from_constants);
}

std::optional<size_t> View::producer(Id value) const {
  const auto found = producers_.find(value);
  return found == producers_.end() ? std::nullopt : std::optional(found->second);
}

const Nodes& View::consumers(Id value) const {
  static const Nodes kNone;
  const auto found = consumers_.find(value);
  return found == consumers_.end() ? kNone : found->second;
}

std::string View::describe(const Operation& node) const {
  const auto opset = subject_.model.opsets.find(node.domain);
  const int64_t version = operator_version(node.op, opset == subject_.model.opsets.end() ? 0 : opset->second);
  std::string text = fmt::format("{} {} {} {}", node.domain, node.op, version, describe_attributes(node));
  for (const std::vector<Id>* values : {&node.inputs, &node.captures, &node.outputs}) {
    text += '|';
    for (const Id id : *values) {
      text += ',';
      if (id == kAbsent) continue;
      const Fact& fact = subject_.facts.at(id);
      text += fmt::format("{} {} {} {}", static_cast<int>(fact.value.kind), static_cast<int>(fact.value.type),
                          fact.shape().size(), is_constant(id));
    }
  }
  return text;
}

bool Identity::matches(const Identity& other) const {
  if (extractor != other.extractor || dynamic != other.dynamic) return false;
  if (hash == other.hash || extractor != "pattern") return hash == other.hash;
  std::vector<std::string> shared;
  std::ranges::set_intersection(labels, other.labels, std::back_inserter(shared));
  return boundary == other.boundary && shared.size() * 10 >= std::max(labels.size(), other.labels.size()) * 9;
}

Piece::Piece(const View& graph_view, const std::string& extractor, Nodes members)
    : view(&graph_view), nodes(std::move(members)), identity{extractor} {
  const auto is_member = [&](size_t node) { return std::ranges::binary_search(nodes, node); };
  std::unordered_map<Id, size_t> numbers;
  std::set<std::string> boundary;
  std::string structure;
  for (const size_t index : nodes) {
    const Operation& node = view->node(index);
    structure += view->label(index);
    identity.labels.insert(view->label(index));
    for (const Id value : node.needs()) {
      const bool is_constant = view->is_constant(value);
      if (numbers.emplace(value, numbers.size()).second) (is_constant ? constants : inputs).push_back(value);
      if (std::ranges::find(inputs, value) != inputs.end()) boundary.insert("<" + node.op);
      structure += fmt::format(" {}", numbers[value]);
    }
    for (const Id value : node.outputs) {
      if (value == kAbsent) continue;
      numbers.emplace(value, numbers.size());
      const Nodes& users = view->consumers(value);
      const bool leaves = std::ranges::none_of(users, is_member) ||
                          (extractor != "fused" && !std::ranges::all_of(users, is_member));
      if (!leaves) continue;
      outputs.push_back(value);
      boundary.insert(">" + node.op);
    }
  }
  identity.hash = short_hash(extractor == "operator" ? view->label(nodes[0]) : structure);
  identity.boundary = join({boundary.begin(), boundary.end()}, " ");
  identity.dynamic = std::ranges::any_of(
      inputs, [&](Id value) { return std::ranges::count(view->subject().general_shape(value), -1) != 0; });
}

}  // namespace tools::subgraphs
