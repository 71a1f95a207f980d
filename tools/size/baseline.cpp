#include "size/baseline.hpp"

#include <nlohmann/json.hpp>

#include "settings/json_file.hpp"
#include "support/error.hpp"
#include "support/files.hpp"

namespace tools {
namespace {

constexpr int kBaselineFormat = 1;

int64_t byte_count(const Json& object, const std::string& key) {
  constexpr int64_t kLargest = int64_t{1} << 50;
  const Json& value = object.at(key);
  if (!value.is_number_integer() || value.get<int64_t>() < 0 || value.get<int64_t>() > kLargest) {
    fail("\"{}\" is {}, not a whole number of bytes", key, value.dump());
  }
  return value.get<int64_t>();
}

}  // namespace

Baseline baseline_of(const Subject& subject) {
  Baseline baseline;
  baseline.total = subject.total();
  for (const Library& library : subject.libraries) {
    for (const Piece& piece : library.pieces) {
      if (library.gated && piece.loaded) baseline.sources[piece.source] += piece.bytes;
    }
  }
  if (const std::optional<Manifest>& manifest = subject.package.manifest) {
    baseline.target = manifest->target;
    baseline.compiler = manifest->compiler.id + ' ' + manifest->compiler.version;
    baseline.gates = manifest->gates;
    for (const Manifest::Model& model : manifest->models) baseline.models.insert(model.name);
  }
  return baseline;
}

Baseline read_baseline(const fs::path& file) {
  if (!fs::exists(file))
    fail("the baseline {} does not exist: create it with --update-baseline", file.string());
  const Json json = read_json_file(file, "a baseline", kBaselineFormat);
  try {
    Baseline baseline;
    const Json& bytes = json.at("bytes");
    baseline.total = {byte_count(bytes, "file"), byte_count(bytes, "sections"),
                      byte_count(bytes, "compressed")};
    json.at("target").get_to(baseline.target);
    json.at("compiler").get_to(baseline.compiler);
    json.at("models").get_to(baseline.models);
    json.at("gates").get_to(baseline.gates);
    const Json& sources = json.at("sources");
    for (const auto& source : sources.items())
      baseline.sources[source.key()] = byte_count(sources, source.key());
    return baseline;
  } catch (const Json::exception& error) {
    fail("{} is not a baseline: {}", file.string(), json_error_text(error));
  } catch (const Error& error) {
    fail("{} is not a baseline: {}", file.string(), error.what());
  }
}

void write_baseline(const fs::path& file, const Baseline& baseline) {
  const Sizes& total = baseline.total;
  const Json bytes = {{"file", total.file}, {"sections", total.sections}, {"compressed", total.compressed}};
  write_file_if_changed(file, json_text({{"format", kBaselineFormat},
                                         {"target", baseline.target},
                                         {"compiler", baseline.compiler},
                                         {"bytes", bytes},
                                         {"models", baseline.models},
                                         {"gates", baseline.gates},
                                         {"sources", baseline.sources}}));
}

}  // namespace tools
