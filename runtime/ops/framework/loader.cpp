#include "ops/framework/loader.hpp"

#include <cstring>

#include "graph/features.hpp"
#include "ops/framework/registry.hpp"
#include "ops/framework/setup.hpp"
#include "ops/framework/signature.hpp"

namespace whittle {
namespace {

// No operator has even half this many attributes. The limit matters because passes look attributes up often,
// by linear search.
constexpr size_t kMostAttributes = 64;

// The runtime looks for faults of its own in the instrumented build and in builds with AddressSanitizer,
// which between them load every test's model.
constexpr bool kChecksItself = CC_MODE == CC_MODE_COLLECT || kSeparateAllocations;

bool holds_half(const Value* value) { return value != nullptr && is_half(value->type.element); }

// `what` starts with the operator's name, and gets its domain put before it.
void refuse_operator(Model& model, const Node& node, Status what) {
  model.refusals.add(*node.domain_name != '\0' ? what.within("%s.", node.domain_name) : what, node.label());
}

// Refuses a node whose operator, or whose opset of it, is not implemented.
void check_implemented(Model& model, const Operator& found, Node& node) {
  const bool too_old = node.opset < found.first_opset;
  if (node.refused ||
      (found.exists() && !too_old && node.opset <= kLatestOpsets[static_cast<int>(node.domain)]))
    return;
  node.refused = true;
  if (!kFunctions && model.has_unread_functions && !found.exists()) return;
  if (same(node.domain_name, "com.microsoft.nchwc")) {
    return model.refusals.add(
        fail(Code::not_implemented, "%s, a layout for one CPU: save the model at ORT_ENABLE_EXTENDED",
             node.domain_name),
        node.label());
  }
  refuse_operator(model, node,
                  fail(Code::not_implemented,
                       !found.exists()   ? "%s"
                       : node.opset == 0 ? "%s, whose domain has no opset in the model"
                       : too_old         ? "%s of opset %d (it needs opset %d)"
                                         : "%s of opset %d",
                       node.op, node.opset, found.first_opset));
}

// Whether the node runs in f32 instead of f16 or bf16. A node that computes always does. A node that only
// moves data does if an input was rounded from f32, since rounding in the middle of a chain could overflow.
bool runs_widened(const Operator& found, const Node& node) {
  const char* signature = found.signature;
  const bool computes = signature[0] == '~';
  // A scatter with a reduction has kernels of its own for these types.
  const bool moves = kHalfFloats && (found.traits & kHasLowering) == 0 &&
                     std::strchr(signature, 'S') == nullptr && std::strchr(signature, ':')[1] == 'T' &&
                     same(node.get_string("reduction", "none"), "none");
  bool widened = false;
  for (const Value* input : node.inputs)
    widened |= holds_half(input) && (computes || (moves && input->rounded));
  return widened;
}

Status check_attributes(const Node& node) {
  for (const Attribute& attribute : node.attributes)
    REQUIRE(attribute.read, "attribute '%s' is unknown or has the wrong type", attribute.name);
  return {};
}

Node& make_cast(const Graph& graph, const Node& origin, Value* value, DType to) {
  return graph.make_node("Cast", {value}, origin)
      ->set_ints(graph.model->region, "to", {static_cast<int>(to)});
}

// A Cast of a rounded result to another number type starts from the unrounded one, as in onnxruntime. So does
// Shape, for which a whole tensor would otherwise be rounded in vain.
void bypass_rounding(Region& region, Node& node) {
  Value* input = node.input(0);
  if (input == nullptr || !input->rounded) return;
  const DType to = node.is("Cast") ? dtype_from_onnx(node.get_int("to", 0)) : DType::undefined;
  if (node.is("Shape") || (to != DType::undefined && to != DType::string && to != input->type.element))
    node.set_input(region, 0, input->wide);
}

}  // namespace

Loader::Loader(Model& loading, const LoadOptions& given, Compile compile)
    : model(loading), options(given), budget(loading), compile_(compile) {
  model.refusals.unoptimized = !options.optimize;
}

Status Loader::check_counts(const Graph& graph) {
  if (kChecksItself && !graph.counts_are_right())
    return fail(Code::not_implemented, "a fault in Whittle has miscounted the uses of a value");
  return {};
}

Status Loader::lower(Graph& graph) {
  const List<Node*> nodes = graph.nodes;
  graph.nodes = {};
  for (Node* node : nodes) TRY(node->blame(lower(graph, *node)));
  for (const Port& port : graph.outputs)
    REQUIRE(!kFunctions || !current(port.value)->skipped, "output '%s' is an input that was skipped",
            port.name);
  TRY(check_counts(graph));
  graph.link();
  return {};
}

Status Loader::lower(Graph& graph, Node& node) {
  // What a node costs from the region's allowance. Running the passes on a node and preparing it take about
  // as long as building that many bytes of the graph.
  constexpr size_t kNodeCost = 1024;
  model.region.spend(kNodeCost);
  TRY(model.region.check());
  REQUIRE(node.attributes.size() <= kMostAttributes, "it has more than %zu attributes", kMostAttributes);
  for (size_t index = 0; index < node.inputs.size(); ++index) {
    Value* input = current(node.inputs[index]);
    node.set_input(model.region, index, kFunctions && input != nullptr && input->skipped ? nullptr : input);
  }
  for (Value*& output : node.outputs) {
    if (output == nullptr) (output = graph.add_value())->producer = &node;
    TRY(model.region.check());
  }

  const Operator found = find_operator(node.domain, node.op);
  check_implemented(model, found, node);
  if (found.exists()) {
    const Status status = apply_signature(found.signature, node);
    // A signature mismatch is ignored for a refused node, since its opset may well have other operands.
    if (!node.refused) TRY(status);
    status.discard();
    if (status.ok() && runs_widened(found, node)) {
      if (WHITTLE_FEATURE(model, "half_floats", node.label())) return lower_widened(graph, node);
      // The operator must not see these types, so it takes its step only to be listed as missing.
      if (found.entry().function == nullptr) TRY(take_step(graph, node));
      node.refused = true;
    }
    if (kHalfFloats) bypass_rounding(model.region, node);
    node.traits |= found.traits;
    if (node.has(kHasLowering)) TRY(take_step(graph, node));
    // A node that was expanded is never prepared, so its attributes are checked here.
    if (!node.refused && !node.outputs.empty() && node.outputs[0]->replacement != nullptr)
      TRY(check_attributes(node));
  }
  if (node.refused) TRY(look_past(node));
  for (const Value* output : node.outputs) supports(model, output->type, node.label());
  node.lowered = true;
  graph.nodes.push(model.region, &node);
  return {};
}

// Sets `value.wide`, the value's f32 form. If a Cast made the value, the Cast's own input is converted to f32
// instead, as in onnxruntime.
Status Loader::widen(Graph& graph, const Node& user, Value& value) {
  if (value.wide != nullptr) return {};
  const Node* cast = value.producer;
  Node& conversion =
      make_cast(graph, user, cast != nullptr && cast->is("Cast") ? cast->input(0) : &value, DType::f32);
  TRY(lower(graph, conversion));
  value.wide = current(conversion.outputs[0]);
  value.wide->from_f16 |= value.constant != nullptr && value.type.element == DType::f16;
  return {};
}

// Makes the node take and give f32, and adds a Cast that rounds each result. Users that also run in f32
// bypass that Cast.
Status Loader::lower_widened(Graph& graph, Node& node) {
  node.name = node.label();
  for (size_t index = 0; index < node.inputs.size(); ++index) {
    Value* input = node.inputs[index];
    if (!holds_half(input)) continue;
    TRY(widen(graph, node, *input));
    node.set_input(model.region, index, input->wide);
  }
  List<Node*> roundings;
  for (Value*& output : node.outputs) {
    if (!holds_half(output)) continue;
    TRY(model.region.check());
    Value* narrow = output;
    output = graph.add_value();
    output->name = narrow->name;
    output->producer = &node;
    if (narrow->uses == 0) continue;
    Node* rounding = roundings.push(model.region, &make_cast(graph, node, output, narrow->type.element));
    redirect(*narrow, rounding->outputs[0]);
  }
  TRY(lower(graph, node));
  for (Node* rounding : roundings) {
    TRY(lower(graph, *rounding));
    rounding->outputs[0]->wide = rounding->input(0);
    rounding->outputs[0]->rounded = true;
  }
  return {};
}

// Types a refused node's output where possible, and compiles its subgraphs. The load will fail, but the error
// should still list what the rest of the model needs.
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

// Calls the operator, which lowers the node or prepares it.
Status Loader::take_step(Graph& graph, Node& node) {
  if (node.refused) return {};
  bool typed = true;
  for (const Value* input : node.inputs) typed &= input == nullptr || input->type.known();

  const cc::Entry<Step> entry = find_operator(node.domain, node.op).entry();
  node.gate = entry.handle;
  Step* step = entry.find();
  if (step == nullptr) {
    const Value* first = node.input(0);
    const DType type = first != nullptr ? first->type.element : DType::undefined;
    refuse_operator(
        model, node,
        fail(Code::not_in_package, type != DType::undefined ? "%s on %s" : "%s", node.op, name_of(type)));
  }
  // A type is only unknown after a refusal.
  node.refused = step == nullptr || !typed;
  if (node.refused) return {};

  Setup setup(*this, graph, node);
  TRY(step(setup));
  return model.region.check();
}

Status Loader::prepare_activation(Graph& graph, const Fusion* fusion) {
  Node* activation = fusion != nullptr ? fusion->activation : nullptr;
  if (activation == nullptr) return {};
  TRY(activation->blame(prepare(graph, *activation)));
  REQUIRE(!kChecksItself || activation->refused || activation->unary != nullptr,
          "%s does not use bind_unary()", activation->op);
  return {};
}

Status Loader::prepare(Graph& graph, Node& node) {
  if (node.kernel.run != nullptr) return {};
  TRY(prepare_activation(graph, &node.fusion));
  TRY(prepare_activation(graph, node.fusion.expansion));
  TRY(take_step(graph, node));
  if (node.refused) return {};
  TRY(check_attributes(node));
  for (const Value* constant : consumed_) constant->free_if_unused();
  consumed_.truncate(0);
  for (Value* input : node.inputs) {
    if (input != nullptr) TRY(input->fetch());
  }
  return {};
}

Status Loader::compile_subgraph(Node& owner, Graph& graph) {
  for (size_t index = 0; index < graph.captures.size(); ++index) {
    Value* outer = owner.inputs[graph.first_capture + index];
    Value& inner = *graph.captures[index];
    inner.skipped = outer == nullptr;
    if (inner.skipped) continue;
    inner.type = outer->type;
    if (outer->constant != nullptr) {
      TRY(model.region.check());
      TRY(outer->fetch());
      graph.set_constant(inner, *outer->constant);
      inner.outer = outer->outer != nullptr ? outer->outer : outer;
      owner.set_input(model.region, graph.first_capture + index, nullptr);
    }
  }
  graph.compiled = true;
  return compile_(*this, graph);
}

}  // namespace whittle
