// Opening a session: parse its options, load its model and start its threads.
#include <cstdlib>
#include <cstring>

#include "platform/float_mode.hpp"
#include "session/load_model.hpp"
#include "session/model_record.hpp"
#include "session/session.hpp"

namespace whittle {
namespace {

struct Settings {
  uint64_t threads = 0;
  uint64_t optimize = 1;
  uint64_t memory_limit = 0;
  uint64_t timeout_ms = 0;
  const char* isa = platform::environment_variable("WHITTLE_ISA");
  uint64_t seed = 0;
  const char* seed_text = platform::environment_variable("WHITTLE_SEED");
  const char* data_dir = nullptr;
};

bool parse_number(const char* text, uint64_t& result) {
  char* end = nullptr;
  result = std::strtoull(text, &end, 10);
  return *text >= '0' && *text <= '9' && *end == '\0';
}

Status parse_option(const char* option, Settings& settings) {
  const char* value = nullptr;
  const auto has_key = [&](const char* key) {
    const size_t length = std::strlen(key);
    if (std::strncmp(option, key, length) != 0) return false;
    value = option + length;
    return true;
  };
  const auto number = [&](uint64_t& result) {
    return parse_number(value, result)
               ? Status()
               : fail(Code::invalid_argument, "option '%s' needs a whole number", option);
  };
  if (has_key("threads=")) return number(settings.threads);
  if (has_key("seed=")) {
    settings.seed_text = value;
    return number(settings.seed);
  }
  if (has_key("optimize=")) return number(settings.optimize);
  if (has_key("memory_limit=")) return number(settings.memory_limit);
  if (has_key("timeout_ms=")) return number(settings.timeout_ms);
  if (has_key("isa=")) {
    settings.isa = value;
  } else if (has_key("data_dir=")) {
    settings.data_dir = value;
  } else {
    return fail(Code::invalid_argument, "unknown option '%s'", option);
  }
  return {};
}

// The allowance of the model's region: what the graph's records and the work on them may cost. A file under 1
// MiB then loads within 500 MB and about a second, however its functions and operators expand. A larger file
// gets enough for any of its nodes to expand.
size_t allowance_for(Bytes file) {
  constexpr size_t kSmallFile = size_t{1} << 20;
  return 320 * kSmallFile + 1024 * (max(file.size(), kSmallFile) - kSmallFile);
}

// The instrumented build reads the whole file, in order to hash it.
Status fill_for_record([[maybe_unused]] const Origin& origin) {
  return CC_MODE == CC_MODE_COLLECT && origin.file != nullptr ? origin.file->fill(origin.bytes) : Status();
}

// The instrumented build first loads the model without passes and throws it away, to record what a version
// with other passes might need. If that fails, the real load says why.
void record_unoptimized([[maybe_unused]] const Origin& origin, [[maybe_unused]] LoadOptions options,
                        [[maybe_unused]] size_t memory_limit) {
#if CC_MODE == CC_MODE_COLLECT
  if (cc_impl_unoptimized(1) != 0) {
    Model model;
    model.heap.set_limit(memory_limit);
    model.region.allowance = allowance_for(origin.bytes);
    options.optimize = false;
    load_model(origin, options, model, [] { return Status(); }).discard();
  }
  cc_impl_unoptimized(0);
#endif
}

}  // namespace

Status Session::load_models(const Origin& origin) {
  record_unoptimized(origin, options_, model_.heap.limit());
  model_.region.allowance = allowance_for(origin.bytes);
  TRY(load_model(origin, options_, model_, [&] {
    overrides_.note_initializers(model_);
    return Status();
  }));
  if (!model_.overridable.empty()) overrides_.load(origin, options_, model_);
  return {};
}

Status Session::load(Origin origin, const char* const* options) {
  const platform::StandardFloatMode float_mode;
  Settings settings;
  for (; options != nullptr && *options != nullptr; ++options) TRY(parse_option(*options, settings));
  model_.seeded = settings.seed_text != nullptr;
  if (model_.seeded && !parse_number(settings.seed_text, options_.seed))
    return fail(Code::invalid_argument, "WHITTLE_SEED needs a whole number");
  TRY(choose_isa(settings.isa, options_.isa));
  options_.optimize = settings.optimize != 0;
  model_.heap.set_limit(settings.memory_limit);
  timeout_ms_ = settings.timeout_ms;
  origin.data_dir = settings.data_dir;

  TRY(fill_for_record(origin));
  const ModelRecord record(origin, allowance_for(origin.bytes));
  if (CC_MODE == CC_MODE_COLLECT && origin.file != nullptr) origin.file->empty_copy();
  const Status status = load_models(origin);
  if (const Status changed = check_unchanged(origin, model_); !changed.ok()) {
    // Any other error may only be a consequence of the file changing.
    status.discard();
    return changed;
  }
  if (status.ok()) pool_.start(static_cast<int>(min(settings.threads, ThreadPool::kMostThreads)));
  return status;
}

Status Session::open(const char* path, const char* const* options) {
  File file;
  Bytes bytes;
  TRY(file.open(path));
  TRY(file.reserve_copy(bytes));
  const Status status = load({bytes, &file, path}, options);
  return status.ok() ? status : status.within("%s: ", path);
}

Status Session::open(Bytes bytes, const char* const* options) { return load({bytes}, options); }

}  // namespace whittle
