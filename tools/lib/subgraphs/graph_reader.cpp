#include "subgraphs/graph_reader.hpp"

#include <algorithm>
#include <cstring>

#include "model/value_proto.hpp"
#include "support/error.hpp"
#include "support/text.hpp"
#include "values/element_type.hpp"

namespace tools::subgraphs {
namespace {

constexpr size_t kDeepestNesting = 64;
constexpr Id kMostValues = 10'000'000;

using wire::Message;

std::string domain_name(std::string_view domain) { return std::string(domain == "ai.onnx" ? "" : domain); }

// Joining the parts of a message merges them.
std::string type_of(const Message& port) {
  std::string type;
  for (const std::string_view part : port.texts(2)) type += part;
  return type;
}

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
  const Message others(attribute.others);
  if (attribute.name == "value_float") {
    Tensor scalar{WHITTLE_FLOAT32, {}, std::string(sizeof(float), '\0')};
    others.for_each([&](const wire::Field& field) {
      if (field.is(2, wire::Type::kFixed32)) scalar.bytes = field.bytes;
    });
    return Stored(std::move(scalar));
  }
  if (attribute.name == "value_string")
    return Stored({WHITTLE_STRING, {}, "", {std::string(others.text(4))}});
  if (attribute.name != "value_strings")
    fail("a Constant with '{}' cannot be cut out", printable(attribute.name));
  const std::vector<std::string_view> strings = others.texts(9);
  return Stored({WHITTLE_STRING, {std::ssize(strings)}, "", {strings.begin(), strings.end()}});
}

class GraphReader {
 public:
  GraphReader(const Message& proto, std::filesystem::path file) : file_(std::move(file)) {
    model_.ir_version = proto.integer(1).value_or(0);
    add_opsets(proto.children(8));
    for (const Message& function : proto.children(25)) {
      functions_[{domain_name(function.text(10)), function.text(1), function.text(13)}] = function;
      add_opsets(function.children(9));
    }
    model_.graph = read_graph(proto.child(7), {});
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

  void add_opsets(const std::vector<Message>& imports) {
    for (const Message& entry : imports)
      model_.opsets.emplace(domain_name(entry.text(1)), entry.integer(2).value_or(0));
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

  Graph read_graph(const Message& proto, Scope scope) {
    Graph graph;
    // Of two initializers with one name, the last counts.
    for (const Message& tensor : proto.children(5))
      model_.constants.insert_or_assign(define(tensor.text(kName), scope), Stored(tensor, file_));
    for (const Message& sparse : proto.children(15))
      model_.constants.insert_or_assign(define(sparse.child(1).text(kName), scope),
                                        from_sparse(sparse, file_));
    for (const Message& port : proto.children(11)) {
      const Id id = define(port.text(1), scope);
      if (!model_.constants.contains(id)) graph.inputs.push_back({id, type_of(port)});
    }
    read_nodes(proto.children(1), scope, graph);
    for (const Message& port : proto.children(12))
      graph.outputs.push_back({find(port.text(1), scope), type_of(port)});
    sort_nodes(graph);
    return graph;
  }

  // Outputs are named first, since the nodes may be in any order.
  void read_nodes(const std::vector<Message>& nodes, Scope& scope, Graph& graph) {
    if (scope.depth > kDeepestNesting) fail("its graphs and functions nest over {} deep", kDeepestNesting);
    for (const Message& node : nodes) {
      for (const std::string_view output : node.texts(2)) define(output, scope);
    }
    for (const Message& proto : nodes) {
      Operation node = read_node(proto, scope);
      if (const auto function = functions_.find({node.domain, node.op, proto.text(8)});
          function != functions_.end()) {
        inline_call(node, function->second, scope.depth, graph);
      } else if (node.op == "Constant" && node.attributes.size() == 1 && node.outputs.size() == 1) {
        model_.constants.emplace(node.outputs[0], constant_of(node.attributes[0]));
      } else {
        graph.nodes.push_back(std::move(node));
      }
    }
  }

  void inline_call(const Operation& call, const Message& function, size_t depth, Graph& graph) {
    Scope scope{.depth = depth + 1};
    for (const Attribute& attribute : call.attributes) scope.arguments.emplace(attribute.name, attribute);
    for (const Message& fallback : function.children(11))
      scope.arguments.emplace(fallback.text(1), read_attribute(fallback, scope));
    const std::vector<std::string_view> inputs = function.texts(4);
    const std::vector<std::string_view> outputs = function.texts(5);
    for (size_t i = 0; i < inputs.size(); ++i)
      scope.names[inputs[i]] = i < call.inputs.size() ? call.inputs[i] : kAbsent;
    for (size_t i = 0; i < std::min(outputs.size(), call.outputs.size()); ++i) {
      if (call.outputs[i] == kAbsent) continue;
      const auto [entry, is_new] = scope.names.emplace(outputs[i], call.outputs[i]);
      if (!is_new) graph.nodes.push_back({"Identity", {entry->second}, {call.outputs[i]}});
    }
    read_nodes(function.children(7), scope, graph);
  }

  Operation read_node(const Message& proto, const Scope& scope) {
    Operation node{.op = std::string(proto.text(4)), .domain = domain_name(proto.text(7))};
    for (const std::string_view name : proto.texts(1)) node.inputs.push_back(find(name, scope));
    for (const std::string_view name : proto.texts(2)) node.outputs.push_back(find(name, scope));
    for (const Message& attribute : proto.children(5)) {
      if (attribute.text(1).starts_with("__")) continue;  // a tool's own remark
      const std::string reference(attribute.text(21));
      if (!reference.empty() && !scope.arguments.contains(reference)) continue;
      node.attributes.push_back(reference.empty() ? read_attribute(attribute, scope)
                                                  : scope.arguments.at(reference));
      node.attributes.back().name = attribute.text(1);
    }
    std::ranges::sort(node.attributes, {}, &Attribute::name);
    for (const Attribute& attribute : node.attributes) {
      if (attribute.body) std::ranges::copy(outer_values(*attribute.body), std::back_inserter(node.captures));
    }
    return node;
  }

  Attribute read_attribute(const Message& proto, const Scope& scope) {
    Attribute attribute{.name = "",
                        .type = static_cast<int32_t>(proto.integer(20).value_or(0)),
                        .integer = proto.integer(3),
                        .integers = proto.integers(8)};
    if (const Message tensor = proto.child(5); tensor.present()) attribute.tensor.emplace(tensor, file_);
    if (const Message sparse = proto.child(22); sparse.present())
      attribute.tensor = from_sparse(sparse, file_);
    if (const Message body = proto.child(6); body.present())
      attribute.body = read_graph(body, {&scope, scope.depth + 1, scope.arguments});
    proto.for_each([&](const wire::Field& field) {
      const std::string_view floats = field.number == 7 ? field.fixed_numbers(wire::Type::kFixed32) : "";
      for (size_t at = 0; at < floats.size(); at += sizeof(float))
        std::memcpy(&attribute.floats.emplace_back(), &floats[at], sizeof(float));
      if (field.is(2, wire::Type::kFixed32) || field.is(4, wire::Type::kBytes) ||
          field.is(9, wire::Type::kBytes) || field.is(14, wire::Type::kBytes))
        attribute.others += field.encoded;
    });
    return attribute;
  }

  std::filesystem::path file_;
  FullModel model_;
  std::map<std::tuple<std::string, std::string_view, std::string_view>, Message> functions_;
};

}  // namespace

FullModel read_full_model(std::string_view bytes, const std::filesystem::path& file) {
  return GraphReader(Message(bytes), file).take();
}

}  // namespace tools::subgraphs
