// Reads graphs, nodes and functions. A graph is read in sweeps: names first, since a node may use a value
// that a later node makes, then nodes, and last the initializers that turned out to be used.
//
// The functions that nested graphs recurse through keep little on the stack. Work that needs more stack is in
// separate functions, which are not inlined.
#include "onnx/reader.hpp"

#include "base/texts.hpp"
#include "graph/features.hpp"
#include "onnx/scope.hpp"
#include "onnx/source.hpp"

namespace whittle {
namespace {

constexpr int kMostNesting = 64;
constexpr int kMostNodes = 4'000'000;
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
  Message message;
  // The next function in the same hash bucket.
  const Function* next;
};

// The context that nodes are read in: the model itself, or one call of a function. It determines their opsets
// and what their attribute references mean.
struct Frame {
  Opsets opsets;
  const Message* function = nullptr;
  const Message* call = nullptr;
  const Frame* caller = nullptr;
};

Domain domain_named(const char* name) {
  int domain = 0;
  for (const char* known = kDomainNames; *name != '\0' && *known != '\0' && !same(known, name);
       known = next_text(known))
    ++domain;
  return static_cast<Domain>(domain);
}

// Returns false if the message imports no opsets.
[[gnu::noinline]] bool read_opsets(const Message& message, uint32_t tag, Opsets& opsets) {
  bool any = false;
  for (Fields import(message); import.next(tag); any = true) {
    const auto version = static_cast<int64_t>(import.message.number(kOpsetVersion));
    opsets.of[static_cast<int>(domain_named(import.message.text(kOpsetDomain)))] =
        static_cast<int16_t>(clamp(version, 0, 9999));
  }
  return any;
}

Port& read_port(const Message& message, Port& port) {
  read_type(message, kPortType, message.text(kPortName), port);
  return port;
}

// An input without a type may have one in the graph's value_info.
void type_from_notes(const Message& graph, Bytes name, Port& port) {
  for (Fields note(graph); !port.type.known() && note.next(kValueInfo);) {
    if (same(note.message.chars(kPortName), name)) read_port(note.message, port);
  }
}

// Steps to a graph's next initializer, in onnxruntime's order: dense ones, then sparse ones.
bool next_initializer(const Message& graph, Fields& field, bool& sparse) {
  if (!sparse) {
    if (field.next(kInitializer)) return true;
    sparse = true;
    new (&field) Fields(graph);
  }
  return field.next(kSparseInitializer);
}

Message attribute_named(const Message& message, uint32_t tag, Bytes name) {
  for (Fields field(message); field.next(tag);) {
    if (same(field.message.chars(kAttributeName), name)) return field.message;
  }
  return {message.wire};
}

// Follows ref_attr_name to the attribute that the function's caller gave, or else to its default. Returns an
// empty message if there is neither.
[[gnu::noinline]] Message dereference(const Message& message, const Frame*& frame) {
  const Bytes name = frame->caller != nullptr ? message.chars(kReference) : Bytes();
  if (name.empty()) return message;
  const Frame* given_in = frame->caller;
  const Message given = dereference(attribute_named(*frame->call, kAttribute, name), given_in);
  if (given.bytes.empty()) return attribute_named(*frame->function, kFunctionDefault, name);
  frame = given_in;
  return given;
}

class Reader : public Source {
 public:
  Reader(const Origin& from, Model& into) : Source{{into.region, from.file}, into, from} {}

  Status read_model() {
    const Message message{this, origin.bytes};
    Frame frame{};
    // As in onnxruntime, a domain that nothing imports has its latest version.
    for (size_t domain = 0; domain < sizeof(kLatestOpsets); ++domain)
      frame.opsets.of[domain] = kLatestOpsets[domain];
    // Files from before opsets existed import none.
    if (!read_opsets(message, kModelOpset, frame.opsets)) frame.opsets.of[0] = 1;
    has_defaults_ = static_cast<int64_t>(message.number(kIrVersion)) >= kFirstIrWithDefaults;
    TRY(read_functions(message));
    const Message graph = message.child(kModelGraph);
    damaged |= graph.bytes.empty() && graph.next == nullptr;
    if (damaged) return {};
    read_metadata(message, graph);
    Scope scope(model.graph, nullptr);
    return read_graph(graph, scope, frame);
  }

 private:
  // Functions are hashed by name and overload, since an exporter may write one for each layer.
  const Function*& bucket_of(Bytes name, Bytes overload) {
    return functions_[(hash_of(name) + hash_of(overload)) % functions_.size()];
  }

  Status read_functions(const Message& message) {
    Fields field(message);
    if (!field.next(kModelFunction)) return {};
    if (!WHITTLE_FEATURE(model, "functions", field.message.text(kFunctionName))) {
      model.has_unread_functions = true;
      return {};
    }
    size_t count = 1;
    while (field.next(kModelFunction)) ++count;
    TRY(region.array(count, functions_));
    for (Fields function(message); function.next(kModelFunction);) {
      const Bytes name = function.message.chars(kFunctionName);
      const Bytes overload = function.message.chars(kFunctionOverload);
      const Function*& first = bucket_of(name, overload);
      first = region.make<Function>(function.message.text(kFunctionDomain), name, overload, function.message,
                                    first);
    }
    return {};
  }

  // Returns the model-local function that the node calls, or null.
  [[gnu::noinline]] const Function* function_for(const Message& message, const Node& node) {
    if (functions_.empty()) return nullptr;
    const Bytes name = message.chars(kOpType);
    const Bytes overload = message.chars(kNodeOverload);
    const Function* function = bucket_of(name, overload);
    for (; function != nullptr; function = function->next) {
      region.spend(message.bytes.size());
      if (same(function->name, name) && same(function->overload, overload) &&
          same(function->domain, node.domain_name))
        break;
    }
    return function;
  }

  // If several constants have the same name, the last one counts, as in onnxruntime.
  Status define(Scope& scope, Bytes name, Binding::Kind kind) {
    Value* value = scope.graph().add_value();
    value->name = text(name);
    const Binding* earlier = scope.find(name);
    REQUIRE(earlier == nullptr || (earlier->kind != Binding::kVariable && kind != Binding::kVariable),
            "value '%s' is defined twice", value->name);
    scope.bind(name, value, kind);
    return {};
  }

  Status use(Scope& scope, Bytes name, Value*& value) {
    value = scope.resolve(name);
    REQUIRE(value != nullptr, "value '%s' is used but never defined", text(name));
    if (kFunctions && value == skipped_) value = nullptr;
    return {};
  }

  Status define_outputs(const Message& message, uint32_t tag, Scope& scope) {
    for (Fields node(message); node.next(tag);) {
      const Binding::Kind kind =
          spells(node.message.chars(kOpType), "Constant") ? Binding::kConstantNode : Binding::kVariable;
      for (Fields output(node.message); output.next(kOutput);) {
        if (output.value != 0) TRY(define(scope, output.chars(), kind));
      }
    }
    return {};
  }

  [[gnu::noinline]] Status begin_graph(const Message& message, Scope& scope) {
    bool sparse = false;
    for (Fields field(message); next_initializer(message, field, sparse);)
      TRY(define(scope, tensor_name(field.message, sparse), Binding::kInitializer));
    TRY(define_outputs(message, kGraphNode, scope));
    const bool is_main = &scope.graph() == &model.graph;
    for (Fields input(message); input.next(kGraphInput);) {
      const Bytes name = input.message.chars(kPortName);
      Binding* constant = scope.find(name);
      List<Port>* ports = &scope.graph().inputs;
      if (constant == nullptr || constant->kind == Binding::kVariable) {
        TRY(define(scope, name, Binding::kVariable));
      } else if (!is_main) {
        continue;
      } else if (constant->kind == Binding::kInitializer && has_defaults_) {
        constant->kind = Binding::kOverridable;
        ports = &model.overridable;
      } else {
        ports = &model.constant_inputs;
      }
      Port& port = read_port(input.message, ports->grow(region));
      if (ports == &model.graph.inputs) type_from_notes(message, name, port);
      if (ports != &model.constant_inputs) port.value = scope.resolve(name);
    }
    return {};
  }

  [[gnu::noinline]] Status end_graph(const Message& message, Scope& scope) {
    Graph& graph = scope.graph();
    for (Fields output(message); output.next(kGraphOutput);) {
      Port& port = read_port(output.message, graph.outputs.grow(region));
      TRY(use(scope, output.message.chars(kPortName), port.value));
      REQUIRE(!kFunctions || port.value != nullptr, "output '%s' has no value", port.name);
    }
    bool sparse = false;
    for (Fields field(message); next_initializer(message, field, sparse);) {
      const Bytes name = tensor_name(field.message, sparse);
      const Binding* binding = scope.find(name);
      if (binding == nullptr || !binding->used || binding->name.begin() != name.begin()) continue;
      TensorFromFile read{.may_wait = true};
      TRY(read_tensor(field.message, sparse, read));
      Value& value = *binding->value;
      value.type.element = read.type;
      value.stored = read.stored;
      if (read.tensor->present()) graph.constants.push(region, &value)->constant = read.tensor;
    }
    return {};
  }

  Status read_graph(const Message& message, Scope& scope, const Frame& frame) {
    TRY(begin_graph(message, scope));
    TRY(read_nodes(message, kGraphNode, scope, frame));
    return end_graph(message, scope);
  }

  Status read_nodes(const Message& message, uint32_t tag, Scope& scope, const Frame& frame) {
    REQUIRE(++nesting_ <= kMostNesting, "graphs and functions may nest at most %d deep", kMostNesting);
    for (Fields field(message); field.next(tag);) {
      REQUIRE(++node_count_ <= kMostNodes, "a model may have at most %d nodes", kMostNodes);
      Node& node = scope.graph().make_node();
      TRY(node.blame(read_node(field.message, scope, frame, node)));
    }
    --nesting_;
    return {};
  }

  [[gnu::noinline]] Status read_operands(const Message& message, Scope& scope, Node& node) {
    node.op = message.text(kOpType);
    node.name = message.text(kNodeName);
    const char* domain_name = message.text(kNodeDomain);
    node.domain = domain_named(domain_name);
    if (node.domain != Domain::onnx) node.domain_name = domain_name;
    for (Fields field(message); field.next();) {
      if (field.tag != kOutput && field.tag != kInput) continue;
      Value*& value = (field.tag == kOutput ? node.outputs : node.inputs).push(region, nullptr);
      // An empty name skips the operand.
      if (field.value == 0) continue;
      TRY(use(scope, field.chars(), value));
      if (field.tag == kOutput && value != nullptr) value->producer = &node;
    }
    return {};
  }

  Status read_node(const Message& message, Scope& scope, const Frame& frame, Node& node) {
    TRY(read_operands(message, scope, node));
    if (const Function* function = kFunctions ? function_for(message, node) : nullptr)
      return inline_call(node, scope.graph(), {frame.opsets, &function->message, &message, &frame});
    node.opset = frame.opsets.of[static_cast<int>(node.domain)];
    for (Fields field(message); field.next(kAttribute);)
      TRY(read_attribute(field.message, scope, frame, node));
    scope.graph().nodes.push(region, &node);
    return {};
  }

  // The body's nodes join the caller's graph, and `call` is left out of it.
  [[gnu::noinline]] Status inline_call(const Node& call, Graph& graph, Frame callee) {
    const Message& body = *callee.function;
    read_opsets(body, kFunctionOpset, callee.opsets);
    Scope scope(graph, nullptr);
    if (skipped_ == nullptr) skipped_ = graph.add_value();
    size_t inputs = 0;
    for (Fields field(body); field.next(kFunctionInput);) {
      Value* argument = call.input(inputs++);
      scope.bind(field.chars(), argument != nullptr ? argument : skipped_);
    }
    TRY(define_outputs(body, kFunctionNode, scope));
    const bool was_in_function = in_function;
    in_function = true;
    TRY(read_nodes(body, kFunctionNode, scope, callee));
    in_function = was_in_function;
    size_t outputs = 0;
    for (Fields field(body); field.next(kFunctionOutput);) {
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

  Status read_attribute(Message& message, Scope& scope, const Frame& written_in, Node& node) {
    const char* name = message.text(kAttributeName);
    // ONNX reserves names that start with two underscores for tools. consumed_inputs was a hint in the first
    // opsets.
    if ((name[0] == '_' && name[1] == '_') || same(name, "consumed_inputs")) return {};
    const Frame* frame = &written_in;
    if (kFunctions) message = dereference(message, frame);
    if (message.bytes.empty()) return {};

    Attribute& attribute = node.add_attribute(region, name);
    TRY(read_attribute_value(message, attribute, node.refused));
    if (attribute.kind != Attribute::Kind::graph) return {};

    // A package without subgraphs reads them too, so that its refusal lists what their nodes need.
    Graph& graph = *region.make<Graph>();
    graph.model = &model;
    attribute.data = &graph;
    Scope inner(graph, &scope);
    TRY(read_graph(message.child(kAttributeGraph), inner, *frame));
    graph.first_capture = node.inputs.size();
    for (Value* captured : inner.captured())
      node.inputs.push(region, kFunctions && captured == skipped_ ? nullptr : captured);
    node.capture_count += graph.captures.size();
    node.traits = kImpure;
    return {};
  }

  Span<const Function*> functions_;
  // What a function's parameter is bound to when the call skips it.
  Value* skipped_ = nullptr;
  // Whether an initializer that is listed as an input is that input's default.
  bool has_defaults_ = false;
  int nesting_ = 0;
  int node_count_ = 0;
};

// Guesses what a file that does not parse really is, for the error message.
const char* what_it_is(Bytes bytes) {
  // Pairs of how a file starts and what it then is. A question mark stands for any byte.
  static constexpr char kGuesses[] =
      "version https:\0a Git LFS pointer; fetch the model with 'git lfs pull'\0"
      "<\0an HTML or XML page\0"
      "????ORTM\0in onnxruntime's .ort format\0"
      "PK\0a zip archive, such as a PyTorch checkpoint\0"
      "\x08\0cut short or damaged\0"
      "?\0some other kind of file\0"
      "\0empty";
  for (const char* start = kGuesses;; start = nth_text(start, 2)) {
    size_t at = 0;
    while (start[at] != '\0' && at < bytes.size() &&
           (start[at] == '?' || start[at] == static_cast<char>(bytes[at])))
      ++at;
    if (start[at] == '\0') return start + at + 1;
  }
}

}  // namespace

Status read_model(const Origin& origin, Model& model) {
  Reader reader(origin, model);
  Status status = reader.read_model();
  if (reader.damaged || reader.unreadable) {
    status.discard();
    status = reader.unreadable ? fail(Code::io_error, "a part of the file cannot be read")
                               : invalid("not an ONNX model: it is %s", what_it_is(origin.bytes));
  }
  // After an error, a port may have no value.
  if (status.ok() && !model.heap.load_failed()) {
    for (Port& port : model.overridable) port.type = port.value->type;
  }
  if (origin.file != nullptr) origin.file->empty_copy();
  return status;
}

}  // namespace whittle
