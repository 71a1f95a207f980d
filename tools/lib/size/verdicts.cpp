#include "size/verdicts.hpp"

#include <algorithm>

#include "package/gates.hpp"
#include "support/report.hpp"
#include "support/text.hpp"

namespace tools::size {
namespace {

constexpr size_t kMostCauses = 10;

std::vector<Share> changed_sources(const Baseline& before, const Baseline& after) {
  std::map<std::string, int64_t> differences = after.sources;
  for (const auto& [source, bytes] : before.sources) differences[source] -= bytes;
  std::vector<Share> rows;
  for (const auto& [source, bytes] : differences) {
    if (bytes != 0) rows.push_back({source, bytes});
  }
  std::ranges::stable_sort(rows, std::greater(), &Share::bytes);
  return rows;
}

std::string causes(const Change& change) {
  std::string text;
  for (size_t i = 0; i < std::min(change.added_gates.size(), kMostCauses); ++i) {
    const NewGate& gate = change.added_gates[i];
    text += "\n  new gate " + printable(gate.name);
    if (!gate.models.empty()) text += ", needed by " + printable(join(gate.models, ", "));
  }
  if (change.added_gates.size() > kMostCauses) {
    text += "\n  and " + counted(change.added_gates.size() - kMostCauses, "more gate");
  }
  for (size_t i = 0; i < std::min(change.sources.size(), kMostCauses / 2) && change.sources[i].bytes > 0;
       ++i) {
    text += fmt::format("\n  {} bytes in {}", signed_number(change.sources[i].bytes),
                        printable(change.sources[i].name));
  }
  return text;
}

// libfoo.so.1.2 and libfoo.so.1.3 are one library.
std::string without_version(const std::string& path) {
  const size_t mark = path.rfind(".so.");
  const bool has_version = mark != std::string::npos && path.find('/', mark) == std::string::npos;
  return has_version ? path.substr(0, mark + 3) : path;
}

std::vector<std::string> removed_libraries(const Baseline& baseline, const Subject& subject) {
  const auto name_of = [&](const std::filesystem::path& path) {
    return without_version(subject.single_file ? path.filename() : path);
  };
  std::set<std::string> earlier = baseline.libraries;
  std::multiset<std::string> newcomers;
  for (const Library& library : subject.libraries) {
    if (earlier.erase(library.name()) == 0) newcomers.insert(name_of(library.binary.path));
  }
  std::vector<std::string> removed;
  for (const std::string& path : earlier) {
    if (!newcomers.extract(name_of(path))) removed.push_back(path);
  }
  return removed;
}

}  // namespace

Change change_since(const Baseline& baseline, const Subject& subject) {
  const Baseline now = baseline_of(subject);
  if (now.compiler != baseline.compiler) {
    warn("the baseline was built with '{}', and this with '{}'", printable(baseline.compiler),
         printable(now.compiler));
  }
  Change change{baseline.total, now.total, changed_sources(baseline, now)};
  const Gates before = flatten(baseline.gates);
  const Gates after = flatten(now.gates);
  const std::vector<Manifest::Model> models = subject.package.manifest.value_or(Manifest()).models;
  for (const stats::Gate& gate : after) {
    if (!before.contains(gate)) change.added_gates.push_back({gate_text(gate), models_needing(models, gate)});
  }
  for (const stats::Gate& gate : before) {
    if (!after.contains(gate)) change.removed_gates.push_back(gate_text(gate));
  }
  std::ranges::set_difference(now.models, baseline.models, std::back_inserter(change.added_models));
  change.removed_libraries = removed_libraries(baseline, subject);
  return change;
}

std::vector<Verdict> judge_against_full_build(const Subject& subject) {
  std::vector<Verdict> verdicts;
  // The policy none drops only unreachable code, of which there may be none, so it promises no saving.
  const bool may_grow = subject.package.manifest.value_or(Manifest()).policy == "none";
  bool shrank = false;
  for (const Library& library : subject.libraries) {
    if (!library.full) continue;
    const bool grew =
        library.sizes.file > library.full->file || library.sizes.sections > library.full->sections;
    shrank |= library.sizes.file < library.full->file || library.sizes.sections < library.full->sections;
    verdicts.push_back(
        {"reference", library.name(), !grew || may_grow,
         fmt::format("{} is {} than in the full build", library.name(), grew ? "larger" : "no larger")});
  }
  for (const Binary& binary : subject.missing) {
    const std::string message = binary.path.string() + " is in the full build, but not in the package";
    // A static archive is often left out on purpose, as in a wheel, and no program needs it to run.
    if (binary.kind == BinaryKind::kStaticLibrary) {
      warn("{}", message);
    } else {
      verdicts.push_back({"contents", binary.path, false, message});
    }
  }
  if (!shrank && std::ranges::all_of(verdicts, &Verdict::ok)) {
    warn("nothing shrank: the package is as large as the full build");
  }
  return verdicts;
}

Verdict judge_budget(const Subject& subject, int64_t budget) {
  const int64_t bytes = subject.total().file;
  return {"budget", "budget", bytes <= budget,
          fmt::format("{} bytes are {} {} the budget of {}", with_commas(bytes),
                      with_commas(std::abs(bytes - budget)), bytes <= budget ? "under" : "over",
                      with_commas(budget))};
}

Verdict judge_growth(const Change& change, const Amount& allowed) {
  const int64_t growth = change.after.sections - change.before.sections;
  const int64_t limit = allowed.bytes(change.before.sections);
  Verdict verdict{
      "growth", "growth", growth <= limit,
      fmt::format("sections {} by {} bytes since the baseline, and may grow by {}",
                  growth < 0 ? "shrank" : "grew", with_commas(std::abs(growth)), with_commas(limit))};
  if (!verdict.ok) verdict.message += causes(change) + "\nTo accept this, run again with --update-baseline.";
  return verdict;
}

std::vector<Verdict> judge_contents(const Change& change) {
  std::vector<Verdict> verdicts;
  verdicts.reserve(change.removed_libraries.size());
  for (const std::string& path : change.removed_libraries) {
    verdicts.push_back({"contents", path, false,
                        printable(path) + " is in the baseline, but not in the package\n"
                                          "To accept this, run again with --update-baseline."});
  }
  return verdicts;
}

}  // namespace tools::size
