#include "package/manifest.hpp"

#include <algorithm>
#include <cctype>
#include <nlohmann/json.hpp>
#include <tuple>

#include "settings/json_file.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/report.hpp"
#include "support/text.hpp"

namespace tools {
namespace {

template <typename T>
void read_optional(const Json& object, const char* key, T& target) {
  if (object.contains(key)) object.at(key).get_to(target);
}

Manifest from_document(const Json& json) {
  Manifest manifest;
  json.at("project").get_to(manifest.project);
  json.at("sources").get_to(manifest.sources);
  json.at("mode").get_to(manifest.mode);
  json.at("target").get_to(manifest.target);
  const Json& compiler = json.at("compiler");
  compiler.at("id").get_to(manifest.compiler.id);
  compiler.at("version").get_to(manifest.compiler.version);
  read_optional(compiler, "c", manifest.compiler.c);
  read_optional(compiler, "cxx", manifest.compiler.cxx);
  read_optional(json, "id", manifest.id);
  read_optional(json, "isa", manifest.isa);
  read_optional(json, "isa_unused", manifest.isa_unused);
  read_optional(json, "options", manifest.options);
  read_optional(json, "toolchain", manifest.toolchain);
  read_optional(json, "policy", manifest.policy);
  read_optional(json, "choices", manifest.choices);
  read_optional(json, "gates", manifest.gates);
  read_optional(json, "unoptimized", manifest.unoptimized);
  read_optional(json, "unverified", manifest.unverified);
  read_optional(json, "replaces", manifest.replaces);
  read_optional(json, "sizes", manifest.sizes);
  for (const Json& entry : json.value("models", Json::array())) {
    Manifest::Model& model = manifest.models.emplace_back();
    entry.at("name").get_to(model.name);
    entry.at("sha256").get_to(model.sha256);
    read_optional(entry, "needs", model.needs);
  }
  return manifest;
}

bool is_identifier(const std::string& name) {
  constexpr size_t kLongest = 100;
  return !name.empty() && name.size() <= kLongest && std::isalpha(static_cast<unsigned char>(name[0])) != 0 &&
         std::ranges::all_of(name, [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; });
}

}  // namespace

bool is_runtime_option(const std::string& name, const std::string& value) {
  return (name == kNameOption || name == kStandInOption || name == "WHITTLE_UNWIND_TABLES") &&
         is_identifier(value);
}

void check_package_name(const std::string& name) {
  if (!is_identifier(name))
    fail("the name '{}' must start with a letter, and have only letters, digits and _", printable(name));
  for (const char* taken : {"c", "m", "dl", "rt", "pthread", "gcc", "gcc_s", "onnxruntime"}) {
    if (name == taken) fail("the name '{}' is that of another library, which the package would hide", name);
  }
}

Manifest read_manifest(const fs::path& file) {
  const Json json = read_json_file(file, "a package's manifest", kManifestFormat);
  if (has_fractions(json))
    fail("{} is not a package's manifest: it holds a number that is not whole", file.string());
  try {
    static_cast<void>(json.at("format"));
    return from_document(json);
  } catch (const Json::exception& error) {
    fail("{} is not a package's manifest: {}", file.string(), json_error_text(error));
  }
}

std::string manifest_text(const Manifest& manifest) {
  std::vector<Manifest::Model> sorted = manifest.models;
  std::ranges::sort(sorted, {},
                    [](const Manifest::Model& model) { return std::tie(model.name, model.sha256); });
  Json models = Json::array();
  for (const Manifest::Model& model : sorted) {
    models.push_back({{"name", model.name}, {"sha256", model.sha256}, {"needs", model.needs}});
  }
  const Manifest::Compiler& compiler = manifest.compiler;
  Json json = {
      {"format", kManifestFormat},
      {"project", manifest.project},
      {"sources", manifest.sources},
      {"mode", manifest.mode},
      {"target", manifest.target},
      {"compiler",
       {{"id", compiler.id}, {"version", compiler.version}, {"c", compiler.c}, {"cxx", compiler.cxx}}},
      {"isa", manifest.isa},
      {"options", manifest.options},
      {"toolchain", manifest.toolchain},
      {"policy", manifest.policy},
      {"sizes", manifest.sizes},
      {"gates", manifest.gates},
      {"unoptimized", manifest.unoptimized},
      {"models", models},
  };
  if (!manifest.replaces.empty()) json["replaces"] = manifest.replaces;
  if (!manifest.isa_unused.empty()) json["isa_unused"] = manifest.isa_unused;
  if (!manifest.id.empty()) json["id"] = manifest.id;
  if (!manifest.choices.empty()) json["choices"] = manifest.choices;
  if (manifest.unverified) json["unverified"] = true;
  return json_text(json);
}

void write_manifest(const fs::path& root, const Manifest& manifest) {
  write_file_atomically(manifest_path(root), manifest_text(manifest));
}

fs::path manifest_path(const fs::path& root) { return root / "share/whittle/manifest.json"; }

}  // namespace tools
