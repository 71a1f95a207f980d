// OrtIoBinding: inputs and outputs that are named once, for many runs.
#pragma once

#include "stand_in/sessions.hpp"

namespace ort {

// The arrays follow it in one block. Outputs are in the order in which they were first bound.
struct Binding {
  const Session* session;
  size_t input_count;
  size_t output_count;
  Value** inputs;
  Value** outputs;
  size_t* chosen;
  size_t* is_clients;  // whether the client gave the output's memory; the others are made anew by each run
};

inline Status* CreateIoBinding(Session* session, Binding** out) {
  const size_t inputs = feed_size(session);
  const size_t outputs = whittle_session_output_count(session->loaded);
  ORT_TRY(make(*out, (inputs + (3 * outputs)) * sizeof(size_t)));
  auto** values = reinterpret_cast<Value**>(*out + 1);
  auto* numbers = reinterpret_cast<size_t*>(values + inputs + outputs);
  **out = {session, inputs, 0, values, values + inputs, numbers, numbers + outputs};
  return nullptr;
}

[[gnu::noinline]] inline void replace(Value*& place, const Value* value) {
  Value* earlier = place;
  place = share(value);
  ReleaseValue(earlier);
}

inline void ClearBoundInputs(Binding* binding) {
  for (size_t index = 0; index < binding->input_count; ++index) replace(binding->inputs[index], nullptr);
}
inline void ClearBoundOutputs(Binding* binding) {
  while (binding->output_count > 0) replace(binding->outputs[--binding->output_count], nullptr);
}
inline void ReleaseIoBinding(Binding* binding) {
  if (binding == nullptr) return;
  ClearBoundInputs(binding);
  ClearBoundOutputs(binding);
  std::free(binding);
}

inline Status* BindInput(Binding* binding, const char* name, const Value* value) {
  size_t index = 0;
  ORT_TRY(find_input(binding->session, name, index));
  replace(binding->inputs[index], value);
  return nullptr;
}

inline Status* BindOutput(Binding* binding, const char* name, const Value* value) {
  size_t port = 0;
  ORT_TRY(find_output(binding->session, name, port));
  size_t index = 0;
  while (index < binding->output_count && binding->chosen[index] != port) ++index;
  if (index == binding->output_count) ++binding->output_count;
  binding->chosen[index] = port;
  binding->is_clients[index] = value != nullptr ? 1 : 0;
  replace(binding->outputs[index], value);
  return nullptr;
}

inline Status* BindOutputToDevice(Binding* binding, const char* name, const MemoryInfo* /*info*/) {
  return BindOutput(binding, name, nullptr);
}

inline Status* RunWithBinding(Session* session, const Options* options, const Binding* binding) {
  if (session != binding->session) return invalid("the binding is another session's");
  for (size_t index = 0; index < binding->output_count; ++index) {
    if (binding->is_clients[index] == 0) replace(binding->outputs[index], nullptr);
  }
  return run(session, options, binding->inputs, binding->chosen, binding->outputs, binding->output_count);
}

inline Status* GetBoundOutputValues(const Binding* binding, Allocator* allocator, Value*** out,
                                    size_t* count) {
  *out = nullptr;
  *count = binding->output_count;
  if (*count != 0) ORT_TRY(AllocatorAlloc(allocator, *count * sizeof(Value*), reinterpret_cast<void**>(out)));
  for (size_t index = 0; index < *count; ++index) (*out)[index] = share(binding->outputs[index]);
  return nullptr;
}

// The names stand one after another, without NULs.
inline Status* GetBoundOutputNames(const Binding* binding, Allocator* allocator, char** text, size_t** sizes,
                                   size_t* count) {
  *text = nullptr;
  *sizes = nullptr;
  *count = binding->output_count;
  if (*count == 0) return nullptr;
  const auto name_at = [&](size_t index) {
    return whittle_port_name(port_at(binding->session, binding->chosen[index], kOutputs));
  };
  ORT_TRY(AllocatorAlloc(allocator, *count * sizeof(size_t), reinterpret_cast<void**>(sizes)));
  size_t total = 1;
  for (size_t index = 0; index < *count; ++index) total += (*sizes)[index] = std::strlen(name_at(index));
  if (Status* status = AllocatorAlloc(allocator, total, reinterpret_cast<void**>(text))) {
    AllocatorFree(allocator, *sizes);
    return status;
  }
  for (size_t index = 0, at = 0; index < *count; at += (*sizes)[index++])
    std::memcpy(*text + at, name_at(index), (*sizes)[index]);
  return nullptr;
}

}  // namespace ort
