#include "size/baseline.hpp"

#include <elf.h>

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "settings/json_file.hpp"
#include "stats/saved_text.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/text.hpp"

namespace tools::size {
namespace {

constexpr int kBaselineFormat = 1;

using Machine = std::pair<const char*, int>;
constexpr std::array<Machine, 5> kMachines = {{{"x86_64", EM_X86_64},
                                               {"aarch64", EM_AARCH64},
                                               {"riscv64", EM_RISCV},
                                               {"arm", EM_ARM},
                                               {"i686", EM_386}}};

int64_t byte_count_of(const Json& value, const std::string& key) {
  constexpr int64_t kLargest = int64_t{1} << 50;
  if (!value.is_number_integer() || value.get<int64_t>() < 0 || value.get<int64_t>() > kLargest) {
    fail("\"{}\" is {}, not a whole number of bytes", key, value.dump());
  }
  return value.get<int64_t>();
}

int64_t byte_count(const Json& object, const std::string& key) { return byte_count_of(object.at(key), key); }

Sizes sizes_from(const Json& object) {
  return {byte_count(object, "file"), byte_count(object, "sections"), byte_count(object, "compressed"),
          object.contains("ram") ? byte_count(object, "ram") : 0};
}

Json sizes_json(const Sizes& sizes) {
  Json json;
  for (const Measure& measure : kMeasures) json[measure.name] = sizes.*measure.bytes;
  return json;
}

Sums sums_from(const Json& object) {
  Sums sums;
  for (const auto& item : object.items()) sums[item.key()] = byte_count_of(item.value(), item.key());
  return sums;
}

}  // namespace

std::string compiler_of(const Subject& subject) {
  std::set<std::string> compilers;
  for (const Package& package : subject.packages) {
    if (package.manifest)
      compilers.insert(package.manifest->compiler.id + ' ' + package.manifest->compiler.version);
  }
  for (const File& file : subject.files) {
    if (!file.of_package) compilers.insert(file.binary.compilers.begin(), file.binary.compilers.end());
  }
  return join({compilers.begin(), compilers.end()}, " and ");
}

Baseline baseline_of(const Subject& subject) {
  Baseline baseline;
  baseline.total = subject.total();
  baseline.compiler = compiler_of(subject);
  for (const File& file : subject.files) {
    if (file.counts && file.binary.machine != 0) baseline.machines.insert(file.binary.machine);
    if (file.counts) baseline.files[file.name] = file.sizes;
    if (file.is_code() && !subject.single_file) baseline.libraries.insert(file.name);
  }
  baseline.sections = add_up(subject, "section", kSections);
  baseline.sources = add_up(subject, "source", kSections);
  baseline.symbols = add_up(subject, "symbol", kSections);
  baseline.ram_sources = add_up(subject, "source", kRam);
  baseline.ram_symbols = add_up(subject, "symbol", kRam);
  for (const Package& package : subject.packages) {
    if (!package.manifest) continue;
    if (baseline.target.empty()) baseline.target = package.manifest->target;
    for (const auto& [domain, names] : package.manifest->gates)
      baseline.gates[domain].insert(names.begin(), names.end());
    for (const Manifest::Model& model : package.manifest->models) baseline.models.insert(model.name);
  }
  return baseline;
}

bool is_baseline_in_conflict(const fs::path& file) {
  const std::string text = '\n' + (fs::is_regular_file(file) ? stats::decode_text(read_file(file)) : "");
  return std::ranges::all_of(std::array{"\n<<<<<<<", "\"bytes\"", "\"compressed\"", "\"sources\""},
                             [&](const char* mark) { return text.find(mark) != std::string::npos; });
}

Baseline read_baseline(const fs::path& file) {
  if (!fs::exists(file))
    fail("the baseline {} does not exist: create it with --update-baseline", file.string());
  const Json json = read_json_file(file, "a baseline", kBaselineFormat);
  try {
    Baseline baseline;
    baseline.total = sizes_from(json.at("bytes"));
    baseline.has_ram = json["bytes"].contains("ram");
    json.at("target").get_to(baseline.target);
    json.at("compiler").get_to(baseline.compiler);
    baseline.machines = json.value("machines", baseline.machines);
    baseline.libraries = json.value("libraries", baseline.libraries);
    json.at("models").get_to(baseline.models);
    json.at("gates").get_to(baseline.gates);
    baseline.sources = sums_from(json.at("sources"));
    baseline.sections = sums_from(json.value("sections", Json::object()));
    baseline.ram_sources = sums_from(json.value("ram_sources", Json::object()));
    const Json files = json.value("files", Json::object());
    for (const auto& item : files.items()) baseline.files[item.key()] = sizes_from(item.value());
    return baseline;
  } catch (const Json::exception& error) {
    fail("{} is not a baseline: {}", file.string(), json_error_text(error));
  } catch (const Error& error) {
    fail("{} is not a baseline: {}", file.string(), error.what());
  }
}

void check_same_target(const fs::path& file, const Baseline& baseline, const Baseline& now) {
  // Not every baseline has machines, and not every package has a manifest, which names the target.
  const auto machines_of = [](const Baseline& side) {
    std::set<int> machines = side.machines;
    for (const auto& [name, machine] : kMachines) {
      if (side.machines.empty() && side.target.starts_with(std::string(name) + '-')) machines.insert(machine);
    }
    return machines;
  };
  const auto name_of = [](const Baseline& side) {
    if (!side.target.empty()) return printable(side.target);
    const auto* known = std::ranges::find(kMachines, *side.machines.begin(), &Machine::second);
    return known == kMachines.end() ? fmt::format("ELF machine {}", *side.machines.begin()) : known->first;
  };
  const std::set<int> before = machines_of(baseline);
  const bool other_machine = !before.empty() && !now.machines.empty() &&
                             std::ranges::find_first_of(before, now.machines) == before.end();
  if (other_machine || (!baseline.target.empty() && !now.target.empty() && baseline.target != now.target)) {
    fail(
        "the baseline {} is for another target, {}, and this build is for {}. Keep a baseline for each "
        "target",
        file.string(), name_of(baseline), name_of(now));
  }
}

void write_baseline(const fs::path& file, const Baseline& baseline) {
  std::map<std::string, Json> files;
  for (const auto& [name, sizes] : baseline.files) files[name] = sizes_json(sizes);
  write_file_if_changed(file, json_text({{"format", kBaselineFormat},
                                         {"target", baseline.target},
                                         {"machines", baseline.machines},
                                         {"compiler", baseline.compiler},
                                         {"bytes", sizes_json(baseline.total)},
                                         {"libraries", baseline.libraries},
                                         {"files", files},
                                         {"models", baseline.models},
                                         {"gates", baseline.gates},
                                         {"sections", baseline.sections},
                                         {"sources", baseline.sources},
                                         {"ram_sources", baseline.ram_sources}}));
}

}  // namespace tools::size
