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

enum class Meaning : uint8_t {
  kWords,
  kJoined,
  kFiles,
  kStats,
  kTarget,
  kPairs,
  kOutput,
  kBudget,
  kGrowth,
  kBaseline,
  kPeer,
  kFlag
};

struct Key {
  const char* name;
  Meaning meaning;
  const char* option;
  bool repeats = false;
};

constexpr std::array kKeys = {
    Key{"models", Meaning::kFiles, "-m", true},
    Key{"inputs", Meaning::kFiles, "-i", true},
    Key{"shapes", Meaning::kPairs, "--shape"},
    Key{"cases", Meaning::kFiles, "--cases", true},
    Key{"stats", Meaning::kStats, "", true},
    Key{"keep", Meaning::kWords, "--keep", true},
    Key{"unoptimized", Meaning::kFlag, "--unoptimized"},
    Key{"target", Meaning::kTarget, "--toolchain"},
    Key{"isa", Meaning::kJoined, "--isa", true},
    Key{"options", Meaning::kPairs, "-D"},
    Key{"archives", Meaning::kJoined, "--archive", true},
    Key{"archive_name", Meaning::kWords, "--archive-name"},
    Key{"archive_version", Meaning::kWords, "--archive-version"},
    Key{"output", Meaning::kOutput, "-o"},
    Key{"budget", Meaning::kBudget, "--budget"},
    Key{"baseline", Meaning::kBaseline, "--baseline"},
    Key{"max_growth", Meaning::kGrowth, "--max-growth"},
    Key{"peer", Meaning::kPeer, "--peer"},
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

void apply(const Key& key, std::vector<std::string> values, const fs::path& folder, PackageConfig& package) {
  using enum Meaning;
  if (values.empty()) return;
  const bool is_path = key.meaning == kFiles || key.meaning == kStats || key.meaning == kOutput ||
                       key.meaning == kBaseline ||
                       (key.meaning == kTarget && named_toolchain(values[0]).empty());
  for (std::string& value : values) {
    if (is_path) value = resolved(folder, value);
    if (key.meaning == kStats) package.stats.emplace_back(value);
    if (!is_path || (key.meaning != kFiles && key.meaning != kTarget)) continue;
    if (!fs::exists(value)) fail("\"{}\" names {}, which does not exist", key.name, printable(value));
    package.inputs.emplace_back(value);
  }
  if (key.meaning == kBudget) parse_bytes(values[0], "\"budget\"");
  if (key.meaning == kGrowth) parse_amount(values[0], "\"max_growth\"");
  if (key.meaning == kJoined) values = {join(values, ",")};
  package.has_baseline |= key.meaning == kBaseline;
  if (key.meaning == kOutput) {
    package.output = values[0];
  } else if (key.meaning == kBudget || key.meaning == kGrowth || key.meaning == kBaseline) {
    append(package.size_options, repeated(key.option, values));
  } else {
    append(package.build_options, key.meaning == kStats ? values : repeated(key.option, values));
  }
}

// A bare name that is no file beside the configuration is a program on PATH, or a library of the system.
void apply_peer(const Json& value, const fs::path& folder, PackageConfig& package) {
  if (value == false) return;
  if (value == true) {
    package.peer = "";
  } else if (value.is_string() && value != "") {
    const std::string text = value;
    const fs::path path = resolved(folder, text);
    const bool is_bare = text.find_first_of("/\\") == std::string::npos;
    if (!is_bare && !fs::exists(path))
      fail("\"peer\" names {}, which does not exist", printable(path.string()));
    package.peer = fs::exists(path) ? path.string() : text;
  } else {
    fail("\"peer\" holds {}, where it needs true, false or a path in quotes", value.dump());
  }
  package.build_options.push_back(peer_option(*package.peer));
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
  PackageConfig package{name, resolved(folder, "packages/" + name)};
  for (const Key& key : kKeys) {
    if (!json.contains(key.name)) continue;
    if (key.meaning == Meaning::kPeer) {
      apply_peer(json[key.name], folder, package);
    } else if (key.meaning == Meaning::kFlag) {
      if (!json[key.name].is_boolean())
        fail("\"{}\" holds {}, where it needs true or false", key.name, json[key.name].dump());
      if (json[key.name] == true) package.build_options.emplace_back(key.option);
    } else {
      apply(key, values_of(json[key.name], key), folder, package);
    }
  }
  if (std::ranges::none_of(std::array{"models", "stats", "cases", "keep"},
                           [&](const char* key) { return !json.value(key, Json()).empty(); })) {
    fail(R"(it needs "models", "stats", "cases" or "keep")");
  }
  if (package.peer && json.value("models", Json()).empty() && json.value("cases", Json()).empty())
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
      if (!written.insert(fs::weakly_canonical(package.output / "")).second)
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
