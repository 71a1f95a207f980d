#include "model/proto.hpp"

#include <algorithm>
#include <cstring>
#include <protozero/pbf_writer.hpp>

namespace tools::proto {
namespace {

using wire::Message;
using Writer = protozero::pbf_writer;

enum ModelField : uint8_t { kIrVersion = 1, kProducer = 2, kModelOpset = 8, kModelFunction = 25 };
enum OpsetField : uint8_t { kOpsetDomain = 1, kOpsetVersion = 2 };
enum GraphField : uint8_t { kGraphName = 2, kInitializer = 5, kInnerValue = 13, kSparseInitializer = 15 };
enum PortField : uint8_t { kPortName = 1, kPortType = 2 };
enum SparseField : uint8_t { kSparseValues = 1, kSparseIndices = 2, kSparseShape = 3 };
enum NodeField : uint8_t {
  kNodeInput = 1,
  kNodeName = 3,
  kNodeOp = 4,
  kNodeAttribute = 5,
  kNodeDomain = 7,
  kNodeOverload = 8,
};
enum AttributeField : uint8_t {
  kAttributeName = 1,
  kNumber = 2,
  kInteger = 3,
  kText = 4,
  kTensor = 5,
  kBody = 6,
  kFloats = 7,
  kIntegers = 8,
  kTexts = 9,
  kValueType = 14,
  kAttributeType = 20,
  kReference = 21,
  kSparse = 22,
};
enum FunctionField : uint8_t {
  kFunctionName = 1,
  kFunctionInput = 4,
  kFunctionOutput = 5,
  kFunctionNode = 7,
  kFunctionOpset = 9,
  kFunctionDomain = 10,
  kFunctionDefault = 11,
  kFunctionOverload = 13,
};

template <typename Read>
auto read_each(const Message& parent, uint32_t field, const Read& read) {
  std::vector<decltype(read(parent))> items;
  std::ranges::transform(parent.children(field), std::back_inserter(items), read);
  return items;
}

std::string_view domain_name(std::string_view domain) { return domain == "ai.onnx" ? "" : domain; }

float float_at(std::string_view bytes, size_t offset) {
  float number = 0;
  std::memcpy(&number, &bytes[offset], sizeof number);
  return number;
}

Opset read_opset(const Message& opset) {
  return {domain_name(opset.text(kOpsetDomain)), opset.integer(kOpsetVersion).value_or(0)};
}

Port read_port(const Message& port) { return {port.text(kPortName), port.child(kPortType).bytes()}; }

SparseTensor read_sparse(const Message& sparse) {
  return {sparse.child(kSparseValues), sparse.child(kSparseIndices), sparse.integers(kSparseShape)};
}

Attribute read_attribute(const Message& message) {
  Attribute attribute;
  attribute.name = message.text(kAttributeName);
  attribute.type = static_cast<int32_t>(message.integer(kAttributeType).value_or(0));
  attribute.reference = message.text(kReference);
  attribute.integer = message.integer(kInteger);
  attribute.integers = message.integers(kIntegers);
  attribute.tensor = message.child(kTensor);
  attribute.body = message.child(kBody);
  if (const Message sparse = message.child(kSparse); sparse.present()) attribute.sparse = read_sparse(sparse);
  if (const Message type = message.child(kValueType); type.present()) attribute.value_type = type.bytes();
  message.for_each([&](const wire::Field& field) {
    if (field.is(kNumber, wire::Type::kFixed32)) attribute.number = float_at(field.bytes, 0);
    if (field.is(kText, wire::Type::kBytes)) attribute.text = field.bytes;
    if (field.is(kTexts, wire::Type::kBytes)) attribute.texts.emplace_back(field.bytes);
    const std::string_view floats = field.number == kFloats ? field.fixed_numbers(wire::Type::kFixed32) : "";
    for (size_t at = 0; at < floats.size(); at += sizeof(float))
      attribute.floats.push_back(float_at(floats, at));
  });
  return attribute;
}

Node read_node(const Message& node) {
  return {.op = node.text(kNodeOp),
          .domain = domain_name(node.text(kNodeDomain)),
          .overload = node.text(kNodeOverload),
          .name = node.text(kNodeName),
          .inputs = node.texts(kNodeInput),
          .outputs = node.texts(kNodeOutput),
          .attributes = read_each(node, kNodeAttribute, read_attribute)};
}

Function read_function(const Message& function) {
  return {.name = function.text(kFunctionName),
          .domain = domain_name(function.text(kFunctionDomain)),
          .overload = function.text(kFunctionOverload),
          .inputs = function.texts(kFunctionInput),
          .outputs = function.texts(kFunctionOutput),
          .defaults = read_each(function, kFunctionDefault, read_attribute),
          .nodes = read_each(function, kFunctionNode, read_node),
          .opsets = read_each(function, kFunctionOpset, read_opset)};
}

void add_text(Writer& writer, uint32_t field, std::string_view text) {
  writer.add_string(field, text.data(), text.size());
}

std::string encode(const Node& node) {
  std::string bytes;
  Writer writer(bytes);
  for (const std::string_view name : node.inputs) add_text(writer, kNodeInput, name);
  for (const std::string_view name : node.outputs) add_text(writer, kNodeOutput, name);
  add_text(writer, kNodeOp, node.op);
  for (const Attribute& attribute : node.attributes) writer.add_message(kNodeAttribute, encode(attribute));
  if (!node.domain.empty()) add_text(writer, kNodeDomain, node.domain);
  return bytes;
}

}  // namespace

Model read_model(std::string_view bytes) {
  const Message model(bytes);
  return {.ir_version = model.integer(kIrVersion).value_or(0),
          .producer = model.text(kProducer),
          .opsets = read_each(model, kModelOpset, read_opset),
          .functions = read_each(model, kModelFunction, read_function),
          .graph = model.child(kModelGraph)};
}

Graph read_graph(const Message& graph) {
  return {.name = graph.text(kGraphName),
          .nodes = read_each(graph, kGraphNode, read_node),
          .initializers = graph.children(kInitializer),
          .sparse_initializers = read_each(graph, kSparseInitializer, read_sparse),
          .inputs = read_each(graph, kGraphInput, read_port),
          .outputs = read_each(graph, kGraphOutput, read_port),
          .inner_values = read_each(graph, kInnerValue, read_port)};
}

std::string encode(const Model& model) {
  std::string bytes;
  Writer writer(bytes);
  writer.add_int64(kIrVersion, model.ir_version);
  add_text(writer, kProducer, model.producer);
  writer.add_message(kModelGraph, model.graph.bytes());
  for (const Opset& opset : model.opsets) {
    Writer import(writer, kModelOpset);
    add_text(import, kOpsetDomain, opset.domain);
    import.add_int64(kOpsetVersion, opset.version);
  }
  return bytes;
}

std::string encode(const Graph& graph) {
  std::string bytes;
  Writer writer(bytes);
  for (const Node& node : graph.nodes) writer.add_message(kGraphNode, encode(node));
  add_text(writer, kGraphName, graph.name);
  for (const Message& tensor : graph.initializers) writer.add_message(kInitializer, tensor.bytes());
  for (const Port& port : graph.inputs) writer.add_message(kGraphInput, encode(port));
  for (const Port& port : graph.outputs) writer.add_message(kGraphOutput, encode(port));
  return bytes;
}

std::string encode(const Attribute& attribute) {
  std::string bytes;
  Writer writer(bytes);
  add_text(writer, kAttributeName, attribute.name);
  if (attribute.number) writer.add_float(kNumber, *attribute.number);
  if (attribute.integer) writer.add_int64(kInteger, *attribute.integer);
  if (attribute.text) writer.add_string(kText, *attribute.text);
  if (attribute.tensor.present()) writer.add_message(kTensor, attribute.tensor.bytes());
  if (attribute.body.present()) writer.add_message(kBody, attribute.body.bytes());
  for (const float number : attribute.floats) writer.add_float(kFloats, number);
  for (const int64_t integer : attribute.integers) writer.add_int64(kIntegers, integer);
  for (const std::string& text : attribute.texts) writer.add_string(kTexts, text);
  if (attribute.value_type) writer.add_message(kValueType, *attribute.value_type);
  writer.add_int32(kAttributeType, attribute.type);
  return bytes;
}

std::string encode(const Port& port) {
  std::string bytes;
  Writer writer(bytes);
  add_text(writer, kPortName, port.name);
  if (!port.type.empty()) writer.add_message(kPortType, port.type);
  return bytes;
}

}  // namespace tools::proto
