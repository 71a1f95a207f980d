#include "subgraphs/graph_writer.hpp"

#include <fmt/format.h>
#include <algorithm>
#include <deque>
#include <set>

namespace tools::subgraphs {
namespace {

// From this version on, an initializer need not be an input.
constexpr int64_t kOldestIrVersion = 4;

class ModelWriter {
 public:
  std::string write(const Draft& draft, const FullModel& source) {
    for (const Graph::Port& port : draft.graph.inputs)
      names_.emplace(port.id, fmt::format("input_{}", names_.size()));
    for (size_t i = 0; i < draft.graph.outputs.size(); ++i)
      names_.emplace(draft.graph.outputs[i].id, fmt::format("output_{}", i));
    proto::Graph graph = named(draft.graph);
    for (const auto& [id, tensor] : draft.constants)
      graph.initializers.push_back(keep(tensor_proto(tensor, std::string(name(id)))));
    proto::Model model{.ir_version = std::max(source.ir_version, kOldestIrVersion),
                       .producer = "cc-subgraphs",
                       .graph = keep(encode(graph))};
    for (const auto& [domain, version] : source.opsets) {
      if (domains_.contains(domain)) model.opsets.push_back({domain, version});
    }
    return encode(model);
  }

  proto::Attribute without_body(const Attribute& attribute) {
    proto::Attribute written{static_cast<const proto::PlainValues&>(attribute), attribute.name,
                             attribute.type};
    if (attribute.tensor) written.tensor = keep(tensor_proto(attribute.tensor->read(), ""));
    return written;
  }

 private:
  std::string_view name(Id id) {
    if (id == kAbsent) return "";
    return names_.emplace(id, fmt::format("v{}", names_.size())).first->second;
  }

  wire::Message keep(std::string bytes) { return wire::Message(encoded_.emplace_back(std::move(bytes))); }

  proto::Graph named(const Graph& graph) {
    proto::Graph written{.name = "piece"};
    std::set<Id> made;
    for (const Operation& node : graph.nodes) {
      written.nodes.push_back(named(node));
      made.insert(node.outputs.begin(), node.outputs.end());
    }
    for (const Graph::Port& port : graph.inputs) written.inputs.push_back({name(port.id), port.type});
    for (const Graph::Port& port : graph.outputs) {
      // A body's output must come from one of its own nodes, so add an Identity where it does not.
      const Id output = made.erase(port.id) != 0 ? port.id : spare_id_--;
      if (output != port.id)
        written.nodes.push_back({.op = "Identity", .inputs = {name(port.id)}, .outputs = {name(output)}});
      written.outputs.push_back({name(output), port.type});
    }
    return written;
  }

  proto::Node named(const Operation& node) {
    proto::Node written{.op = node.op, .domain = node.domain};
    for (const Id input : node.inputs) written.inputs.push_back(name(input));
    for (const Id output : node.outputs) written.outputs.push_back(name(output));
    for (const Attribute& attribute : node.attributes) {
      written.attributes.push_back(without_body(attribute));
      if (attribute.body) written.attributes.back().body = keep(encode(named(*attribute.body)));
    }
    domains_.insert(node.domain);
    return written;
  }

  // The messages refer to these two, whose items never move.
  std::unordered_map<Id, std::string> names_;
  std::deque<std::string> encoded_;
  std::set<std::string> domains_ = {""};
  Id spare_id_ = UINT32_MAX;
};

}  // namespace

std::string model_proto(const Draft& draft, const FullModel& source) {
  return ModelWriter().write(draft, source);
}

Value named_input(Value value, size_t index) {
  value.name = fmt::format("input_{}", index);
  return value;
}

std::string attribute_proto(const Attribute& attribute) {
  return encode(ModelWriter().without_body(attribute));
}

}  // namespace tools::subgraphs
