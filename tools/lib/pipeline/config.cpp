#include "pipeline/config.hpp"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>
#include <set>

#include "package/toolchains.hpp"
#include "pipeline/options.hpp"
#include "settings/json_file.hpp"
#include "sources/copy.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/text.hpp"

namespace tools::build {
namespace {

constexpr int kConfigFormat = 1;

std::string text_of(const Json& value, const std::string& key) {
  if (value.is_number_unsigned()) return value.dump();
  if (!value.is_string() || value.get<std::string>().empty())
    fail("\"{}\" holds {}, where it needs text in quotes", key, value.dump());
  return value;
}

Words values_of(const Json& value, const Option& option, bool repeats) {
  std::vector<std::string> values;
  if (option.meaning == Meaning::kPairs) {
    if (!value.is_object()) fail(R"("{}" must be an object, such as {{"NAME": "VALUE"}})", option.key);
    for (const auto& pair : value.items())
      values.push_back(pair.key() + '=' + text_of(pair.value(), option.key));
  } else if (value.is_array() && repeats) {
    for (const Json& item : value) values.push_back(text_of(item, option.key));
  } else {
    values.push_back(text_of(value, option.key));
  }
  return values;
}

// A file that was edited on Windows may use backslashes in its paths.
fs::path resolved(const fs::path& folder, const std::string& text) {
  const fs::path literal = (folder / text).lexically_normal();
  const fs::path path =
      fs::exists(literal) ? literal : (folder / replace_all(text, "\\", "/")).lexically_normal();
  return path.string().starts_with('-') ? "." / path : path;
}

// A bare name that matches no file in `folder` is returned unchanged, to be looked up as a program on PATH or
// a system library.
std::string peer_of(const Json& value, const fs::path& folder) {
  if (value == true) return "";
  if (!value.is_string() || value.get<std::string>().empty())
    fail("\"peer\" holds {}, where it needs true, false or a path in quotes", value.dump());
  std::string text = value;
  const fs::path path = resolved(folder, text);
  if (fs::exists(path)) return path;
  if (text.find_first_of("/\\") != std::string::npos)
    fail("\"peer\" names {}, which does not exist", printable(path.string()));
  return text;
}

void apply(const Option& option, const Json& json, const fs::path& folder, Order& order) {
  using enum Meaning;
  const Field field = option.field(order);
  const bool is_flag = std::holds_alternative<bool*>(field);
  if (is_flag && !json.is_boolean())
    fail("\"{}\" holds {}, where it needs true or false", option.key, json.dump());
  if (is_flag || option.meaning == kPeer) {
    if (json != false) set_option(option, {is_flag ? "true" : peer_of(json, folder)}, order);
    return;
  }
  const bool repeats = option.meaning == kList || std::holds_alternative<Words*>(field) ||
                       std::holds_alternative<std::vector<fs::path>*>(field);
  Words values = values_of(json, option, repeats);
  if (values.empty()) return;
  const bool must_exist =
      option.meaning == kFiles || (option.meaning == kTarget && named_toolchain(values[0]).empty());
  for (std::string& value : values) {
    if (must_exist || option.meaning == kPaths) value = resolved(folder, value);
    if (must_exist && !fs::exists(value))
      fail("\"{}\" names {}, which does not exist", option.key, printable(value));
  }
  set_option(option, values, order);
}

void check_keys(const Json& object, const std::vector<std::string>& known) {
  for (const auto& item : object.items()) {
    if (std::ranges::find(known, item.key()) == known.end()) {
      fail("the key \"{}\" is unknown{}", printable(item.key()), suggestion(item.key(), known));
    }
  }
}

void apply_all(const Json& json, const fs::path& folder, Order& order) {
  for (const Option& option : options()) {
    if (option.key != nullptr && json.contains(option.key)) apply(option, json[option.key], folder, order);
  }
}

// A model may be an object with its own inputs and shapes. This puts its file in the object's place, and
// returns the rest as the command line has it.
ModelOptions take_tied_options(Json& package, const fs::path& folder) {
  ModelOptions tied;
  if (!package.contains("models")) return tied;
  Json& models = package["models"];
  if (models.is_object()) models = Json::array({models});
  for (Json& model : models) {
    if (!model.is_object()) continue;
    check_keys(model, {"file", "inputs", "shapes"});
    if (!model.contains("file")) fail(R"(an object among "models" needs "file")");
    Order own;
    apply_all(model, folder, own);
    const std::string file = text_of(model["file"], "file");
    const std::string owner = resolved(folder, file).string() + ':';
    for (const fs::path& input : own.purpose.models.inputs) tied.inputs.emplace_back(owner + input.string());
    for (const std::string& shape : own.purpose.models.shapes) tied.shapes.push_back(owner + shape);
    model = file;
  }
  return tied;
}

PackageConfig read_package(const std::string& name, Json json, const fs::path& folder) {
  if (name.empty() || name.starts_with('.') || name.find_first_of("/\\") != std::string::npos ||
      name != printable(name)) {
    fail("its name must be fit to name a folder");
  }
  if (!json.is_object()) fail("it must be an object");
  std::vector<std::string> known;
  for (const Option& option : options()) {
    if (option.key != nullptr) known.emplace_back(option.key);
  }
  check_keys(json, known);
  PackageConfig package{.name = name};
  package.order.output = resolved(folder, "packages/" + name);
  package.order.always_measures = true;
  const ModelOptions tied = take_tied_options(json, folder);
  apply_all(json, folder, package.order);
  ModelOptions& models = package.order.purpose.models;
  models.inputs.insert(models.inputs.end(), tied.inputs.begin(), tied.inputs.end());
  models.shapes.insert(models.shapes.end(), tied.shapes.begin(), tied.shapes.end());
  const size::SizeRequest& limits = package.order.limits;
  const auto measure_or = [&](const size::Measure& usual) {
    return limits.measure.empty() ? usual : size::measure_named(limits.measure, "\"measure\"");
  };
  size::parse_limits(limits.budgets, measure_or(size::kFile), "\"budget\"", false);
  size::parse_limits(limits.max_growth, measure_or(size::kSections), "\"max_growth\"", true);
  for (const fs::path& files : package.order.product_files) {
    if (sources::is_within(fs::weakly_canonical(fs::absolute(package.order.output)), fs::canonical(files)))
      fail(R"(its "output" is inside {} of its "files", where the last build would count too)",
           printable(files.string()));
  }
  if (json.contains("command") && !json["command"].is_array())
    fail(R"("command" must be a list of words, such as ["build/app", "photo.png"])");
  if (std::ranges::none_of(std::array{"models", "real_inputs", "stats", "cases", "keep", "command", "apps",
                                      "exports", "symbols"},
                           [&](const char* key) { return !json.value(key, Json()).empty(); })) {
    fail(
        R"(it needs "models", "stats", "cases", "keep" or "command", or a "source" with "apps" or "exports")");
  }
  if (package.order.purpose.peer && !(json.contains("api") && json.contains("command")) &&
      json.value("models", Json()).empty() && json.value("cases", Json()).empty() &&
      !json.contains("real_inputs"))
    fail(R"("peer" needs "models" or "cases")");
  return package;
}

}  // namespace

std::vector<PackageConfig> read_config(const fs::path& file, bool has_other_baselines) {
  const Json json = read_json_file(file, "a description of packages", kConfigFormat);
  std::vector<PackageConfig> packages;
  std::string where = file.string();
  try {
    check_keys(json, {"format", "packages"});
    if (!json.contains("packages") || !json["packages"].is_object() || json["packages"].empty()) {
      fail(R"(it needs "packages": an object with a key for each package)");
    }
    std::set<fs::path> written;
    for (const auto& item : json["packages"].items()) {
      where = fmt::format("{}: package \"{}\"", file.string(), printable(item.key()));
      const PackageConfig& package =
          packages.emplace_back(read_package(item.key(), item.value(), file.parent_path()));
      if (!written.insert(fs::weakly_canonical(package.order.output / "")).second)
        fail("another package has the same \"output\"");
      const size::SizeRequest& limits = package.order.limits;
      for (const auto& [key, path] : {std::pair("baseline", limits.baseline), {"history", limits.history}}) {
        if (!path.empty() && !written.insert(path).second) fail("another package has the same \"{}\"", key);
      }
      if (!limits.max_growth.empty() && limits.baseline.empty() && !has_other_baselines)
        fail(R"("max_growth" needs "baseline")");
    }
  } catch (const Error& error) {
    fail("{}: {}", where, error.what());
  }
  return packages;
}

}  // namespace tools::build
