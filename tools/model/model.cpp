#include "model/model.hpp"

#include <algorithm>
#include <unordered_set>

#include "model/value_proto.hpp"
#include "model/wire.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "values/element_type.hpp"

namespace tools {
namespace {

using wire::Reader;

// No tensor is this long, and sums of such sizes do not overflow.
constexpr int64_t kHugeSize = int64_t{1} << 48;

Dimension read_dimension(Reader message) {
  Dimension dimension;
  while (message.next()) {
    switch (message.tag_and_type()) {
      case wire::varint(1): dimension.size = std::clamp(message.get_int64(), kUnknownSize, kHugeSize); break;
      case wire::bytes(2): dimension.name = message.get_string(); break;
      default: message.skip();
    }
  }
  return dimension;
}

void read_tensor_type(Reader message, Port& port) {
  while (message.next()) {
    if (message.tag_and_type() == wire::varint(1)) {
      const int64_t number = message.get_int64();
      if (number != 0) port.type = element_type_numbered(number).type;
    } else if (message.tag_and_type() == wire::bytes(2)) {
      std::vector<Dimension>& dims = port.dims.emplace();
      for (Reader shape = message.get_message(); shape.next(1, protozero::pbf_wire_type::length_delimited);) {
        dims.push_back(read_dimension(shape.get_message()));
      }
    } else {
      message.skip();
    }
  }
}

Reader contained_type(Reader container) {
  return container.next(1, protozero::pbf_wire_type::length_delimited) ? container.get_message() : Reader();
}

void read_type(Reader message, Port& port) {
  while (message.next()) {
    switch (message.tag_and_type()) {
      case wire::bytes(1): read_tensor_type(message.get_message(), port); break;
      case wire::bytes(4):
        port.sequence = true;
        message = contained_type(message.get_message());
        break;
      case wire::bytes(9):
        port.optional = true;
        message = contained_type(message.get_message());
        break;
      default: message.skip();
    }
  }
}

Port read_port(Reader message) {
  Port port;
  while (message.next()) {
    switch (message.tag_and_type()) {
      case wire::bytes(1): port.name = message.get_string(); break;
      case wire::bytes(2): read_type(message.get_message(), port); break;
      default: message.skip();
    }
  }
  return port;
}

// Bodies wait in a queue, so that deep nesting needs no deep stack.
class GraphReader {
 public:
  Model read(Reader main_graph) {
    read_graph(main_graph, model_.inputs, model_.outputs);
    std::erase_if(model_.inputs, [&](const Port& port) { return initializers_.contains(port.name); });
    while (!bodies_.empty()) {
      const Reader body = bodies_.back();
      bodies_.pop_back();
      std::vector<Port> ignored;
      read_graph(body, ignored, ignored);
    }
    return std::move(model_);
  }

 private:
  void read_graph(Reader message, std::vector<Port>& inputs, std::vector<Port>& outputs) {
    while (message.next()) {
      switch (message.tag_and_type()) {
        case wire::bytes(1): read_node(message.get_message()); break;
        case wire::bytes(5): initializers_.insert(add_constant(wire::view(message), "")); break;
        case wire::bytes(11): add_shape(inputs.emplace_back(read_port(message.get_message()))); break;
        case wire::bytes(12): outputs.push_back(read_port(message.get_message())); break;
        case wire::bytes(13): add_shape(read_port(message.get_message())); break;
        default: message.skip();
      }
    }
  }

  void read_node(Reader message) {
    Node node;
    std::string_view tensor;
    while (message.next()) {
      switch (message.tag_and_type()) {
        case wire::bytes(1): node.inputs.push_back(message.get_string()); break;
        case wire::bytes(2): node.outputs.push_back(message.get_string()); break;
        case wire::bytes(4): node.op = message.get_string(); break;
        case wire::bytes(5): read_attribute(message.get_message(), node, tensor); break;
        default: message.skip();
      }
    }
    if (node.op == "Constant" && !tensor.empty() && !node.outputs.empty())
      add_constant(tensor, node.outputs[0]);
    model_.nodes.push_back(std::move(node));
  }

  void read_attribute(Reader message, Node& node, std::string_view& tensor) {
    std::string name;
    std::optional<int64_t> integer;
    while (message.next()) {
      switch (message.tag_and_type()) {
        case wire::bytes(1): name = message.get_string(); break;
        case wire::varint(3): integer = message.get_int64(); break;
        case wire::bytes(5): tensor = wire::view(message); break;
        case wire::bytes(6): bodies_.push_back(message.get_message()); break;
        default: message.skip();
      }
    }
    if (integer) node.integers[name] = *integer;
  }

  // Returns the name, which by default is the tensor's own.
  std::string add_constant(std::string_view proto, std::string name) {
    const TensorOutline outline = outline_tensor_proto(proto);
    if (name.empty()) name = outline.name;
    model_.shapes[name] = outline.shape;
    if (element_count(outline.shape) == 1 && !outline.external) {
      const Tensor tensor = parse_tensor_proto(proto);
      if (number_count(tensor) == 1) model_.scalars[name] = static_cast<double>(number_at(tensor, 0));
    }
    return name;
  }

  void add_shape(const Port& port) {
    if (!port.dims) return;
    Shape shape;
    for (const Dimension& dimension : *port.dims) shape.push_back(dimension.size);
    model_.shapes.emplace(port.name, shape);
  }

  Model model_;
  std::unordered_set<std::string> initializers_;
  std::vector<Reader> bodies_;
};

}  // namespace

int64_t Node::integer(const std::string& attribute, int64_t otherwise) const {
  const auto found = integers.find(attribute);
  return found == integers.end() ? otherwise : found->second;
}

Model read_model(const fs::path& file) {
  const MappedFile mapped(file);
  try {
    Reader message = wire::reader(mapped.bytes());
    if (!message.next(7, protozero::pbf_wire_type::length_delimited)) fail("it has no graph");
    return GraphReader().read(message.get_message());
  } catch (const protozero::exception&) {
    fail("{} is not an ONNX model, or it is cut short", file.string());
  } catch (const Error& error) {
    fail("{} is not a valid ONNX model: {}", file.string(), error.what());
  }
}

}  // namespace tools
