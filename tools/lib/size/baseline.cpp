#include "size/baseline.hpp"

#include <elf.h>

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "settings/json_file.hpp"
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
    if (library.counts) baseline.machines.insert(library.machine);
    if (!subject.single_file) baseline.libraries.insert(library.name());
    for (const Piece& piece : library.pieces) {
      if (library.counts && piece.loaded) baseline.sources[piece.source] += piece.bytes;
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
    baseline.machines = json.value("machines", baseline.machines);
    baseline.libraries = json.value("libraries", baseline.libraries);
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
  const bool other_machine =
      !before.empty() && std::ranges::find_first_of(before, now.machines) == before.end();
  if (other_machine || (!baseline.target.empty() && !now.target.empty() && baseline.target != now.target)) {
    fail(
        "the baseline {} is for another target, {}, and this build is for {}. Keep a baseline for each "
        "target",
        file.string(), name_of(baseline), name_of(now));
  }
}

void write_baseline(const fs::path& file, const Baseline& baseline) {
  const Sizes& total = baseline.total;
  const Json bytes = {{"file", total.file}, {"sections", total.sections}, {"compressed", total.compressed}};
  write_file_if_changed(file, json_text({{"format", kBaselineFormat},
                                         {"target", baseline.target},
                                         {"machines", baseline.machines},
                                         {"compiler", baseline.compiler},
                                         {"bytes", bytes},
                                         {"libraries", baseline.libraries},
                                         {"models", baseline.models},
                                         {"gates", baseline.gates},
                                         {"sources", baseline.sources}}));
}

}  // namespace tools::size
