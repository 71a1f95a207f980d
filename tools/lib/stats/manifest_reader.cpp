#include "stats/formats.hpp"

// SelectiveBuild.cmake may compile this on a machine that has only a compiler.
#if __has_include(<nlohmann/json.hpp>)
#include <nlohmann/json.hpp>

namespace tools::stats {
namespace {

using Json = nlohmann::json;

constexpr int kManifestFormat = 1;

std::set<Gate> gates_in(const Json& domains) {
  std::set<Gate> gates;
  for (const auto& [domain, names] : domains.get_ref<const Json::object_t&>()) {
    for (const Json& name : names) gates.insert({domain, name.get<std::string>()});
  }
  return gates;
}

Stats stats_in(const Json& manifest, const std::string& file) {
  const auto& format = manifest.at("format");
  if (format.get<double>() > kManifestFormat) {
    throw Error(file + " has format " + format.dump() + ", and this version of Whittle reads up to " +
                std::to_string(kManifestFormat) + ": use a newer one");
  }
  if (manifest.at("mode").get<std::string>() != "on") {
    throw Error(file + " is the manifest of a full or instrumented build, which lists no gates");
  }
  Stats stats;
  stats.sources.insert(
      {manifest.at("project").get<std::string>(), manifest.at("sources").get<std::string>()});
  for (const Gate& gate : gates_in(manifest.at("gates"))) stats.gates[gate] = {};
  stats.unoptimized = gates_in(manifest.value("unoptimized", Json::object()));
  for (const Json& entry : manifest.at("models")) {
    Model& model = stats.models[entry.at("sha256").get<std::string>()];
    model.paths.insert(entry.at("name").get<std::string>());
    model.needs.merge(gates_in(entry.at("needs")));
  }
  return stats;
}

}  // namespace

Stats parse_manifest(std::string_view text, const std::string& file) {
  try {
    return stats_in(Json::parse(text), file);
  } catch (const Json::exception& error) {
    // The library's messages start with an id in brackets.
    const std::string message = error.what();
    throw Error(file + " is not a package's manifest: " + message.substr(message.find(' ') + 1));
  }
}

}  // namespace tools::stats

#else

tools::stats::Stats tools::stats::parse_manifest(std::string_view /*text*/, const std::string& file) {
  throw Error(file + " is JSON, and this cc-codegen was compiled without nlohmann_json. Install that " +
              "library or Whittle's commands and configure a new build folder, or use CSV stats");
}

#endif
