#include "subgraphs/graph_writer.hpp"

#include <fmt/format.h>
#include <algorithm>
#include <protozero/pbf_writer.hpp>
#include <set>

#include "model/value_proto.hpp"
#include "values/element_type.hpp"
#include "values/packing.hpp"

namespace tools::subgraphs {
namespace {

using Writer = protozero::pbf_writer;

// From this version on, an initializer need not be an input.
constexpr int64_t kOldestIrVersion = 4;

std::string tensor_proto(const Tensor& tensor, const std::string& name) {
  std::string proto;
  Writer writer(proto);
  for (const int64_t dim : tensor.shape) writer.add_int64(kDims, dim);
  writer.add_int32(kDataType, tensor.type);
  for (const std::string& text : tensor.strings) writer.add_bytes(kStringData, text);
  writer.add_string(kName, name);
  const auto bits = static_cast<size_t>(element_type(tensor.type).bits);
  if (bits == 2 || bits == 4) {
    writer.add_bytes(kRawData, pack_elements(tensor.bytes, bits));
  } else if (tensor.type != WHITTLE_STRING) {
    writer.add_bytes(kRawData, tensor.bytes);
  }
  return proto;
}

std::string wrapped(uint32_t field, const std::string& message) {
  std::string proto;
  Writer(proto).add_message(field, message);
  return proto;
}

class ModelWriter {
 public:
  std::string write(const Draft& draft, const FullModel& source) {
    for (const Graph::Port& port : draft.graph.inputs)
      names_.emplace(port.id, fmt::format("input_{}", names_.size()));
    for (size_t i = 0; i < draft.graph.outputs.size(); ++i)
      names_.emplace(draft.graph.outputs[i].id, fmt::format("output_{}", i));
    std::string graph = graph_proto(draft.graph);
    for (const auto& [id, tensor] : draft.constants)
      Writer(graph).add_message(5, tensor_proto(tensor, name(id)));
    std::string proto;
    Writer writer(proto);
    writer.add_int64(1, std::max(source.ir_version, kOldestIrVersion));
    writer.add_string(2, "cc-subgraphs");
    writer.add_message(7, graph);
    for (const auto& [domain, version] : source.opsets) {
      if (!domains_.contains(domain)) continue;
      Writer import(writer, 8);
      import.add_string(1, domain);
      import.add_int64(2, version);
    }
    return proto;
  }

 private:
  std::string name(Id id) {
    return id == kAbsent ? "" : names_.emplace(id, fmt::format("v{}", names_.size())).first->second;
  }

  static void add_port(Writer& graph, uint32_t field, const std::string& port_name, const std::string& type) {
    Writer port(graph, field);
    port.add_string(1, port_name);
    if (!type.empty()) port.add_message(2, type);
  }

  std::string graph_proto(const Graph& graph) {
    std::string proto;
    Writer writer(proto);
    std::set<Id> made;
    for (const Operation& node : graph.nodes) {
      writer.add_message(1, node_proto(node));
      made.insert(node.outputs.begin(), node.outputs.end());
    }
    writer.add_string(2, "piece");
    for (const Graph::Port& port : graph.inputs) add_port(writer, 11, name(port.id), port.type);
    for (const Graph::Port& port : graph.outputs) {
      // A body's output must come from one of its own nodes, so add an Identity where it does not.
      const Id output = made.erase(port.id) != 0 ? port.id : spare_id_--;
      if (output != port.id) writer.add_message(1, node_proto({"Identity", {port.id}, {output}}));
      add_port(writer, 12, name(output), port.type);
    }
    return proto;
  }

  std::string node_proto(const Operation& node) {
    std::string proto;
    Writer writer(proto);
    for (const Id input : node.inputs) writer.add_string(1, name(input));
    for (const Id output : node.outputs) writer.add_string(2, name(output));
    writer.add_string(4, node.op);
    for (const Attribute& attribute : node.attributes) {
      writer.add_message(
          5, attribute_proto(attribute) + (attribute.body ? wrapped(6, graph_proto(*attribute.body)) : ""));
    }
    if (!node.domain.empty()) writer.add_string(7, node.domain);
    domains_.insert(node.domain);
    return proto;
  }

  std::unordered_map<Id, std::string> names_;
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

std::string value_proto(const Value& value) {
  if (value.kind == ValueKind::kTensor) return tensor_proto(value.tensors[0], value.name);
  std::string proto;
  Writer writer(proto);
  writer.add_string(1, value.name);
  writer.add_int32(2, 1);  // of tensors
  for (const Tensor& tensor : value.tensors) writer.add_message(kTensorValues, tensor_proto(tensor, ""));
  return proto;
}

std::string type_proto(const Value& value, const Shape& shape) {
  std::string tensor;
  Writer writer(tensor);
  writer.add_int32(1, value.type == WHITTLE_UNDEFINED ? WHITTLE_FLOAT32 : value.type);
  if (value.kind != ValueKind::kTensor)
    return wrapped(value.kind == ValueKind::kSequence ? 4 : 9, wrapped(1, wrapped(1, tensor)));
  std::string dims;
  for (const int64_t size : shape) {
    std::string dim;
    if (size >= 0) Writer(dim).add_int64(1, size);
    dims += wrapped(1, dim);
  }
  writer.add_message(2, dims);
  return wrapped(1, tensor);
}

std::string attribute_proto(const Attribute& attribute) {
  std::string proto = attribute.others;
  Writer writer(proto);
  writer.add_string(1, attribute.name);
  if (attribute.integer) writer.add_int64(3, *attribute.integer);
  if (attribute.tensor) writer.add_message(5, tensor_proto(attribute.tensor->read(), ""));
  for (const float value : attribute.floats) writer.add_float(7, value);
  for (const int64_t value : attribute.integers) writer.add_int64(8, value);
  writer.add_int32(20, attribute.type);
  return proto;
}

}  // namespace tools::subgraphs
