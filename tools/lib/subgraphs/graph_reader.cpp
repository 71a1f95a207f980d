#include "subgraphs/graph_reader.hpp"

#include <algorithm>
#include <array>

#include "model/value_proto.hpp"
#include "support/error.hpp"
#include "support/text.hpp"
#include "values/element_type.hpp"

namespace tools::subgraphs {
namespace {

constexpr size_t kDeepestNesting = 64;
constexpr Id kMostValues = 10'000'000;

template <typename Number>
Tensor tensor_of(whittle_type type, const std::vector<Number>& numbers, Shape shape) {
  return {type, std::move(shape),
          std::string(reinterpret_cast<const char*>(numbers.data()), numbers.size() * sizeof(Number))};
}

Stored constant_of(const Attribute& attribute) {
  if (attribute.tensor) return *attribute.tensor;
  if (attribute.name == "value_int")
    return Stored(tensor_of(WHITTLE_INT64, std::vector{attribute.integer.value_or(0)}, {}));
  if (attribute.name == "value_ints")
    return Stored(tensor_of(WHITTLE_INT64, attribute.integers, {std::ssize(attribute.integers)}));
  if (attribute.name == "value_floats")
    return Stored(tensor_of(WHITTLE_FLOAT32, attribute.floats, {std::ssize(attribute.floats)}));
  if (attribute.name == "value_float")
    return Stored(tensor_of(WHITTLE_FLOAT32, std::vector{attribute.number.value_or(0)}, {}));
  if (attribute.name == "value_string")
    return Stored({WHITTLE_STRING, {}, "", {attribute.text.value_or("")}});
  if (attribute.name != "value_strings")
    fail("a Constant with '{}' cannot be cut out", printable(attribute.name));
  return Stored({WHITTLE_STRING, {std::ssize(attribute.texts)}, "", attribute.texts});
}

class GraphReader {
 public:
  GraphReader(const proto::Model& read, std::filesystem::path file) : file_(std::move(file)) {
    model_.ir_version = read.ir_version;
    add_opsets(read.opsets);
    for (const proto::Function& function : read.functions) {
      functions_[{function.domain, function.name, function.overload}] = &function;
      add_opsets(function.opsets);
    }
    model_.graph = read_graph(read.graph, {});
  }

  FullModel take() { return std::move(model_); }

 private:
  // The names that are visible, and the attributes of the call that is being inlined.
  struct Scope {
    const Scope* outer = nullptr;
    size_t depth = 0;
    std::map<std::string, Attribute> arguments{};
    std::unordered_map<std::string_view, Id> names{};
  };

  void add_opsets(const std::vector<proto::Opset>& imports) {
    for (const proto::Opset& opset : imports) model_.opsets.emplace(opset.domain, opset.version);
  }

  Id define(std::string_view name, Scope& scope) {
    if (name.empty()) return kAbsent;
    if (model_.id_count == kMostValues) fail("it has over {} values", with_commas(kMostValues));
    const auto [entry, is_new] = scope.names.try_emplace(name, model_.id_count);
    model_.id_count += is_new ? 1 : 0;
    return entry->second;
  }

  static Id find(std::string_view name, const Scope& innermost) {
    for (const Scope* scope = &innermost; scope != nullptr && !name.empty(); scope = scope->outer) {
      if (const auto found = scope->names.find(name); found != scope->names.end()) return found->second;
    }
    if (!name.empty()) fail("nothing defines the value '{}'", printable(name));
    return kAbsent;
  }

  Graph read_graph(const wire::Message& message, Scope scope) {
    const proto::Graph read = proto::read_graph(message);
    Graph graph;
    // Of two initializers with one name, the last counts.
    for (const wire::Message& tensor : read.initializers)
      model_.constants.insert_or_assign(define(tensor.text(kName), scope), Stored(tensor, file_));
    for (const proto::SparseTensor& sparse : read.sparse_initializers)
      model_.constants.insert_or_assign(define(sparse.values.text(kName), scope), from_sparse(sparse, file_));
    for (const proto::Port& port : read.inputs) {
      const Id id = define(port.name, scope);
      if (!model_.constants.contains(id)) graph.inputs.push_back({id, port.type});
    }
    read_nodes(read.nodes, scope, graph);
    for (const proto::Port& port : read.outputs) graph.outputs.push_back({find(port.name, scope), port.type});
    sort_nodes(graph);
    return graph;
  }

  // Outputs are named first, since the nodes may be in any order.
  void read_nodes(const std::vector<proto::Node>& nodes, Scope& scope, Graph& graph) {
    if (scope.depth > kDeepestNesting) fail("its graphs and functions nest over {} deep", kDeepestNesting);
    for (const proto::Node& node : nodes) {
      for (const std::string_view output : node.outputs) define(output, scope);
    }
    for (const proto::Node& read : nodes) {
      Operation node = read_node(read, scope);
      if (const auto function = functions_.find({read.domain, read.op, read.overload});
          function != functions_.end()) {
        inline_call(node, *function->second, scope.depth, graph);
      } else if (node.op == "Constant" && node.attributes.size() == 1 && node.outputs.size() == 1) {
        model_.constants.emplace(node.outputs[0], constant_of(node.attributes[0]));
      } else {
        graph.nodes.push_back(std::move(node));
      }
    }
  }

  void inline_call(const Operation& call, const proto::Function& function, size_t depth, Graph& graph) {
    Scope scope{.depth = depth + 1};
    for (const Attribute& attribute : call.attributes) scope.arguments.emplace(attribute.name, attribute);
    for (const proto::Attribute& fallback : function.defaults)
      scope.arguments.emplace(fallback.name, read_attribute(fallback, scope));
    for (size_t i = 0; i < function.inputs.size(); ++i)
      scope.names[function.inputs[i]] = i < call.inputs.size() ? call.inputs[i] : kAbsent;
    for (size_t i = 0; i < std::min(function.outputs.size(), call.outputs.size()); ++i) {
      if (call.outputs[i] == kAbsent) continue;
      const auto [entry, is_new] = scope.names.emplace(function.outputs[i], call.outputs[i]);
      if (!is_new) graph.nodes.push_back({"Identity", {entry->second}, {call.outputs[i]}});
    }
    read_nodes(function.nodes, scope, graph);
  }

  Operation read_node(const proto::Node& read, const Scope& scope) {
    Operation node{.op = std::string(read.op), .domain = std::string(read.domain)};
    for (const std::string_view name : read.inputs) node.inputs.push_back(find(name, scope));
    for (const std::string_view name : read.outputs) node.outputs.push_back(find(name, scope));
    for (const proto::Attribute& attribute : read.attributes) {
      if (attribute.name.starts_with("__")) continue;  // a tool's own remark
      const std::string reference(attribute.reference);
      if (!reference.empty() && !scope.arguments.contains(reference)) continue;
      node.attributes.push_back(reference.empty() ? read_attribute(attribute, scope)
                                                  : scope.arguments.at(reference));
      node.attributes.back().name = attribute.name;
    }
    std::ranges::sort(node.attributes, {}, &Attribute::name);
    for (const Attribute& attribute : node.attributes) {
      if (attribute.body) std::ranges::copy(outer_values(*attribute.body), std::back_inserter(node.captures));
    }
    return node;
  }

  Attribute read_attribute(const proto::Attribute& read, const Scope& scope) {
    Attribute attribute{static_cast<const proto::PlainValues&>(read), "", read.type};
    if (read.tensor.present()) attribute.tensor.emplace(read.tensor, file_);
    if (read.sparse) attribute.tensor = from_sparse(*read.sparse, file_);
    if (read.body.present())
      attribute.body = read_graph(read.body, {&scope, scope.depth + 1, scope.arguments});
    return attribute;
  }

  std::filesystem::path file_;
  FullModel model_;
  // By domain, name and overload.
  std::map<std::array<std::string_view, 3>, const proto::Function*> functions_;
};

}  // namespace

FullModel read_full_model(std::string_view bytes, const std::filesystem::path& file) {
  return GraphReader(proto::read_model(bytes), file).take();
}

}  // namespace tools::subgraphs
