#include "size/change.hpp"

#include <algorithm>
#include <ranges>

#include "package/gates.hpp"
#include "size/attribution.hpp"
#include "support/report.hpp"
#include "support/text.hpp"

namespace tools::size {
namespace {

std::vector<std::string> removed_libraries(const Baseline& baseline, const Subject& subject) {
  const auto name_of = [&](const std::filesystem::path& path) {
    return without_version(subject.single_file ? path.filename() : path);
  };
  std::set<std::string> earlier = baseline.libraries;
  std::multiset<std::string> newcomers;
  for (const File& file : subject.files) {
    if (file.is_code() && earlier.erase(file.name) == 0) newcomers.insert(name_of(file.name));
  }
  std::vector<std::string> removed;
  for (const std::string& path : earlier) {
    if (!newcomers.extract(name_of(path))) removed.push_back(path);
  }
  return removed;
}

void follow_moves(Sums& before, const Sums& after) {
  for (const auto& [from, to] : moved_sources(before, after)) before[to] = before.extract(from).mapped();
}

Sums sums_of(const Baseline& side, const std::string& by, const Measure& measure) {
  if (by == "source") return measure == kRam ? side.ram_sources : side.sources;
  if (by == "symbol") return measure == kRam ? side.ram_symbols : side.symbols;
  if (by == "section") return measure == kRam ? Sums() : side.sections;
  Sums sums;
  for (const auto& [name, sizes] : side.files) sums[name] = sizes.*measure.bytes;
  return sums;
}

// There may be a saving among the largest changes, as when a
// model took another's place.
std::string largest(const std::vector<Share>& rows, size_t count, const char* preposition) {
  constexpr size_t kLongestName = 100;
  std::string text;
  for (const Share& row : rows | std::views::take(count)) {
    const std::string name =
        row.name.size() > kLongestName ? row.name.substr(0, kLongestName) + "..." : row.name;
    text += fmt::format("\n  {} bytes {} {}", signed_number(row.growth()), preposition, printable(name));
  }
  return text;
}

// The runtime is one cause, however many of its sources changed. A whole file has been named already.
std::vector<Share> source_causes(const Change& change, const Measure& measure) {
  std::vector<Share> rows;
  Share runtime{"Whittle's runtime"};
  for (const Share& row : change.rows("source", measure)) {
    if (row.name.starts_with(kRuntimeSources)) {
      runtime.bytes += row.growth();
    } else if (row.growth() > 0 && !change.after.files.contains(row.name)) {
      rows.push_back(row);
    }
  }
  if (runtime.growth() > 0) rows.insert(rows.begin(), runtime);
  return rows;
}

std::string gate_causes(const std::vector<NewGate>& added) {
  constexpr size_t kMostNamed = 2;
  // An operator's own gate says less than that of its type.
  std::vector<NewGate> gates = added;
  std::ranges::stable_partition(gates, [](const NewGate& gate) { return gate.name.ends_with('>'); });
  std::string text;
  for (const NewGate& gate : gates | std::views::take(kMostNamed)) {
    text += "\n  new gate " + printable(gate.name);
    if (!gate.models.empty()) text += ", needed by " + printable(gate.models.front());
    if (gate.models.size() > 1) text += " and " + counted(gate.models.size() - 1, "other model");
  }
  if (gates.size() > kMostNamed) text += "; and " + counted(gates.size() - kMostNamed, "more gate");
  return text;
}

}  // namespace

std::vector<Share> Change::rows(const std::string& by, const Measure& measure) const {
  if ((!before.has_ram && by != "source") || (since_baseline && by == "symbol")) return {};
  std::vector<Share> all = side_by_side(sums_of(before, by, measure), sums_of(after, by, measure));
  std::erase_if(all, [](const Share& row) { return row.growth() == 0; });
  return all;
}

bool Change::knows_sources_alike() const {
  // A file that is not code is its own source, and what has no source is in brackets.
  const auto named_bytes = [](const Baseline& side) {
    int64_t bytes = 0;
    for (const auto& [name, size] : side.sources)
      bytes += name.starts_with('[') || side.files.contains(name) ? 0 : size;
    return bytes;
  };
  const auto code_is_named = [&](const Baseline& side) { return named_bytes(side) > 1; };
  const auto has_code = [](const Baseline& side) { return !side.machines.empty(); };
  return code_is_named(before) == code_is_named(after) || !has_code(before) || !has_code(after);
}

std::string Change::causes(const Measure& measure) const {
  const bool has_several_files = before.files.size() > 1 || after.files.size() > 1;
  if (!knows_sources_alike()) return largest(rows("file", measure), 3, "in") + gate_causes(added_gates);
  std::vector<Share> symbols = rows("symbol", measure);
  std::erase_if(symbols, [&](const Share& row) {
    return row.growth() < 0 || row.name.starts_with('[') || after.files.contains(row.name);
  });
  const std::string gates = gate_causes(added_gates);
  return largest(rows("file", measure), has_several_files ? 3 : 0, "in") +
         largest(source_causes(*this, measure), has_several_files ? 2 : 3, "from") +
         (gates.empty() ? largest(symbols, 2, "in") : gates);
}

Change change_since(Baseline before, const Subject& subject, bool since_baseline) {
  Change change{since_baseline, std::move(before), baseline_of(subject)};
  follow_moves(change.before.sources, change.after.sources);
  follow_moves(change.before.ram_sources, change.after.ram_sources);
  // A single file may change its name.
  if (subject.single_file && change.before.files.size() == 1)
    change.before.files = {{subject.files[0].name, change.before.files.begin()->second}};
  std::vector<Manifest::Model> models;
  for (const Package& package : subject.packages) {
    if (package.manifest) std::ranges::copy(package.manifest->models, std::back_inserter(models));
  }
  const Gates earlier = flatten(change.before.gates);
  const Gates now = flatten(change.after.gates);
  for (const stats::Gate& gate : now) {
    if (!earlier.contains(gate))
      change.added_gates.push_back({gate_text(gate), models_needing(models, gate)});
  }
  for (const stats::Gate& gate : earlier) {
    if (!now.contains(gate)) change.removed_gates.push_back(gate_text(gate));
  }
  std::ranges::set_difference(change.after.models, change.before.models,
                              std::back_inserter(change.added_models));
  change.removed_libraries = removed_libraries(change.before, subject);
  return change;
}

}  // namespace tools::size
