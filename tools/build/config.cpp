#include "build/config.hpp"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>
#include <set>

#include "build/workload.hpp"
#include "package/toolchains.hpp"
#include "settings/amount.hpp"
#include "settings/json_file.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/text.hpp"

namespace tools::build {
namespace {

constexpr int kConfigFormat = 1;

enum class Meaning : uint8_t { kWords, kFiles, kPaths, kTarget, kPairs, kPeer, kFlag };

using Values = std::vector<std::string>;

struct Key {
  const char* name;
  Meaning meaning;
  void (*set)(Order&, const Values&);  // for a flag, only if it is true
  bool repeats = false;
};

void set_limit(Order& order, const char* option, const std::string& value) {
  SizeGate gate = order.gate.value_or(SizeGate());
  append(gate.options, {option, value});
  gate.has_limit = true;
  order.gate = gate;
}

constexpr std::array kKeys = {
    Key{"models", Meaning::kFiles, [](Order& o, const Values& v) { o.workload.models = v; }, true},
    Key{"inputs", Meaning::kFiles, [](Order& o, const Values& v) { o.workload.inputs = v; }, true},
    Key{"shapes", Meaning::kPairs, [](Order& o, const Values& v) { o.workload.shapes = v; }},
    Key{"cases", Meaning::kFiles, [](Order& o, const Values& v) { o.workload.cases = v; }, true},
    Key{"stats", Meaning::kPaths, [](Order& o, const Values& v) { o.stats = {v.begin(), v.end()}; }, true},
    Key{"keep", Meaning::kWords, [](Order& o, const Values& v) { o.rules.keep = v; }, true},
    Key{"unoptimized", Meaning::kFlag, [](Order& o, const Values&) { o.unoptimized = true; }},
    Key{"allow_unverified", Meaning::kFlag, [](Order& o, const Values&) { o.allow_unverified = true; }},
    Key{"target", Meaning::kTarget, [](Order& o, const Values& v) { o.recipe.toolchain = v[0]; }},
    Key{"isa", Meaning::kWords, [](Order& o, const Values& v) { o.recipe.isa = join(v, ","); }, true},
    Key{"options", Meaning::kPairs, [](Order& o, const Values& v) { o.definitions = v; }},
    Key{"archives", Meaning::kWords, [](Order& o, const Values& v) { o.archives.formats = {join(v, ",")}; },
        true},
    Key{"archive_name", Meaning::kWords, [](Order& o, const Values& v) { o.archives.name = v[0]; }},
    Key{"archive_version", Meaning::kWords, [](Order& o, const Values& v) { o.archives.version = v[0]; }},
    Key{"output", Meaning::kPaths, [](Order& o, const Values& v) { o.output = v[0]; }},
    Key{"budget", Meaning::kWords,
        [](Order& o, const Values& v) {
          parse_bytes(v[0], "\"budget\"");
          set_limit(o, "--budget", v[0]);
        }},
    Key{"baseline", Meaning::kPaths, [](Order& o, const Values& v) { set_limit(o, "--baseline", v[0]); }},
    Key{"max_growth", Meaning::kWords,
        [](Order& o, const Values& v) {
          parse_amount(v[0], "\"max_growth\"");
          set_limit(o, "--max-growth", v[0]);
        }},
    Key{"peer", Meaning::kPeer, [](Order& o, const Values& v) { o.workload.peer = v[0]; }},
};

std::string text_of(const Json& value, const std::string& key) {
  if (value.is_number_unsigned()) return value.dump();
  if (!value.is_string() || value.get<std::string>().empty())
    fail("\"{}\" holds {}, where it needs text in quotes", key, value.dump());
  return value;
}

std::vector<std::string> values_of(const Json& value, const Key& key) {
  std::vector<std::string> values;
  if (key.meaning == Meaning::kPairs) {
    if (!value.is_object()) fail(R"("{}" must be an object, such as {{"NAME": "VALUE"}})", key.name);
    for (const auto& pair : value.items())
      values.push_back(pair.key() + '=' + text_of(pair.value(), key.name));
  } else if (value.is_array() && key.repeats) {
    for (const Json& item : value) values.push_back(text_of(item, key.name));
  } else {
    values.push_back(text_of(value, key.name));
  }
  return values;
}

// A file that was edited on Windows may part its paths with backslashes.
fs::path resolved(const fs::path& folder, const std::string& text) {
  const fs::path literal = (folder / text).lexically_normal();
  const fs::path path =
      fs::exists(literal) ? literal : (folder / replace_all(text, "\\", "/")).lexically_normal();
  return path.string().starts_with('-') ? "." / path : path;
}

// A bare name that is no file beside the configuration is a program on PATH, or a library of the system.
std::string peer_of(const Json& value, const fs::path& folder) {
  if (value == true) return "";
  if (!value.is_string() || value == "")
    fail("\"peer\" holds {}, where it needs true, false or a path in quotes", value.dump());
  std::string text = value;
  const fs::path path = resolved(folder, text);
  if (fs::exists(path)) return path;
  if (text.find_first_of("/\\") != std::string::npos)
    fail("\"peer\" names {}, which does not exist", printable(path.string()));
  return text;
}

void apply(const Key& key, const Json& json, const fs::path& folder, Order& order) {
  using enum Meaning;
  if (key.meaning == kFlag && !json.is_boolean())
    fail("\"{}\" holds {}, where it needs true or false", key.name, json.dump());
  if (key.meaning == kFlag || key.meaning == kPeer) {
    if (json != false) key.set(order, {key.meaning == kPeer ? peer_of(json, folder) : ""});
    return;
  }
  Values values = values_of(json, key);
  if (values.empty()) return;
  const bool must_exist =
      key.meaning == kFiles || (key.meaning == kTarget && named_toolchain(values[0]).empty());
  for (std::string& value : values) {
    if (must_exist || key.meaning == kPaths) value = resolved(folder, value);
    if (must_exist && !fs::exists(value))
      fail("\"{}\" names {}, which does not exist", key.name, printable(value));
  }
  key.set(order, values);
}

void check_keys(const Json& object, const std::vector<std::string>& known) {
  for (const auto& item : object.items()) {
    if (std::ranges::find(known, item.key()) == known.end()) {
      fail("the key \"{}\" is unknown{}", printable(item.key()), suggestion(item.key(), known));
    }
  }
}

PackageConfig read_package(const std::string& name, const Json& json, const fs::path& folder) {
  if (name.empty() || name.starts_with('.') || name.find_first_of("/\\") != std::string::npos ||
      name != printable(name)) {
    fail("its name must be fit to name a folder");
  }
  if (!json.is_object()) fail("it must be an object");
  std::vector<std::string> known;
  std::ranges::transform(kKeys, std::back_inserter(known), &Key::name);
  check_keys(json, known);
  PackageConfig package{.name = name, .has_baseline = json.contains("baseline")};
  package.order.output = resolved(folder, "packages/" + name);
  package.order.gate.emplace();
  for (const Key& key : kKeys) {
    if (json.contains(key.name)) apply(key, json[key.name], folder, package.order);
  }
  if (std::ranges::none_of(std::array{"models", "stats", "cases", "keep"},
                           [&](const char* key) { return !json.value(key, Json()).empty(); })) {
    fail(R"(it needs "models", "stats", "cases" or "keep")");
  }
  if (package.order.workload.peer && json.value("models", Json()).empty() &&
      json.value("cases", Json()).empty())
    fail(R"("peer" needs "models" or "cases")");
  if (json.contains("max_growth") && !package.has_baseline) fail(R"("max_growth" needs "baseline")");
  return package;
}

}  // namespace

std::vector<PackageConfig> read_config(const fs::path& file) {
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
      if (package.has_baseline &&
          !written.insert(resolved(file.parent_path(), text_of(item.value()["baseline"], "baseline")))
               .second) {
        fail("another package has the same \"baseline\"");
      }
    }
  } catch (const Error& error) {
    fail("{}: {}", where, error.what());
  }
  return packages;
}

}  // namespace tools::build
