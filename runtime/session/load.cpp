// Opening a session: parse its options, load its model and start its threads.
#include <cstdlib>
#include <cstring>

#include "base/texts.hpp"
#include "graph/features.hpp"
#include "platform/float_mode.hpp"
#include "session/load_model.hpp"
#include "session/model_record.hpp"
#include "session/session.hpp"

namespace whittle {
namespace {

// The options that are numbers come first.
enum Option : uint8_t { kThreads, kOptimize, kMemoryLimit, kTimeout, kSeed, kIsa, kDataDir, kOptionCount };
constexpr char kOptionKeys[] = "threads=\0optimize=\0memory_limit=\0timeout_ms=\0seed=\0isa=\0data_dir=";

struct Settings {
  // Null for an option that was not given.
  const char* texts[kOptionCount];
  uint64_t numbers[kSeed + 1];
};

// Returns false if the option is a number and the text is not.
bool set(Settings& settings, int option, const char* text) {
  settings.texts[option] = text;
  if (text == nullptr || option > kSeed) return true;
  char* end = nullptr;
  settings.numbers[option] = std::strtoull(text, &end, 10);
  return *text >= '0' && *text <= '9' && *end == '\0';
}

Status parse_option(const char* given, Settings& settings) {
  for (int option = 0; option < kOptionCount; ++option) {
    const char* key = nth_text(kOptionKeys, option);
    const size_t length = std::strlen(key);
    if (std::strncmp(given, key, length) != 0) continue;
    return set(settings, option, given + length)
               ? Status()
               : fail(Code::invalid_argument, "option '%s' needs a whole number", given);
  }
  return fail(Code::invalid_argument, "unknown option '%s'", given);
}

// The allowance of the model's region: what the graph's records and the work on them may cost. A file under 1
// MiB then loads within 500 MB and about a second, however its functions and operators expand. A larger file
// gets enough for any of its nodes to expand.
uint64_t allowance_for(Bytes file) {
  constexpr uint64_t kSmallFile = 1 << 20;
  return 320 * kSmallFile + 1024 * (max(kSmallFile, file.size()) - kSmallFile);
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
    if (kOverrides) overrides_.note_initializers(model_);
    return Status();
  }));
  if (!model_.overridable.empty()) overrides_.load(origin, options_, model_);
  return {};
}

Status Session::load(Origin& origin, const char* const* options) {
  const platform::StandardFloatMode float_mode;
  Settings settings{};
  settings.numbers[kOptimize] = 1;
  settings.texts[kIsa] = platform::environment_variable("WHITTLE_ISA");
  for (; options != nullptr && *options != nullptr; ++options) TRY(parse_option(*options, settings));
  if (settings.texts[kSeed] == nullptr &&
      !set(settings, kSeed, platform::environment_variable("WHITTLE_SEED")))
    return fail(Code::invalid_argument, "%s needs a whole number", "WHITTLE_SEED");
  model_.seeded = settings.texts[kSeed] != nullptr;
  options_.seed = settings.numbers[kSeed];
  TRY(choose_isa(settings.texts[kIsa], options_.isa));
  options_.optimize = settings.numbers[kOptimize] != 0;
  model_.heap.set_limit(min(settings.numbers[kMemoryLimit], SIZE_MAX));
  // An arena holds on to the memory of earlier runs, which under a limit later runs might need.
  if (model_.heap.limited()) arenas_.close();
  timeout_ms_ = settings.numbers[kTimeout];
  origin.data_dir = settings.texts[kDataDir];

  TRY(fill_for_record(origin));
  const ModelRecord record(origin, allowance_for(origin.bytes), run_record_);
  if (CC_MODE == CC_MODE_COLLECT && origin.file != nullptr) origin.file->empty_copy();
  const Status status = load_models(origin);
  if (const Status changed = check_unchanged(origin, model_); !changed.ok()) {
    // Any other error may only be a consequence of the file changing.
    status.discard();
    return changed;
  }
  if (status.ok()) pool_.start(static_cast<int>(min(settings.numbers[kThreads], ThreadPool::kMostThreads)));
  return status;
}

Status Session::open(const char* path, Bytes bytes, const char* const* options) {
  File file;
  Origin origin{bytes};
  if (path != nullptr) {
    TRY(file.open(path));
    TRY(file.reserve_copy(origin.bytes));
    origin.file = &file;
    origin.path = path;
  }
  const Status status = load(origin, options);
  return status.ok() || path == nullptr ? status : status.within("%s: ", path);
}

}  // namespace whittle
