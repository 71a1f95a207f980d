#include "model/model.hpp"

#include <algorithm>
#include <protozero/exception.hpp>
#include <unordered_set>

#include "model/external.hpp"
#include "model/value_proto.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "values/element_type.hpp"

namespace tools {
namespace {

using wire::Message;

// No tensor is this long, and sums of such sizes do not overflow.
constexpr int64_t kHugeSize = int64_t{1} << 48;
// Before this IR version, every initializer had to be listed as an input.
constexpr int64_t kFirstVersionWithDefaults = 4;

enum TypeField : uint8_t {
  kTensorType = 1,
  kSequenceType = 4,
  kMapType = 5,
  kSparseType = 8,
  kOptionalType = 9
};

// The size and the name form a protobuf oneof, so the last one in the message wins.
Dimension read_dimension(const Message& message) {
  Dimension dimension;
  message.for_each([&](const wire::Field& field) {
    if (field.is(1, wire::Type::kVarint))
      dimension = {std::clamp(static_cast<int64_t>(field.varint), kUnknownSize, kHugeSize)};
    if (field.is(2, wire::Type::kBytes)) dimension = {kUnknownSize, std::string(field.bytes)};
  });
  return dimension;
}

// The kinds of a TypeProto are a oneof too.
std::pair<uint32_t, Message> kind_of_type(const Message& type) {
  std::pair<uint32_t, Message> kind;
  type.for_each([&](const wire::Field& field) {
    for (const uint32_t number : {kTensorType, kSequenceType, kMapType, kSparseType, kOptionalType}) {
      if (!field.is(number, wire::Type::kBytes)) continue;
      if (kind.first != number) kind = {number, Message()};
      kind.second.merge(field.bytes);
    }
  });
  return kind;
}

Port read_port(const Message& message) {
  Port port{std::string(message.text(1))};
  auto [kind, type] = kind_of_type(message.child(2));
  while (kind == kSequenceType || kind == kOptionalType) {
    (kind == kSequenceType ? port.sequence : port.optional) = true;
    std::tie(kind, type) = kind_of_type(type.child(1));
  }
  if (kind != kTensorType) return port;
  if (const auto number = static_cast<int32_t>(type.integer(1).value_or(0)); number != 0)
    port.type = element_type_numbered(number).type;
  if (const Message shape = type.child(2); shape.present()) {
    std::ranges::transform(shape.children(1), std::back_inserter(port.dims.emplace()), read_dimension);
  }
  return port;
}

std::string domain_name(std::string_view domain) { return std::string(domain == "ai.onnx" ? "" : domain); }

// Bodies wait in a queue, so that deep nesting needs no deep stack.
class GraphReader {
 public:
  Model read_main_graph(const Message& graph, bool has_defaults) {
    std::unordered_set<std::string_view> dense;
    std::unordered_set<std::string_view> sparse;
    for (const Message& tensor : graph.children(5)) dense.insert(tensor.text(kName));
    for (const Message& tensor : graph.children(15)) sparse.insert(tensor.child(1).text(kName));
    for (const Message& input : graph.children(11)) {
      const Port port = read_port(input);
      if (sparse.contains(port.name)) continue;
      if (!dense.contains(port.name)) {
        model_.inputs.push_back(port);
      } else if (has_defaults) {
        model_.overridable.push_back(port);
      }
    }
    std::ranges::transform(graph.children(12), std::back_inserter(model_.outputs), read_port);
    read_graph(graph, std::nullopt);
    return finish();
  }

  Model read_function(const Message& function) {
    for (const Message& node : function.children(7)) read_node(node, model_.nodes.size());
    return finish();
  }

 private:
  Model finish() {
    while (!bodies_.empty()) {
      const auto [body, owner] = std::move(bodies_.back());
      bodies_.pop_back();
      read_graph(body, owner);
    }
    return std::move(model_);
  }

  void read_graph(const Message& graph, std::optional<size_t> owner) {
    for (const Message& node : graph.children(1)) read_node(node, owner.value_or(model_.nodes.size()));
    for (const Message& tensor : graph.children(5)) add_constant(tensor, std::string(tensor.text(kName)));
    for (const Message& sparse : graph.children(15))
      add_sparse_constant(sparse, std::string(sparse.child(1).text(kName)));
    for (const uint32_t inputs_or_inner_values : {11, 13}) {
      for (const Message& port : graph.children(inputs_or_inner_values)) declare(read_port(port));
    }
  }

  void read_node(const Message& message, size_t owner) {
    Node node{.op = std::string(message.text(4)),
              .name = std::string(message.text(3)),
              .domain = domain_name(message.text(7)),
              .owner = owner};
    for (const std::string_view name : message.texts(1)) node.inputs.emplace_back(name);
    for (const std::string_view name : message.texts(2)) node.outputs.emplace_back(name);
    for (const Message& attribute : message.children(5)) read_attribute(attribute, node);
    model_.nodes.push_back(std::move(node));
  }

  void read_attribute(const Message& attribute, Node& node) {
    if (const std::optional<int64_t> integer = attribute.integer(3))
      node.integers[std::string(attribute.text(1))] = *integer;
    if (Message body = attribute.child(6); body.present()) bodies_.emplace_back(std::move(body), node.owner);
    const bool is_constant = node.op == "Constant" && !node.outputs.empty();
    if (const Message tensor = attribute.child(5); tensor.present()) {
      is_constant ? add_constant(tensor, node.outputs[0]) : note_data_file(tensor);
    }
    if (const Message sparse = attribute.child(22); sparse.present() && is_constant)
      add_sparse_constant(sparse, node.outputs[0]);
  }

  void note_data_file(const Message& tensor) {
    const TensorOutline outline = outline_tensor_proto(tensor);
    if (!outline.external) return;
    const size_t size = byte_count(element_type_numbered(outline.type).type, outline.shape);
    model_.data_files.insert(read_external_data(tensor, size).location);
  }

  // Of two constants with one name, the last counts.
  void add_constant(const Message& proto, const std::string& name) {
    const TensorOutline outline = outline_tensor_proto(proto);
    note_data_file(proto);
    model_.shapes[name] = outline.shape;
    model_.types[name] = element_type_numbered(outline.type).type;
    model_.scalars.erase(name);
    if (element_count(outline.shape) == 1 && !outline.external) {
      const Tensor tensor = parse_tensor_proto(proto);
      if (number_count(tensor) == 1) model_.scalars[name] = static_cast<double>(number_at(tensor, 0));
    }
  }

  void add_sparse_constant(const Message& sparse, const std::string& name) {
    add_constant(sparse.child(1), name);
    note_data_file(sparse.child(2));
    model_.shapes[name] = sparse.integers(3);
    model_.scalars.erase(name);
    element_count(model_.shapes[name]);  // refuses a shape that cannot be
  }

  void declare(const Port& port) {
    if (port.type != WHITTLE_UNDEFINED) model_.types.emplace(port.name, port.type);
    if (!port.dims) return;
    Shape shape;
    for (const Dimension& dimension : *port.dims) shape.push_back(dimension.size);
    model_.shapes.emplace(port.name, shape);
  }

  Model model_;
  std::vector<std::pair<Message, size_t>> bodies_;  // each with its owner
};

Model read_message(const Message& message) {
  const Message graph = message.child(7);
  if (!graph.present()) fail("it has no graph");
  Model model = GraphReader().read_main_graph(graph, message.integer(1) >= kFirstVersionWithDefaults);
  for (const Message& function : message.children(25)) {
    Model inner = GraphReader().read_function(function);
    std::vector<Node>& overloads =
        model.functions[{domain_name(function.text(10)), std::string(function.text(1))}];
    std::ranges::move(inner.nodes, std::back_inserter(overloads));
    model.data_files.merge(inner.data_files);
  }
  return model;
}

}  // namespace

int64_t Node::integer(const std::string& attribute, int64_t otherwise) const {
  const auto found = integers.find(attribute);
  return found == integers.end() ? otherwise : found->second;
}

Model read_model(const fs::path& file) {
  const MappedFile mapped(file);
  try {
    Model model = read_message(Message(mapped.bytes()));
    for (const fs::path& location : model.data_files) external_file(file, location);
    return model;
  } catch (const protozero::exception&) {
    fail("{} is not an ONNX model, or it is cut short", file.string());
  } catch (const Error& error) {
    fail("{} is not a valid ONNX model: {}", file.string(), error.what());
  }
}

}  // namespace tools
