#include "ops/framework/loader.hpp"

#include <cstring>

#include "ops/framework/registry.hpp"
#include "ops/framework/setup.hpp"
#include "ops/framework/signature.hpp"

namespace whittle {
namespace {

constexpr int kLatestMlOpset = 5;

int latest_opset(Domain domain) {
  if (domain == Domain::ml) return kLatestMlOpset;
  return domain == Domain::preview || domain == Domain::training ? 1 : kLatestOpset;
}

bool holds_half(const Value* value) { return value != nullptr && is_half(value->type.element); }

}  // namespace

Status Loader::lower(Graph& graph) {
  const List<Node*> nodes = graph.nodes;
  graph.nodes = {};
  for (Node* node : nodes) TRY(node->blame(lower(graph, *node)));
  graph.link();
  return {};
}

Status Loader::lower(Graph& graph, Node& node) {
  for (Value*& input : node.inputs) input = current(input);
  for (Value*& output : node.outputs) {
    if (output == nullptr) (output = graph.add_value())->producer = &node;
  }

  const Operator found = find_operator(node.domain, node.op);
  if (!node.refused && (!found.exists() || node.opset > latest_opset(node.domain))) {
    model.refusals.add(Code::not_implemented, node.label(), found.exists() ? "%s%s%s of opset %d" : "%s%s%s",
                       node.domain_name, *node.domain_name != '\0' ? "." : "", node.op, node.opset);
    node.refused = true;
  }
  if (found.exists()) {
    REQUIRE(node.opset > 0, "the model imports no opset for its domain");
    REQUIRE(node.opset >= found.first_opset, "it needs opset %d, but the model imports %d", found.first_opset,
            node.opset);
    TRY(apply_signature(found.signature, node));
    if (found.signature[0] == '~') {
      for (const Value* input : node.inputs) {
        if (holds_half(input)) return lower_widened(graph, node);
      }
    }
    node.impure |= std::strchr(found.signature, '$') != nullptr;
    if (std::strpbrk(found.signature, "!?") != nullptr) TRY(prepare(graph, node));
  }
  if (node.refused) TRY(look_past(node));
  node.lowered = true;
  graph.nodes.push(model.region, &node);
  return {};
}

Status Loader::lower_widened(Graph& graph, Node& node) {
  const auto cast = [&](Value* value, DType to, Value*& result) {
    Node& conversion =
        graph.make_node("Cast", {value}, node)->set_ints(model.region, "to", {static_cast<int>(to)});
    const Status status = lower(graph, conversion);
    result = current(conversion.outputs[0]);
    return status;
  };
  for (Value*& input : node.inputs) {
    if (holds_half(input)) TRY(cast(input, DType::f32, input));
  }
  node.name = node.label();
  const List<Value*> narrow = node.outputs;
  node.outputs = {};
  for (Value* output : narrow) {
    Value* wide = node.outputs.push(model.region, holds_half(output) ? graph.add_value() : output);
    wide->producer = &node;
    wide->uses = output->uses;
  }
  TRY(lower(graph, node));
  for (size_t index = 0; index < narrow.size(); ++index) {
    if (narrow[index] == node.outputs[index]) continue;
    TRY(cast(node.outputs[index], narrow[index]->type.element, narrow[index]->replacement));
  }
  return {};
}

// The load will fail, but what the rest of the model needs should still be listed.
Status Loader::look_past(Node& refused) {
  if (Value* output = refused.output(0); output != nullptr && !output->type.known()) {
    const Tensor* value = refused.get_tensor("value");
    output->type.element = value != nullptr ? value->type() : dtype_from_onnx(refused.get_int("to", 0));
  }
  for (const Attribute& attribute : refused.attributes) {
    if (attribute.kind != Attribute::Kind::graph) continue;
    auto& graph = *static_cast<Graph*>(attribute.data);
    if (graph.compiled) continue;
    for (Port& port : graph.inputs) port.value->type = port.type;
    TRY(compile_subgraph(refused, graph));
  }
  return {};
}

Status Loader::prepare(Graph& graph, Node& node) {
  if (node.kernel.run != nullptr || node.refused) return {};
  bool typed = true;
  for (const Value* input : node.inputs) typed &= input == nullptr || input->type.known();

  Prepare* prepare_operator = find_operator(node.domain, node.op).prepare(node.gate);
  if (prepare_operator == nullptr) {
    const Value* first = node.input(0);
    model.refusals.add(Code::not_in_package, node.label(),
                       first != nullptr && first->type.known() ? "%s on %s" : "%s", node.op,
                       first != nullptr ? name_of(first->type.element) : "");
  }
  // A type is only unknown after a refusal.
  node.refused = prepare_operator == nullptr || !typed;
  if (node.refused) return {};

  Setup setup(*this, graph, node);
  TRY(prepare_operator(setup));
  for (Value* input : node.inputs) {
    if (input != nullptr && node.kernel.run != nullptr) TRY(input->fetch());
  }
  for (const Attribute& attribute : node.attributes) {
    REQUIRE(attribute.read || node.refused, "attribute '%s' is unknown or has the wrong type",
            attribute.name);
  }
  return {};
}

Status Loader::compile_subgraph(Node& owner, Graph& graph) {
  for (size_t index = 0; index < graph.captures.size(); ++index) {
    Value*& outer = owner.inputs[graph.first_capture + index];
    Value& inner = *graph.captures[index];
    REQUIRE(outer != nullptr, "its graph uses '%s', which was skipped", inner.name);
    inner.type = outer->type;
    if (outer->constant != nullptr) {
      TRY(outer->fetch());
      graph.set_constant(inner, *outer->constant);
      inner.outer = outer->outer != nullptr ? outer->outer : outer;
      outer = nullptr;
    }
  }
  graph.compiled = true;
  return compile_(*this, graph);
}

}  // namespace whittle
