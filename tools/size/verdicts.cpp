#include "size/verdicts.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "package/gates.hpp"
#include "settings/json_file.hpp"
#include "support/error.hpp"
#include "support/text.hpp"

namespace tools {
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

Verdict verification_verdict(const Json& check) {
  std::string name = check.at("name");
  if (check.contains("isa")) name += fmt::format(" ({})", check["isa"].get<std::string>());
  std::vector<std::string> lines = check.at("errors");
  for (const Json& difference : check.at("differences")) {
    lines.push_back(fmt::format("'{}' differs", printable(difference.at("name").get<std::string>())));
  }
  if (check.contains("divergence")) lines.push_back(check["divergence"].at("message"));
  const std::string against = check.value("against", "");
  const std::vector<std::string> not_compared = check.value("not_compared", std::vector<std::string>());
  if (lines.empty())
    lines.emplace_back(not_compared.empty() ? "the outputs agree" : "the other outputs agree");
  for (const std::string& output : not_compared)
    lines.insert(lines.begin(),
                 fmt::format("'{}' depends on random operators, and was not compared", printable(output)));
  return {"verification", against.empty() ? name : name + " against " + against,
          check.at("ok"), join(lines, "\n"),
          against,        !not_compared.empty()};
}

}  // namespace

Change change_since(const Baseline& baseline, const Subject& subject) {
  const Baseline now = baseline_of(subject);
  if (now.target != baseline.target || now.compiler != baseline.compiler) {
    warn("the baseline is for '{} {}', and this build is for '{} {}'", printable(baseline.compiler),
         printable(baseline.target), printable(now.compiler), printable(now.target));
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
  return change;
}

std::vector<Verdict> judge_against_full_build(const Subject& subject) {
  std::vector<Verdict> verdicts;
  bool shrank = false;
  for (const Library& library : subject.libraries) {
    if (!library.full) continue;
    const bool grew =
        library.sizes.file > library.full->file || library.sizes.sections > library.full->sections;
    shrank |= library.sizes.file < library.full->file || library.sizes.sections < library.full->sections;
    verdicts.push_back(
        {"reference", library.name(), !grew,
         fmt::format("{} is {} than in the full build", library.name(), grew ? "larger" : "no larger")});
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

std::vector<Verdict> read_verification(const std::filesystem::path& file) {
  const std::string kind = "a report of cc-verify --json";
  const Json whole = read_json_file(file, kind, 1);
  try {
    const Json& report = whole.contains("verify") ? whole["verify"] : whole;  // as in cc-build's report
    if (report.contains("error")) return {{"verification", "cc-verify", false, report["error"]}};
    std::vector<Verdict> verdicts;
    for (const Json& check : report.at("checks")) {
      verdicts.push_back(verification_verdict(check));
    }
    return verdicts;
  } catch (const Json::exception& error) {
    fail("{} is not {}: {}", file.string(), kind, json_error_text(error));
  }
}

}  // namespace tools
