#include "model/model.hpp"

#include <algorithm>
#include <protozero/exception.hpp>
#include <unordered_set>

#include "model/external.hpp"
#include "model/type_proto.hpp"
#include "model/value_proto.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "values/element_type.hpp"

namespace tools {
namespace {

using wire::Message;

// Before this IR version, every initializer had to be listed as an input.
constexpr int64_t kFirstVersionWithDefaults = 4;
constexpr size_t kLongestIndexList = 4096;

// Bodies wait in a queue, so that deep nesting needs no deep stack.
class Outliner {
 public:
  Model outline_main_graph(const proto::Graph& graph, bool has_defaults) {
    std::unordered_set<std::string_view> dense;
    std::unordered_set<std::string_view> sparse;
    for (const Message& tensor : graph.initializers) dense.insert(tensor.text(kName));
    for (const proto::SparseTensor& tensor : graph.sparse_initializers)
      sparse.insert(tensor.values.text(kName));
    for (const proto::Port& input : graph.inputs) {
      const Port port = read_port(input);
      if (sparse.contains(port.name)) continue;
      if (!dense.contains(port.name)) {
        model_.inputs.push_back(port);
      } else if (has_defaults) {
        model_.overridable.push_back(port);
      }
    }
    std::ranges::transform(graph.outputs, std::back_inserter(model_.outputs), read_port);
    add_graph(graph, std::nullopt);
    return finish();
  }

  Model outline_function(const proto::Function& function) {
    for (const proto::Node& node : function.nodes) add_node(node, model_.nodes.size());
    return finish();
  }

 private:
  Model finish() {
    while (!bodies_.empty()) {
      const auto [body, owner] = std::move(bodies_.back());
      bodies_.pop_back();
      add_graph(proto::read_graph(body), owner);
    }
    return std::move(model_);
  }

  void add_graph(const proto::Graph& graph, std::optional<size_t> owner) {
    for (const proto::Node& node : graph.nodes) add_node(node, owner.value_or(model_.nodes.size()));
    for (const Message& tensor : graph.initializers) add_constant(tensor, std::string(tensor.text(kName)));
    for (const proto::SparseTensor& sparse : graph.sparse_initializers)
      add_sparse_constant(sparse, std::string(sparse.values.text(kName)));
    for (const proto::Port& port : graph.inputs) declare(read_port(port));
    for (const proto::Port& port : graph.inner_values) declare(read_port(port));
  }

  void add_node(const proto::Node& read, size_t owner) {
    Node node{.op = std::string(read.op),
              .inputs = {read.inputs.begin(), read.inputs.end()},
              .outputs = {read.outputs.begin(), read.outputs.end()},
              .name = std::string(read.name),
              .domain = std::string(read.domain),
              .owner = owner};
    for (const proto::Attribute& attribute : read.attributes) add_attribute(attribute, node);
    model_.nodes.push_back(std::move(node));
  }

  void add_attribute(const proto::Attribute& attribute, Node& node) {
    if (attribute.integer) node.integers[std::string(attribute.name)] = *attribute.integer;
    if (node.domain == "ai.onnx.ml" || node.op == "TfIdfVectorizer") {
      Node::List list{attribute.texts, {attribute.floats.begin(), attribute.floats.end()}};
      for (const int64_t number : attribute.integers) list.numbers.push_back(static_cast<double>(number));
      if (!list.words.empty() || !list.numbers.empty())
        node.lists[std::string(attribute.name)] = std::move(list);
    }
    if (attribute.body.present()) bodies_.emplace_back(attribute.body, node.owner);
    const bool is_constant = node.op == "Constant" && !node.outputs.empty();
    if (attribute.tensor.present()) {
      is_constant ? add_constant(attribute.tensor, node.outputs[0]) : note_data_file(attribute.tensor);
    }
    if (attribute.sparse && is_constant) add_sparse_constant(*attribute.sparse, node.outputs[0]);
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
    if (outline.type == WHITTLE_INT64 && element_count(outline.shape) <= kLongestIndexList &&
        !outline.external) {
      const Tensor tensor = parse_tensor_proto(proto);
      std::vector<int64_t>& list = model_.index_lists[name] = {};
      for (size_t i = 0; i < number_count(tensor); ++i)
        list.push_back(static_cast<int64_t>(number_at(tensor, i)));
    }
  }

  void add_sparse_constant(const proto::SparseTensor& sparse, const std::string& name) {
    add_constant(sparse.values, name);
    note_data_file(sparse.indices);
    model_.shapes[name] = sparse.shape;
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

Model outline_of(const proto::Model& read) {
  if (!read.graph.present()) fail("it has no graph");
  Model model = Outliner().outline_main_graph(proto::read_graph(read.graph),
                                              read.ir_version >= kFirstVersionWithDefaults);
  for (const proto::Function& function : read.functions) {
    Model inner = Outliner().outline_function(function);
    std::vector<Node>& overloads =
        model.functions[{std::string(function.domain), std::string(function.name)}];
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
    Model model = outline_of(proto::read_model(mapped.bytes()));
    for (const fs::path& location : model.data_files) external_file(file, location);
    return model;
  } catch (const protozero::exception&) {
    fail("{} is not an ONNX model, or it is cut short", file.string());
  } catch (const Error& error) {
    fail("{} is not a valid ONNX model: {}", file.string(), error.what());
  }
}

}  // namespace tools
