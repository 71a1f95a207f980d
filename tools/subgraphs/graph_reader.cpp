#include "subgraphs/graph_reader.hpp"

#include <algorithm>
#include <protozero/pbf_writer.hpp>

#include "model/value_proto.hpp"
#include "model/wire.hpp"
#include "support/error.hpp"
#include "support/text.hpp"
#include "values/element_type.hpp"

namespace tools::subgraphs {
namespace {

constexpr size_t kDeepestNesting = 64;
constexpr Id kMostValues = 10'000'000;

// The occurrences of a field that holds a message or a string.
std::vector<std::string_view> all(std::string_view message, uint32_t field) {
  std::vector<std::string_view> found;
  for (wire::Reader reader = wire::reader(message);
       reader.next(field, protozero::pbf_wire_type::length_delimited);) {
    found.push_back(wire::view(reader));
  }
  return found;
}

std::string_view one(std::string_view message, uint32_t field) {
  const std::vector<std::string_view> found = all(message, field);
  return found.empty() ? std::string_view() : found.back();
}

int64_t number(std::string_view message, uint32_t field) {
  wire::Reader reader = wire::reader(message);
  return reader.next(field, protozero::pbf_wire_type::varint) ? reader.get_int64() : 0;
}

std::string domain_name(std::string_view domain) { return std::string(domain == "ai.onnx" ? "" : domain); }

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
  if (attribute.name == "value_float") {
    wire::Reader reader = wire::reader(attribute.others);
    return Stored(tensor_of(
        WHITTLE_FLOAT32,
        std::vector{reader.next(2, protozero::pbf_wire_type::fixed32) ? reader.get_float() : 0}, {}));
  }
  if (attribute.name == "value_string")
    return Stored({WHITTLE_STRING, {}, "", {std::string(one(attribute.others, 4))}});
  if (attribute.name != "value_strings")
    fail("a Constant with '{}' cannot be cut out", printable(attribute.name));
  const std::vector<std::string_view> strings = all(attribute.others, 9);
  return Stored({WHITTLE_STRING, {std::ssize(strings)}, "", {strings.begin(), strings.end()}});
}

class GraphReader {
 public:
  GraphReader(std::string_view bytes, std::filesystem::path folder) : folder_(std::move(folder)) {
    model_.ir_version = number(bytes, 1);
    add_opsets(all(bytes, 8));
    for (const std::string_view function : all(bytes, 25)) {
      functions_[{domain_name(one(function, 10)), one(function, 1), one(function, 13)}] = function;
      add_opsets(all(function, 9));
    }
    model_.graph = read_graph(one(bytes, 7), {});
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

  void add_opsets(const std::vector<std::string_view>& imports) {
    for (const std::string_view entry : imports)
      model_.opsets.emplace(domain_name(one(entry, 1)), number(entry, 2));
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

  Graph read_graph(std::string_view proto, Scope scope) {
    if (!all(proto, 15).empty()) fail("sparse initializers cannot be cut out");
    Graph graph;
    for (const std::string_view tensor : all(proto, 5))
      model_.constants.emplace(define(one(tensor, kName), scope), Stored(tensor, folder_));
    for (const std::string_view port : all(proto, 11)) {
      const Id id = define(one(port, 1), scope);
      if (!model_.constants.contains(id)) graph.inputs.push_back({id, std::string(one(port, 2))});
    }
    read_nodes(all(proto, 1), scope, graph);
    for (const std::string_view port : all(proto, 12))
      graph.outputs.push_back({find(one(port, 1), scope), std::string(one(port, 2))});
    sort_nodes(graph);
    return graph;
  }

  // Outputs are named first, since the nodes may be in any order.
  void read_nodes(const std::vector<std::string_view>& nodes, Scope& scope, Graph& graph) {
    if (scope.depth > kDeepestNesting) fail("its graphs and functions nest over {} deep", kDeepestNesting);
    for (const std::string_view node : nodes) {
      for (const std::string_view output : all(node, 2)) define(output, scope);
    }
    for (const std::string_view proto : nodes) {
      Operation node = read_node(proto, scope);
      if (const auto function = functions_.find({node.domain, node.op, one(proto, 8)});
          function != functions_.end()) {
        inline_call(node, function->second, scope.depth, graph);
      } else if (node.op == "Constant" && node.attributes.size() == 1 && node.outputs.size() == 1) {
        model_.constants.emplace(node.outputs[0], constant_of(node.attributes[0]));
      } else {
        graph.nodes.push_back(std::move(node));
      }
    }
  }

  void inline_call(const Operation& call, std::string_view function, size_t depth, Graph& graph) {
    Scope scope{.depth = depth + 1};
    for (const Attribute& attribute : call.attributes) scope.arguments.emplace(attribute.name, attribute);
    for (const std::string_view fallback : all(function, 11))
      scope.arguments.emplace(one(fallback, 1), read_attribute(fallback, scope));
    const std::vector<std::string_view> inputs = all(function, 4);
    const std::vector<std::string_view> outputs = all(function, 5);
    for (size_t i = 0; i < inputs.size(); ++i)
      scope.names[inputs[i]] = i < call.inputs.size() ? call.inputs[i] : kAbsent;
    for (size_t i = 0; i < std::min(outputs.size(), call.outputs.size()); ++i) {
      if (call.outputs[i] == kAbsent) continue;
      const auto [entry, is_new] = scope.names.emplace(outputs[i], call.outputs[i]);
      if (!is_new) graph.nodes.push_back({"Identity", {entry->second}, {call.outputs[i]}});
    }
    read_nodes(all(function, 7), scope, graph);
  }

  Operation read_node(std::string_view proto, const Scope& scope) {
    Operation node{.op = std::string(one(proto, 4)), .domain = domain_name(one(proto, 7))};
    for (const std::string_view name : all(proto, 1)) node.inputs.push_back(find(name, scope));
    for (const std::string_view name : all(proto, 2)) node.outputs.push_back(find(name, scope));
    for (const std::string_view attribute : all(proto, 5)) {
      const std::string reference(one(attribute, 21));
      if (!reference.empty() && !scope.arguments.contains(reference)) continue;
      node.attributes.push_back(reference.empty() ? read_attribute(attribute, scope)
                                                  : scope.arguments.at(reference));
      node.attributes.back().name = one(attribute, 1);
    }
    std::ranges::sort(node.attributes, {}, &Attribute::name);
    for (const Attribute& attribute : node.attributes) {
      if (attribute.body) std::ranges::copy(outer_values(*attribute.body), std::back_inserter(node.captures));
    }
    return node;
  }

  Attribute read_attribute(std::string_view proto, const Scope& scope) {
    Attribute attribute;
    protozero::pbf_writer others(attribute.others);
    for (wire::Reader field = wire::reader(proto); field.next();) {
      switch (field.tag_and_type()) {
        case wire::varint(20): attribute.type = field.get_int32(); break;
        case wire::fixed32(2): others.add_float(2, field.get_float()); break;
        case wire::varint(3): attribute.integer = field.get_int64(); break;
        case wire::bytes(5): attribute.tensor.emplace(wire::view(field), folder_); break;
        case wire::bytes(6):
          attribute.body = read_graph(wire::view(field), {&scope, scope.depth + 1, scope.arguments});
          break;
        case wire::fixed32(7): attribute.floats.push_back(field.get_float()); break;
        case wire::bytes(7):
          for (const float value : field.get_packed_float()) attribute.floats.push_back(value);
          break;
        case wire::varint(8): attribute.integers.push_back(field.get_int64()); break;
        case wire::bytes(8):
          for (const int64_t value : field.get_packed_int64()) attribute.integers.push_back(value);
          break;
        case wire::bytes(4):
        case wire::bytes(9):
        case wire::bytes(14): {
          const uint32_t tag = field.tag();
          others.add_bytes(tag, field.get_view());
          break;
        }
        default: field.skip();
      }
    }
    return attribute;
  }

  std::filesystem::path folder_;
  FullModel model_;
  std::map<std::tuple<std::string, std::string_view, std::string_view>, std::string_view> functions_;
};

}  // namespace

FullModel read_full_model(std::string_view bytes, const std::filesystem::path& folder) {
  return GraphReader(bytes, folder).take();
}

}  // namespace tools::subgraphs
