// The C API's errors, sessions and ports.
#include "api/handles.hpp"
#include "base/tensor_array.hpp"
#include "graph/features.hpp"
#include "session/session.hpp"

struct whittle_session : whittle::Session {};

namespace whittle {
namespace {

constexpr bool kBoolInputs = CC_KEPT(features, "bool_inputs");

static_assert(static_cast<int>(Code::cancelled) == WHITTLE_CANCELLED);

const Error& from_handle(const whittle_error* error) { return *reinterpret_cast<const Error*>(error); }
const Port& from_handle(const whittle_port* port) { return *reinterpret_cast<const Port*>(port); }

const whittle_port* port_at(const List<Port>& ports, size_t index) {
  return index < ports.size() ? reinterpret_cast<const whittle_port*>(&ports[index]) : nullptr;
}

// The size of the list if no port has the name.
size_t find_port(const List<Port>& ports, const char* name) {
  size_t index = 0;
  while (index < ports.size() && !same(ports[index].name, name)) ++index;
  return index;
}

whittle_error* open_session(const char* path, Bytes bytes, bool has_model, const char* const* options,
                            whittle_session** session) {
  if (session == nullptr) return to_handle(null_argument());
  Status status = create(*session);
  if (status.ok()) status = has_model ? (*session)->open(path, bytes, options) : null_argument();
  if (!status.ok()) {
    whittle_session_free(*session);
    *session = nullptr;
  }
  return to_handle(status);
}

// Any byte but 0 is true to C and to numpy, and some libraries write 255. The kernels expect 1.
Status normalize_bools(Tensor& tensor) {
  if (!kBoolInputs || tensor.type() != DType::boolean) return {};
  const Tensor given = tensor;
  if (given.is_sequence()) {
    if (!kSequences) return {};
    TRY(tensor.allocate_sequence({}, DType::boolean, given.count()));
    for (int64_t index = 0; index < given.count(); ++index)
      TRY(normalize_bools(tensor.items()[index] = given.items()[index]));
    return {};
  }
  using Words = uint64_t __attribute__((vector_size(16)));
  const uint8_t* next = given.data<uint8_t>();
  size_t left = given.bytes();
  // Several sums, so that the loads need not wait for each other.
  Words bits[4] = {};
  for (; left >= sizeof(bits); left -= sizeof(bits)) {
#pragma GCC unroll 4
    for (Words& sum : bits) {
      Words words;
      __builtin_memcpy(&words, next, sizeof(words));
      sum |= words;
      next += sizeof(words);
    }
  }
  const Words all = bits[0] | bits[1] | bits[2] | bits[3];
  uint64_t any = all[0] | all[1];
  for (const uint8_t byte : Span(next, left)) any |= byte;
  if ((any & ~uint64_t{0x0101010101010101}) == 0) return {};
  TRY(tensor.allocate({}, DType::boolean, given.shape()));
  for (size_t index = 0; index < given.bytes(); ++index)
    tensor.data<bool>()[index] = given.data<uint8_t>()[index] != 0;
  return {};
}

Status run_session(const Session& session, Span<const whittle_value* const> inputs, const size_t* chosen,
                   Span<whittle_value*> outputs, const int* stop) {
  const Graph& graph = session.model().graph;
  const size_t extra = inputs.size() - graph.inputs.size();
  const size_t ports = graph.outputs.size();
  if ((extra != 0 && extra != session.model().overridable.size()) ||
      (chosen == nullptr && outputs.size() != ports)) {
    return fail(Code::invalid_argument, "the model has %zu inputs and %zu outputs, not %zu and %zu",
                graph.inputs.size(), ports, inputs.size(), outputs.size());
  }
  const auto port_of = [&](size_t index) { return chosen != nullptr ? chosen[index] : index; };
  TensorArray all;
  TRY(all.allocate({}, inputs.size() + ports));
  Tensor* const fed = all.items().begin();
  Tensor* const destinations = fed + inputs.size();
  for (size_t index = 0; index < inputs.size(); ++index) {
    if (inputs[index] != nullptr) TRY(normalize_bools(fed[index] = inputs[index]->tensor));
  }
  size_t destination_count = 0;
  for (size_t index = 0; index < outputs.size(); ++index) {
    if (port_of(index) >= ports || destinations[port_of(index)].present())
      return fail(Code::invalid_argument, "output %zu does not exist, or already has memory", port_of(index));
    if (outputs[index] == nullptr) continue;
    destinations[port_of(index)] = outputs[index]->tensor;
    destination_count = ports;
  }
  const auto deliver = [&](Span<Tensor> results) {
    // A value is ours unless it is the one that the destination came from.
    const auto is_ours = [&](size_t index) {
      return outputs[index] == nullptr || !destinations[port_of(index)].present() ||
             outputs[index]->tensor.data() != destinations[port_of(index)].data();
    };
    Status status;
    for (size_t index = 0; index < outputs.size() && status.ok(); ++index) {
      if (outputs[index] == nullptr)
        status = export_value(&session.model().heap, results[port_of(index)], outputs[index]);
    }
    for (size_t index = 0; index < outputs.size(); ++index) {
      if (!is_ours(index)) continue;
      if (status.ok()) {
        disown(outputs[index]);
      } else {
        whittle_value_free(outputs[index]);
        outputs[index] = nullptr;
      }
    }
    return status;
  };
  return session.run({fed, inputs.size()}, deliver, {destinations, destination_count}, stop);
}

}  // namespace

Status null_argument() { return fail(Code::invalid_argument, "an argument is null"); }

}  // namespace whittle

using whittle::from_handle;

const char* whittle_version() { return WHITTLE_VERSION; }

whittle_code whittle_error_code(const whittle_error* error) {
  return error != nullptr ? static_cast<whittle_code>(from_handle(error).code) : WHITTLE_OK;
}
const char* whittle_error_message(const whittle_error* error) {
  return error != nullptr ? from_handle(error).message : "";
}
void whittle_error_free(whittle_error* error) {
  whittle::Status(reinterpret_cast<whittle::Error*>(error)).discard();
}

whittle_error* whittle_session_open(const char* path, const char* const* options, whittle_session** session) {
  return whittle::open_session(path, {}, path != nullptr, options, session);
}

whittle_error* whittle_session_open_memory(const void* bytes, size_t size, const char* const* options,
                                           whittle_session** session) {
  return whittle::open_session(nullptr, {static_cast<const uint8_t*>(bytes), size},
                               bytes != nullptr || size == 0, options, session);
}

void whittle_session_free(whittle_session* session) { whittle::destroy(session); }

const char* whittle_session_isa(const whittle_session* session) { return name_of(session->isa()); }
const whittle_metadata* whittle_session_metadata(const whittle_session* session) {
  static_assert(sizeof(whittle::Metadata) == sizeof(whittle_metadata) &&
                offsetof(whittle::Metadata, version) == offsetof(whittle_metadata, model_version));
  return reinterpret_cast<const whittle_metadata*>(&session->model().metadata);
}
size_t whittle_session_input_count(const whittle_session* session) {
  return session->model().graph.inputs.size();
}
size_t whittle_session_output_count(const whittle_session* session) {
  return session->model().graph.outputs.size();
}

const whittle_port* whittle_session_input(const whittle_session* session, size_t index) {
  return whittle::port_at(session->model().graph.inputs, index);
}

const whittle_port* whittle_session_output(const whittle_session* session, size_t index) {
  return whittle::port_at(session->model().graph.outputs, index);
}

const whittle_port* whittle_session_overridable(const whittle_session* session, size_t index) {
  return whittle::port_at(session->model().overridable, index);
}

whittle_error* whittle_session_find_input(const whittle_session* session, const char* name, size_t* index) {
  if (session == nullptr || name == nullptr || index == nullptr) return to_handle(whittle::null_argument());
  const whittle::Model& model = session->model();
  *index = whittle::find_port(model.graph.inputs, name);
  if (*index < model.graph.inputs.size()) return nullptr;
  const bool overridable = whittle::find_port(model.overridable, name) < model.overridable.size();
  const bool constant = whittle::find_port(model.constant_inputs, name) < model.constant_inputs.size();
  return to_handle(fail(
      whittle::Code::invalid_argument,
      overridable || constant ? "'%s' has an initializer, so it is %s" : "'%s' is not an input of the model",
      name, overridable ? "among the overridable ports" : "a constant and cannot be fed"));
}

whittle_error* whittle_session_run(const whittle_session* session, const whittle_value* const* inputs,
                                   size_t input_count, whittle_value** outputs, size_t output_count) {
  for (size_t index = 0; outputs != nullptr && index < output_count; ++index) outputs[index] = nullptr;
  return whittle_session_run_with(session, inputs, input_count, nullptr, outputs, output_count, nullptr);
}

whittle_error* whittle_session_run_with(const whittle_session* session, const whittle_value* const* inputs,
                                        size_t input_count, const size_t* chosen, whittle_value** outputs,
                                        size_t output_count, const int* stop) {
  if (session == nullptr || (inputs == nullptr && input_count > 0) ||
      (outputs == nullptr && output_count > 0))
    return to_handle(whittle::null_argument());
  return to_handle(
      whittle::run_session(*session, {inputs, input_count}, chosen, {outputs, output_count}, stop));
}

void whittle_session_cancel(const whittle_session* session) {
  if (session != nullptr) session->cancel();
}

const char* whittle_port_name(const whittle_port* port) { return from_handle(port).name; }
whittle_kind whittle_port_kind(const whittle_port* port) {
  const whittle::Type type = from_handle(port).type;
  if (whittle::kMaps && type.is_map()) return type.several_maps ? WHITTLE_MAP_SEQUENCE : WHITTLE_MAP;
  return type.sequence ? WHITTLE_SEQUENCE : WHITTLE_TENSOR;
}
whittle_type whittle_port_key_type(const whittle_port* port) {
  return static_cast<whittle_type>(from_handle(port).type.key);
}
whittle_type whittle_port_type(const whittle_port* port) {
  return static_cast<whittle_type>(from_handle(port).type.element);
}
int whittle_port_is_optional(const whittle_port* port) { return from_handle(port).type.optional ? 1 : 0; }
int whittle_port_rank(const whittle_port* port) { return from_handle(port).rank; }

int64_t whittle_port_dim(const whittle_port* port, int axis) {
  return axis >= 0 && axis < from_handle(port).rank ? from_handle(port).dims[axis] : -1;
}

const char* whittle_port_dim_name(const whittle_port* port, int axis) {
  return axis >= 0 && axis < from_handle(port).rank ? from_handle(port).dim_names[axis] : "";
}
