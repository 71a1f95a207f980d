// Loading: read the file, then compile each graph.
#include <cstdlib>
#include <cstring>

#include "onnx/reader.hpp"
#include "session/compile.hpp"
#include "session/model_record.hpp"
#include "session/session.hpp"

namespace whittle {
namespace {

struct Settings {
  uint64_t threads = 0;
  uint64_t seed = 0;
  uint64_t optimize = 1;
  uint64_t memory_limit = 0;
  uint64_t timeout_ms = 0;
  const char* isa = std::getenv("WHITTLE_ISA");
  const char* data_dir = nullptr;
};

Status parse_option(const char* option, Settings& settings) {
  const char* value = nullptr;
  const auto has_key = [&](const char* key) {
    const size_t length = std::strlen(key);
    if (std::strncmp(option, key, length) != 0) return false;
    value = option + length;
    return true;
  };
  const auto number = [&](uint64_t& result) {
    char* end = nullptr;
    result = std::strtoull(value, &end, 10);
    if (*value >= '0' && *value <= '9' && *end == '\0') return Status();
    return fail(Code::invalid_argument, "option '%s' needs a whole number", option);
  };
  if (has_key("threads=")) return number(settings.threads);
  if (has_key("seed=")) return number(settings.seed);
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

Status compile_main_graph(Model& model, const LoadOptions& options) {
  Graph& graph = model.graph;
  for (Port& port : graph.inputs) {
    port.value->type = port.type;
    if (!port.type.known()) model.refusals.add(Code::not_implemented, port.name, "an input of this type");
  }
  Loader loader(model, options, compile_graph);
  TRY(compile_graph(loader, graph));
  for (Port& port : graph.outputs) {
    const bool declared_optional = port.type.optional;
    port.type = port.value->type;
    port.type.optional |= declared_optional;
    port.value->escapes = true;
  }
  return {};
}

}  // namespace

Status Session::load(Bytes bytes, const File* file, const char* path, const char* const* options) {
  Settings settings;
  for (; options != nullptr && *options != nullptr; ++options) TRY(parse_option(*options, settings));
  TRY(choose_isa(settings.isa, options_.isa));
  options_.optimize = settings.optimize != 0;
  options_.seed = settings.seed;
  model_.heap.set_limit(settings.memory_limit);
  timeout_ms_ = settings.timeout_ms;

  const ModelRecord record(bytes, path);
  const Status status = model_.heap.guard_load([&] {
    if (settings.data_dir == nullptr && path != nullptr) {
      const char* slash = std::strrchr(path, '/');
      settings.data_dir = slash != nullptr ? model_.region.copy_text(path, slash - path) : ".";
    }
    TRY(read_model(bytes, file, settings.data_dir, model_));
    return compile_main_graph(model_, options_);
  });
  if (!model_.refusals.empty()) {
    // Any other error may only be a consequence of what is missing.
    status.discard();
    return model_.refusals.report(path != nullptr ? path : "MODEL");
  }
  if (status.ok()) pool_.start(static_cast<int>(min(settings.threads, ThreadPool::kMostThreads)));
  return status;
}

Status Session::open(const char* path, const char* const* options) {
  File file;
  Bytes bytes;
  TRY(file.open(path));
  TRY(file.map(bytes));
  const Status status = load(bytes, &file, path, options);
  return status.ok() ? status : status.within("%s: ", path);
}

Status Session::open(Bytes bytes, const char* const* options) {
  return load(bytes, nullptr, nullptr, options);
}

}  // namespace whittle
