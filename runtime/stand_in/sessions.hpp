// Sessions, their metadata, and runs.
#pragma once

#include <cstdio>

#include "platform/system.hpp"
#include "stand_in/conversion.hpp"
#include "stand_in/options.hpp"

namespace ort {

// Its metadata and type information may outlive the client's handle, so each holds a reference.
struct Session {
  size_t references;
  whittle_session* loaded;
  Options* options;
};

[[gnu::noinline]] inline void ReleaseSession(Session* session) {
  if (session == nullptr || __atomic_sub_fetch(&session->references, 1, __ATOMIC_ACQ_REL) != 0) return;
  whittle_session_free(session->loaded);
  release_options(session->options);
  std::free(session);
}

// The metadata is the session itself.
inline Status* SessionGetModelMetadata(const Session* session, Session** out) {
  *out = const_cast<Session*>(session);
  if (session != nullptr) __atomic_add_fetch(&(*out)->references, 1, __ATOMIC_RELAXED);
  return nullptr;
}

// Without a size, `model` is a path.
[[gnu::noinline]] inline Status* open(const void* model, const size_t* size, const Options* options,
                                      Session** out) {
  *out = nullptr;
  const char* folder = GetRunConfigEntry(options, "session.model_external_initializers_file_folder_path");
  char threads[24];
  char data_dir[4096];
  std::snprintf(threads, sizeof threads, "threads=%d",
                options != nullptr && options->threads > 0 ? options->threads : 0);
  if (folder != nullptr &&
      std::snprintf(data_dir, sizeof data_dir, "data_dir=%s", folder) >= static_cast<int>(sizeof data_dir))
    return out_of_range();
  const char* const settings[] = {threads, folder != nullptr ? data_dir : nullptr, nullptr};
  Session* session = nullptr;
  ORT_TRY(make(session));
  session->references = 1;
  Status* status = CloneSessionOptions(options, &session->options);
  if (status == nullptr) {
    status = from(size != nullptr
                      ? whittle_session_open_memory(model, *size, settings, &session->loaded)
                      : whittle_session_open(static_cast<const char*>(model), settings, &session->loaded));
  }
  if (status != nullptr) ReleaseSession(session);
  *out = status != nullptr ? nullptr : session;
  return status;
}

// `Ignored` is a container of packed weights, which sessions do not share here.
#if defined(_WIN32)
// There, onnxruntime takes paths in UTF-16.
template <class... Ignored>
Status* open_file(const void* /*env*/, const wchar_t* path, const Options* options, Ignored... /*container*/,
                  Session** out) {
  char narrow[whittle::platform::kLongestPath];
  if (path != nullptr && !whittle::platform::to_utf8(path, narrow))
    return CreateStatus(kInvalidArgument, "the model's path is too long");
  return open(path != nullptr ? narrow : nullptr, nullptr, options, out);
}
#else
template <class... Ignored>
Status* open_file(const void* /*env*/, const char* path, const Options* options, Ignored... /*container*/,
                  Session** out) {
  return open(path, nullptr, options, out);
}
#endif
template <class... Ignored>
Status* open_bytes(const void* /*env*/, const void* bytes, size_t size, const Options* options,
                   Ignored... /*container*/, Session** out) {
  return open(bytes, &size, options, out);
}

enum Ports : uint8_t { kInputs, kOutputs, kOverridable };

[[gnu::noinline]] inline const whittle_port* port_at(const Session* session, size_t index, Ports ports) {
  if (ports == kInputs) return whittle_session_input(session->loaded, index);
  return ports == kOutputs ? whittle_session_output(session->loaded, index)
                           : whittle_session_overridable(session->loaded, index);
}

// Sets `index` to the port's, or to the number of ports if none has this name, as for a null one.
[[gnu::noinline]] inline bool find_port(const Session* session, size_t& index, const char* name,
                                        Ports ports) {
  for (index = 0; const whittle_port* port = port_at(session, index, ports); ++index) {
    if (name != nullptr && std::strcmp(whittle_port_name(port), name) == 0) return true;
  }
  return false;
}

template <Ports Which>
Status* count_ports(const Session* session, size_t* out) {
  find_port(session, *out, nullptr, Which);
  return nullptr;
}

[[gnu::noinline]] inline Status* name_port(const Session* session, size_t index, Allocator* allocator,
                                           char** out, Ports ports) {
  const whittle_port* port = port_at(session, index, ports);
  return port != nullptr ? give_text(whittle_port_name(port), allocator, out) : out_of_range();
}
template <Ports Which>
Status* port_name(const Session* session, size_t index, Allocator* allocator, char** out) {
  return name_port(session, index, allocator, out, Which);
}

[[gnu::noinline]] inline Status* give_field(const Session* session, Allocator* allocator, char** out,
                                            const char* whittle_metadata::* field) {
  return give_text(whittle_session_metadata(session->loaded)->*field, allocator, out);
}
template <const char* whittle_metadata::* Field>
Status* metadata_text(const Session* session, Allocator* allocator, char** out) {
  return give_field(session, allocator, out, Field);
}

inline Status* ModelMetadataGetVersion(const Session* session, int64_t* out) {
  *out = whittle_session_metadata(session->loaded)->model_version;
  return nullptr;
}

inline Status* ModelMetadataLookupCustomMetadataMap(const Session* session, Allocator* allocator,
                                                    const char* key, char** out) {
  const whittle_metadata* metadata = whittle_session_metadata(session->loaded);
  *out = nullptr;
  // Of equal keys, the last counts.
  for (size_t index = metadata->entry_count; index-- > 0;) {
    if (std::strcmp(metadata->entries[index].key, key) == 0)
      return give_text(metadata->entries[index].value, allocator, out);
  }
  return nullptr;
}

inline Status* ModelMetadataGetCustomMetadataMapKeys(const Session* session, Allocator* allocator,
                                                     char*** out, int64_t* count) {
  const whittle_metadata* metadata = whittle_session_metadata(session->loaded);
  *out = nullptr;
  *count = 0;
  if (metadata->entry_count == 0) return nullptr;
  ORT_TRY(AllocatorAlloc(allocator, metadata->entry_count * sizeof(char*), reinterpret_cast<void**>(out)));
  for (size_t index = 0; index < metadata->entry_count; ++index) {
    Status* status = give_text(metadata->entries[index].key, allocator, *out + index);
    if (status == nullptr) continue;
    while (index-- > 0) AllocatorFree(allocator, (*out)[index]);
    AllocatorFree(allocator, static_cast<void*>(*out));
    *out = nullptr;
    return status;
  }
  *count = static_cast<int64_t>(metadata->entry_count);
  return nullptr;
}

inline Status* SessionEndProfiling(Session* /*session*/, Allocator* allocator, char** out) {
  return give_text("", allocator, out);
}

[[gnu::noinline]] inline Status* no_such_port(const char* kind, const char* name) {
  char message[256];
  std::snprintf(message, sizeof message, "Invalid %s name: %s", kind, name != nullptr ? name : "");
  return invalid(message);
}

// Overridable initializers come after the inputs.
[[gnu::noinline]] inline Status* find_input(const Session* session, const char* name, size_t& index) {
  if (find_port(session, index, name, kInputs)) return nullptr;
  const size_t first = index;
  if (!find_port(session, index, name, kOverridable)) return no_such_port("input", name);
  index += first;
  return nullptr;
}

[[gnu::noinline]] inline Status* find_output(const Session* session, const char* name, size_t& index) {
  return find_port(session, index, name, kOutputs) ? nullptr : no_such_port("output", name);
}

// Inputs and then overridable initializers.
[[gnu::noinline]] inline size_t feed_size(const Session* session) {
  size_t overridable = 0;
  find_port(session, overridable, nullptr, kOverridable);
  return whittle_session_input_count(session->loaded) + overridable;
}

// `feed` has a place for each of feed_size(). An output that is not null is the client's memory for it.
[[gnu::noinline]] inline Status* run(const Session* session, const Options* options, const Value* const* feed,
                                     const size_t* chosen, Value** outputs, size_t count) {
  struct Slot {
    whittle_value* handle;
  };
  const size_t inputs = feed_size(session);
  Slot* slots = nullptr;
  ORT_TRY(make(slots, (inputs + (2 * count)) * sizeof(Slot)));
  auto** handles = reinterpret_cast<whittle_value**>(slots);
  whittle_value** results = handles + inputs;
  auto** made = reinterpret_cast<Value**>(results + count);
  View* views = nullptr;
  Status* status = nullptr;
  for (size_t index = 0; index < inputs + count && status == nullptr; ++index) {
    status = show(index < inputs ? feed[index] : outputs[index - inputs], views,
                  const_cast<const whittle_value*&>(handles[index]));
  }
  if (status == nullptr) {
    status = from(whittle_session_run_with(session->loaded, handles, inputs, chosen, results, count,
                                           options != nullptr ? &options->terminate : nullptr));
  }
  for (size_t index = 0; index < count; ++index) {
    if (outputs[index] != nullptr && outputs[index]->kind != kUnknown) continue;
    if (status == nullptr) status = take_output(results[index], &made[index]);
    whittle_value_free(results[index]);
  }
  for (size_t index = 0; index < count; ++index) {
    if (made[index] == nullptr) continue;
    ReleaseValue(status == nullptr ? outputs[index] : made[index]);
    if (status == nullptr) outputs[index] = made[index];
  }
  release_views(views);
  std::free(slots);
  return status;
}

inline Status* Run(Session* session, const Options* options, const char* const* input_names,
                   const Value* const* inputs, size_t input_count, const char* const* output_names,
                   size_t output_count, Value** outputs) {
  size_t* chosen = nullptr;
  ORT_TRY(make(chosen, (output_count + feed_size(session)) * sizeof(size_t)));
  const auto** feed = reinterpret_cast<const Value**>(chosen + output_count);
  Status* status = output_count == 0 ? invalid("no output is asked for") : nullptr;
  for (size_t given = 0, index = 0; given < input_count && status == nullptr; ++given) {
    status = find_input(session, input_names[given], index);
    if (status == nullptr) feed[index] = inputs[given];
  }
  for (size_t asked = 0; asked < output_count && status == nullptr; ++asked)
    status = find_output(session, output_names[asked], chosen[asked]);
  if (status == nullptr) status = run(session, options, feed, chosen, outputs, output_count);
  std::free(chosen);
  return status;
}

}  // namespace ort
