// The options of sessions and runs.
#pragma once

#include "stand_in/status.hpp"

namespace ort {

// A list with the newest entry first. The key and the value follow the entry, each with its NUL.
struct Entry {
  Entry* next;
  int64_t size;  // of a dimension that `key` names; negative for a configuration entry

  const char* key() const { return reinterpret_cast<const char*>(this + 1); }
  const char* value() const { return key() + std::strlen(key()) + 1; }
};

// One type serves sessions and runs.
struct Options {
  Entry* entries;
  int threads;
  int terminate;
  int log_levels[2];
};

[[gnu::noinline]] inline Status* add_entry(Options* options, const char* key, const char* value,
                                           int64_t size) {
  const size_t key_size = std::strlen(key) + 1;
  const size_t value_size = std::strlen(value);
  Entry* entry = nullptr;
  ORT_TRY(make(entry, key_size + value_size + 1));
  *entry = {options->entries, size};
  std::memcpy(static_cast<char*>(std::memcpy(static_cast<void*>(entry + 1), key, key_size)) + key_size, value,
              value_size);
  options->entries = entry;
  return nullptr;
}

[[gnu::noinline]] inline const Entry* find_entry(const Options* options, const char* key,
                                                 bool is_dimension = false) {
  const Entry* entry = options != nullptr ? options->entries : nullptr;
  while (entry != nullptr && (std::strcmp(entry->key(), key) != 0 || (entry->size >= 0) != is_dimension))
    entry = entry->next;
  return entry;
}

// In the order that they were added, so that the newest stays first.
inline Status* copy_entries(const Entry* entry, Options* to) {
  if (entry == nullptr) return nullptr;
  ORT_TRY(copy_entries(entry->next, to));
  return add_entry(to, entry->key(), entry->value(), entry->size);
}

inline Status* create_options(Options** out) { return make(*out); }

[[gnu::noinline]] inline void release_options(Options* options) {
  for (Entry* entry = options != nullptr ? options->entries : nullptr; entry != nullptr;) {
    Entry* next = entry->next;
    std::free(entry);
    entry = next;
  }
  std::free(options);
}

// `options` may be null, for the defaults.
[[gnu::noinline]] inline Status* CloneSessionOptions(const Options* options, Options** out) {
  Options* copy = nullptr;
  ORT_TRY(make(copy));
  Status* status = options != nullptr ? copy_entries(options->entries, copy) : nullptr;
  if (options != nullptr) copy->threads = options->threads;
  if (status != nullptr) release_options(copy);
  *out = status != nullptr ? nullptr : copy;
  return status;
}

inline Status* SetIntraOpNumThreads(Options* options, int threads) {
  options->threads = threads;
  return nullptr;
}
inline Status* add_config_entry(Options* options, const char* key, const char* value) {
  return add_entry(options, key, value, -1);
}
inline Status* AddFreeDimensionOverrideByName(Options* options, const char* name, int64_t size) {
  return size < 0 ? out_of_range() : add_entry(options, name, "", size);
}
inline Status* HasSessionConfigEntry(const Options* options, const char* key, int* out) {
  *out = find_entry(options, key) != nullptr ? 1 : 0;
  return nullptr;
}
inline const char* GetRunConfigEntry(const Options* options, const char* key) {
  const Entry* entry = find_entry(options, key);
  return entry != nullptr ? entry->value() : nullptr;
}
inline Status* GetSessionConfigEntry(const Options* options, const char* key, char* out, size_t* size) {
  const char* value = GetRunConfigEntry(options, key);
  if (value == nullptr) return invalid("there is no such entry");
  const size_t room = *size;
  *size = std::strlen(value) + 1;
  if (out != nullptr && room < *size) return out_of_range();
  if (out != nullptr) std::memcpy(out, value, *size);
  return nullptr;
}

template <int Value>
Status* set_terminate(Options* options) {
  __atomic_store_n(&options->terminate, Value, __ATOMIC_RELAXED);
  return nullptr;
}
template <int Which>
Status* set_log_level(Options* options, int level) {
  options->log_levels[Which] = level;
  return nullptr;
}
template <int Which>
Status* get_log_level(const Options* options, int* out) {
  *out = options->log_levels[Which];
  return nullptr;
}
inline Status* RunOptionsSetRunTag(Options* options, const char* tag) {
  return add_config_entry(options, "", tag);
}
inline Status* RunOptionsGetRunTag(const Options* options, const char** out) {
  const char* tag = GetRunConfigEntry(options, "");
  *out = tag != nullptr ? tag : "";
  return nullptr;
}

inline Status* GetAvailableProviders(const char*** out, int* count) {
  static const char* providers[] = {"CPUExecutionProvider"};
  *out = providers;
  *count = 1;
  return nullptr;
}

// XNNPACK is another set of kernels for the CPU, so asking for it only tunes.
inline Status* SessionOptionsAppendExecutionProvider(Options* /*options*/, const char* name,
                                                     const char* const* /*keys*/,
                                                     const char* const* /*values*/, size_t /*count*/) {
  if (std::strncmp(name, "CPU", 3) == 0 || std::strncmp(name, "XNNPACK", 7) == 0 ||
      std::strncmp(name, "Xnnpack", 7) == 0)
    return nullptr;
  return CreateStatus(kNotImplemented, "Whittle runs on the CPU only");
}

}  // namespace ort
