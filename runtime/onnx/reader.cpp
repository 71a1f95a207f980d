// Reads graphs, nodes and functions. A graph is read in sweeps: names first, since a node may use a value
// that a later node makes, then nodes, and last the initializers that turned out to be used.
//
// The functions that nested graphs recurse through keep little on the stack. Work that needs more stack is in
// separate functions, which are not inlined.
#include "onnx/reader.hpp"

#include "graph/features.hpp"
#include "onnx/scope.hpp"
#include "onnx/source.hpp"

namespace whittle {
namespace {

constexpr int kMostNesting = 64;
constexpr size_t kMostNodes = 4'000'000;
constexpr int64_t kFirstIrWithDefaults = 4;

enum ModelField : uint8_t {
  kIrVersion = tag_of(1, kVarint),
  kModelGraph = tag_of(7),
  kModelOpset = tag_of(8),
  kModelFunction = tag_of(25),
};
enum OpsetField : uint8_t { kOpsetDomain = tag_of(1), kOpsetVersion = tag_of(2, kVarint) };
enum GraphField : uint8_t {
  kGraphNode = tag_of(1),
  kInitializer = tag_of(5),
  kGraphInput = tag_of(11),
  kGraphOutput = tag_of(12),
  kValueInfo = tag_of(13),
  kSparseInitializer = tag_of(15),
};
enum PortField : uint8_t { kPortName = tag_of(1), kPortType = tag_of(2) };
enum NodeField : uint8_t {
  kInput = tag_of(1),
  kOutput = tag_of(2),
  kNodeName = tag_of(3),
  kOpType = tag_of(4),
  kAttribute = tag_of(5),
  kNodeDomain = tag_of(7),
  kNodeOverload = tag_of(8),
};
enum FunctionField : uint8_t {
  kFunctionName = tag_of(1),
  kFunctionInput = tag_of(4),
  kFunctionOutput = tag_of(5),
  kFunctionNode = tag_of(7),
  kFunctionOpset = tag_of(9),
  kFunctionDomain = tag_of(10),
  kFunctionDefault = tag_of(11),
  kFunctionOverload = tag_of(13),
};
enum AttributeField : uint8_t { kAttributeName = tag_of(1), kReference = tag_of(21) };

// The version of each Domain.
struct Opsets {
  int16_t of[sizeof(kLatestOpsets)];
};

struct Function {
  const char* domain;
  Bytes name;
  Bytes overload;
  Bytes message;
  // The next function in the same hash bucket.
  const Function* next;
};

// The context that nodes are read in: the model itself, or one call of a function. It determines their opsets
// and what their attribute references mean.
struct Frame {
  Opsets opsets;
  Bytes function;
  Bytes call;
  const Frame* caller = nullptr;
};

Domain domain_named(const char* name) {
  if (*name == '\0') return Domain::onnx;
  int domain = 0;
  for (const char* known = kDomainNames; *known != '\0' && !same(known, name);
       known += __builtin_strlen(known) + 1)
    ++domain;
  return static_cast<Domain>(domain);
}

class Reader {
 public:
  explicit Reader(Source& source) : source_(source), region_(source.region) {}

  Status read_model() {
    const Message model = source_.origin.bytes;
    Frame frame{};
    // As in onnxruntime, a domain that nothing imports has its latest version.
    for (size_t domain = 0; domain < sizeof(kLatestOpsets); ++domain)
      frame.opsets.of[domain] = kLatestOpsets[domain];
    // Files from before opsets existed import none.
    if (!read_opsets(model, kModelOpset, frame.opsets)) frame.opsets.of[0] = 1;
    has_defaults_ = static_cast<int64_t>(source_.number(model, kIrVersion)) >= kFirstIrWithDefaults;
    TRY(read_functions(model));
    const Message graph = source_.child(model, kModelGraph);
    source_.damaged |= graph.bytes.empty() && graph.next == nullptr;
    if (source_.damaged) return {};
    read_metadata(source_, model, graph);
    Scope scope(source_.model.graph, nullptr);
    return read_graph(graph, scope, frame);
  }

 private:
  // Functions are hashed by name and overload, since an exporter may write one for each layer.
  const Function*& bucket_of(Bytes name, Bytes overload) {
    return functions_[(hash_of(name) + hash_of(overload)) % functions_.size()];
  }

  Status read_functions(const Message& model) {
    size_t count = 0;
    for (Fields field(source_, model); field.next(kModelFunction);) ++count;
    TRY(region_.array(count, functions_));
    for (Fields field(source_, model); field.next(kModelFunction);) {
      const Bytes name = source_.chars(field.bytes, kFunctionName);
      const Bytes overload = source_.chars(field.bytes, kFunctionOverload);
      const Function*& first = bucket_of(name, overload);
      first = region_.make<Function>(source_.text(field.bytes, kFunctionDomain), name, overload, field.bytes,
                                     first);
    }
    return {};
  }

  // Returns the model-local function that the node calls, or null.
  [[gnu::noinline]] const Function* function_for(Bytes message, const Node& node) {
    if (functions_.empty()) return nullptr;
    const Bytes name = source_.chars(message, kOpType);
    const Bytes overload = source_.chars(message, kNodeOverload);
    const Function* function = bucket_of(name, overload);
    for (; function != nullptr; function = function->next) {
      region_.spend(message.size());
      if (same(function->name, name) && same(function->overload, overload) &&
          same(function->domain, node.domain_name))
        break;
    }
    return function;
  }

  // Returns false if the message imports no opsets.
  [[gnu::noinline]] bool read_opsets(const Message& message, uint32_t tag, Opsets& opsets) {
    bool any = false;
    for (Fields import(source_, message); import.next(tag); any = true) {
      const auto version = static_cast<int64_t>(source_.number(import.bytes, kOpsetVersion));
      opsets.of[static_cast<int>(domain_named(source_.text(import.bytes, kOpsetDomain)))] =
          static_cast<int16_t>(clamp(version, 0, 9999));
    }
    return any;
  }

  // If several constants have the same name, the last one counts, as in onnxruntime.
  Status define(Scope& scope, Bytes name, Binding::Kind kind) {
    const Binding* earlier = scope.find(name);
    REQUIRE(earlier == nullptr || (earlier->kind != Binding::kVariable && kind != Binding::kVariable),
            "value '%s' is defined twice", source_.text(name));
    Value* value = scope.graph().add_value();
    value->name = source_.text(name);
    scope.bind(name, value, kind);
    return {};
  }

  Status use(Scope& scope, Bytes name, Value*& value) {
    value = scope.resolve(name);
    REQUIRE(value != nullptr, "value '%s' is used but never defined", source_.text(name));
    if (value == &skipped_) value = nullptr;
    return {};
  }

  // In onnxruntime's order: dense initializers, then sparse ones.
  Status for_each_initializer(const Message& graph, FunctionRef<Status(Bytes, Bytes, bool)> visit) {
    for (const bool sparse : {false, true}) {
      for (Fields field(source_, graph); field.next(sparse ? kSparseInitializer : kInitializer);)
        TRY(visit(tensor_name(source_, field.bytes, sparse), field.bytes, sparse));
    }
    return {};
  }

  [[gnu::noinline]] Status define_outputs(const Message& message, uint32_t tag, Scope& scope) {
    for (Fields node(source_, message); node.next(tag);) {
      const bool constant = spells(source_.chars(node.bytes, kOpType), "Constant");
      for (Fields output(source_, node.bytes); output.next(kOutput);) {
        if (output.bytes.empty()) continue;
        TRY(define(scope, output.chars(), constant ? Binding::kConstantNode : Binding::kVariable));
      }
    }
    return {};
  }

  // Returns the name.
  Bytes read_port(Bytes message, Port& port) {
    const Bytes name = source_.chars(message, kPortName);
    port.name = source_.text(name);
    read_type(source_, source_.child(message, kPortType), port);
    return name;
  }

  // An input without a type may have one in the graph's value_info.
  void type_from_notes(const Message& message, Bytes name, Port& port) {
    for (Fields note(source_, message); !port.type.known() && note.next(kValueInfo);) {
      if (same(source_.chars(note.bytes, kPortName), name)) read_port(note.bytes, port = {});
    }
  }

  [[gnu::noinline]] Status begin_graph(const Message& message, Scope& scope) {
    Model& model = source_.model;
    const bool is_main = &scope.graph() == &model.graph;
    TRY(for_each_initializer(
        message, [&](Bytes name, Bytes, bool) { return define(scope, name, Binding::kInitializer); }));
    TRY(define_outputs(message, kGraphNode, scope));
    for (Fields input(source_, message); input.next(kGraphInput);) {
      Port port;
      const Bytes name = read_port(input.bytes, port);
      Binding* constant = scope.find(name);
      if (constant == nullptr || constant->kind == Binding::kVariable) {
        TRY(define(scope, name, Binding::kVariable));
        if (is_main) type_from_notes(message, name, port);
        port.value = scope.find(name)->value;
        scope.graph().inputs.push(region_, port);
      } else if (is_main && constant->kind == Binding::kInitializer && has_defaults_) {
        constant->kind = Binding::kOverridable;
        port.value = scope.resolve(name);
        model.overridable.push(region_, port);
      } else if (is_main) {
        model.constant_inputs.push(region_, port.name);
      }
    }
    return {};
  }

  [[gnu::noinline]] Status end_graph(const Message& message, Scope& scope) {
    Graph& graph = scope.graph();
    for (Fields output(source_, message); output.next(kGraphOutput);) {
      Port& port = graph.outputs.push(region_, {});
      TRY(use(scope, read_port(output.bytes, port), port.value));
      REQUIRE(port.value != nullptr, "output '%s' has no value", port.name);
    }
    return for_each_initializer(message, [&](Bytes name, Bytes tensor, bool sparse) -> Status {
      const Binding* binding = scope.find(name);
      if (binding == nullptr || !binding->used || binding->name.begin() != name.begin()) return {};
      TensorFromFile read;
      read.may_wait = true;
      TRY(read_tensor(source_, tensor, sparse, read));
      binding->value->type.element = read.type;
      binding->value->stored = read.stored;
      if (read.tensor.present()) graph.set_constant(*binding->value, read.tensor);
      return {};
    });
  }

  Status read_graph(const Message& message, Scope& scope, const Frame& frame) {
    TRY(begin_graph(message, scope));
    TRY(read_nodes(message, kGraphNode, scope, frame));
    return end_graph(message, scope);
  }

  Status read_nodes(const Message& message, uint32_t tag, Scope& scope, const Frame& frame) {
    REQUIRE(++nesting_ <= kMostNesting, "graphs and functions may nest at most %d deep", kMostNesting);
    for (Fields field(source_, message); field.next(tag);) {
      REQUIRE(++node_count_ <= kMostNodes, "a model may have at most %zu nodes", kMostNodes);
      Node& node = *region_.make<Node>();
      TRY(node.blame(read_node(field.bytes, scope, frame, node)));
    }
    --nesting_;
    return {};
  }

  [[gnu::noinline]] Status read_operands(Bytes message, Scope& scope, Node& node) {
    node.op = source_.text(message, kOpType);
    node.name = source_.text(message, kNodeName);
    node.domain_name = source_.text(message, kNodeDomain);
    node.domain = domain_named(node.domain_name);
    if (node.domain == Domain::onnx) node.domain_name = "";
    for (Fields field(source_, message); field.next();) {
      if (field.tag == kOutput) {
        const Binding* bound = field.bytes.empty() ? nullptr : scope.find(field.chars());
        Value* output = node.outputs.push(region_, bound != nullptr ? bound->value : nullptr);
        if (output != nullptr) output->producer = &node;
      } else if (field.tag == kInput) {
        Value*& input = node.inputs.push(region_, nullptr);
        if (!field.bytes.empty()) TRY(use(scope, field.chars(), input));
      }
    }
    return {};
  }

  Status read_node(Bytes message, Scope& scope, const Frame& frame, Node& node) {
    TRY(read_operands(message, scope, node));
    if (const Function* function = function_for(message, node)) {
      if (WHITTLE_FEATURE(source_.model, "functions", node.label()))
        return inline_call(node, scope.graph(), {frame.opsets, function->message, message, &frame});
      node.refused = true;
    }
    node.opset = frame.opsets.of[static_cast<int>(node.domain)];
    for (Fields field(source_, message); field.next(kAttribute);)
      TRY(read_attribute(field.bytes, scope, frame, node));
    scope.graph().nodes.push(region_, &node);
    return {};
  }

  // The body's nodes join the caller's graph, and `call` is left out of it.
  [[gnu::noinline]] Status inline_call(const Node& call, Graph& graph, Frame callee) {
    const Message body = callee.function;
    read_opsets(body, kFunctionOpset, callee.opsets);
    Scope scope(graph, nullptr);
    size_t inputs = 0;
    for (Fields field(source_, body); field.next(kFunctionInput);) {
      Value* argument = call.input(inputs++);
      scope.bind(field.chars(), argument != nullptr ? argument : &skipped_);
    }
    TRY(define_outputs(body, kFunctionNode, scope));
    const bool was_in_function = source_.in_function;
    source_.in_function = true;
    TRY(read_nodes(body, kFunctionNode, scope, callee));
    source_.in_function = was_in_function;
    size_t outputs = 0;
    for (Fields field(source_, body); field.next(kFunctionOutput);) {
      Value* output = call.output(outputs++);
      if (output == nullptr) continue;
      Value* result = nullptr;
      TRY(use(scope, field.chars(), result));
      result = current(result);
      REQUIRE(result != nullptr && result != output, "output '%s' has no value", output->name);
      redirect(*output, result);
    }
    REQUIRE(call.inputs.size() <= inputs && call.outputs.size() <= outputs,
            "it has more operands than its function");
    return {};
  }

  Bytes attribute_named(Bytes message, uint32_t tag, Bytes name) {
    for (Fields field(source_, message); field.next(tag);) {
      if (same(source_.chars(field.bytes, kAttributeName), name)) return field.bytes;
    }
    return {};
  }

  // Follows ref_attr_name to the attribute that the function's caller gave, or else to its default. Returns
  // empty bytes if there is neither.
  [[gnu::noinline]] Bytes dereference(Bytes message, const Frame*& frame) {
    const Bytes name = frame->caller != nullptr ? source_.chars(message, kReference) : Bytes();
    if (name.empty()) return message;
    const Frame* given_in = frame->caller;
    const Bytes given = dereference(attribute_named(frame->call, kAttribute, name), given_in);
    if (given.empty()) return attribute_named(frame->function, kFunctionDefault, name);
    frame = given_in;
    return given;
  }

  Status read_attribute(Bytes message, Scope& scope, const Frame& written_in, Node& node) {
    const char* name = source_.text(message, kAttributeName);
    // ONNX reserves names that start with two underscores for tools. consumed_inputs was a hint in the first
    // opsets.
    if ((name[0] == '_' && name[1] == '_') || same(name, "consumed_inputs")) return {};
    const Frame* frame = &written_in;
    if (CC_KEPT(features, "functions")) message = dereference(message, frame);
    if (message.empty()) return {};

    Attribute& attribute = node.attributes.push(region_, {});
    attribute.name = name;
    Message body;
    TRY(read_attribute_value(source_, message, attribute, body, node.refused));
    if (attribute.kind != Attribute::Kind::graph) return {};

    Graph& graph = *region_.make<Graph>();
    graph.model = &source_.model;
    attribute.data = &graph;
    attribute.count = 1;
    Scope inner(graph, &scope);
    TRY(read_graph(body, inner, *frame));
    graph.first_capture = node.inputs.size();
    for (Value* captured : inner.captured())
      node.inputs.push(region_, captured == &skipped_ ? nullptr : captured);
    node.capture_count += graph.captures.size();
    node.traits = kImpure;
    return {};
  }

  Source& source_;
  Region& region_;
  Span<const Function*> functions_;
  // What a function's parameter is bound to when the call skips it.
  Value skipped_;
  // Whether an initializer that is listed as an input is that input's default.
  bool has_defaults_ = false;
  int nesting_ = 0;
  size_t node_count_ = 0;
};

// Guesses what a file that does not parse really is, for the error message.
const char* what_it_is(Bytes bytes) {
  const auto has = [&](size_t offset, const char* text) {
    const size_t size = __builtin_strlen(text);
    return offset + size <= bytes.size() && spells({bytes.begin() + offset, size}, text);
  };
  if (bytes.empty()) return "empty";
  if (has(0, "version https:")) return "a Git LFS pointer; fetch the model with 'git lfs pull'";
  if (has(0, "<")) return "an HTML or XML page";
  if (has(4, "ORTM")) return "in onnxruntime's .ort format";
  if (has(0, "PK")) return "a zip archive, such as a PyTorch checkpoint";
  return has(0, "\x08") ? "cut short or damaged" : "some other kind of file";
}

}  // namespace

Status read_model(const Origin& origin, Model& model) {
  Source source{{model.region, origin.file}, model, origin};
  Status status = Reader(source).read_model();
  if (source.damaged || source.unreadable) {
    status.discard();
    status = source.unreadable ? fail(Code::io_error, "a part of the file cannot be read")
                               : invalid("not an ONNX model: it is %s", what_it_is(origin.bytes));
  }
  for (Port& port : model.overridable) port.type = port.value->type;
  if (origin.file != nullptr) origin.file->empty_copy();
  return status;
}

}  // namespace whittle
