#include "verify/check.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "compare/describe.hpp"
#include "support/error.hpp"
#include "support/report.hpp"
#include "support/text.hpp"
#include "verify/rates.hpp"

namespace tools {
namespace {

size_t count_of(const Checks& checks, Verdict verdict) {
  return static_cast<size_t>(std::ranges::count(checks, verdict, &Check::verdict));
}

const char* word_for(Verdict verdict, const char* pass, const char* inconclusive, const char* fail) {
  if (verdict == Verdict::kPass) return pass;
  return verdict == Verdict::kFail ? fail : inconclusive;
}

const char* json_word(Verdict verdict) { return word_for(verdict, "pass", "inconclusive", "fail"); }

// What a report that does not pass shows, unless details are asked for.
constexpr size_t kMostChecks = 5;
constexpr size_t kMostLines = 16;  // of each check

using Lines = std::vector<std::string>;

std::string in_quotes(std::vector<std::string> names) {
  for (std::string& name : names) name = "'" + printable(name) + "'";
  return join(names, ", ");
}

std::vector<std::string> all_compared_with(const Checks& checks) {
  std::vector<std::string> all;
  for (const Check& check : checks) {
    if (!check.against.empty() && std::ranges::count(all, check.against) == 0) all.push_back(check.against);
  }
  return all;
}

std::string agreement(const Check& check) {
  if (check.by_range) return "within what rounding explains";
  if (!check.tolerance) return "bit for bit";
  return fmt::format("within rtol {:g} and atol {:g}", check.tolerance->relative, check.tolerance->absolute);
}

Lines lines_of(const Check& check) {
  std::string line = printable(check.name);
  if (!check.isa.empty()) line += fmt::format(" ({})", check.isa);
  if (!check.library.empty()) line += " with " + check.library;
  if (!check.inputs.empty()) line += " on " + check.inputs;
  if (!check.against.empty()) line += ", against " + printable(check.against);
  if (check.verdict() == Verdict::kPass)
    line += check.compared.empty() ? ": the package has all that it needs"
                                   : fmt::format(": {} the same, {}", check.compared, agreement(check));
  Lines lines = {fmt::format("{}  {}", word_for(check.verdict(), "PASS", "INCONCLUSIVE", "FAIL"), line)};
  const auto add = [&](const std::string& text) {
    for (const std::string& part : split(text, '\n')) lines.push_back("      " + part);
  };
  for (const std::string& error : check.errors) add(error);
  if (check.divergence) add(check.divergence->message);
  for (const Difference& difference : check.differences) add(difference_text(difference));
  if (check.verdict() == Verdict::kInDoubt) add(check.doubt);
  if (check.verdict() == Verdict::kPass && !check.blind_outputs.empty())
    add("all NaN, infinite, empty or one value, which proves little: " + in_quotes(check.blind_outputs));
  for (const std::string& remark : check.remarks) add(remark);
  if (!check.not_compared.empty())
    add("not compared, since no two runtimes draw the same random numbers: " + in_quotes(check.not_compared));
  if (!check.explained.empty()) {
    add(fmt::format("the model enlarges rounding errors in {}, so it was cut at {} and compared in parts",
                    in_quotes(check.explained), counted(check.explained_at.size(), "inner value")));
  }
  return lines;
}

void print_whole(const Check& check) { fmt::print("{}\n", join(lines_of(check), "\n")); }

// The worst checks come first, and only a few of them.
void print_briefly(const Checks& checks) {
  std::vector<const Check*> sorted;
  for (const Check& check : checks) sorted.push_back(&check);
  std::ranges::stable_sort(sorted, std::greater(), &Check::verdict);
  size_t left_out = 0;
  for (size_t index = 0; index < sorted.size(); ++index) {
    const Lines lines = lines_of(*sorted[index]);
    const size_t shown = index < kMostChecks ? std::min(lines.size(), kMostLines) : 0;
    for (size_t line = 0; line < shown; ++line) fmt::print("{}\n", shortened(lines[line]));
    left_out += lines.size() - shown;
  }
  if (left_out != 0)
    fmt::print("{} left out. cc-verify --details prints them, and --json has them.\n",
               counted(left_out, "more line"));
}

Json check_json(const Check& check) {
  Json json = {{"kind", check.kind},
               {"name", check.name},
               {"ok", check.verdict() == Verdict::kPass},
               {"verdict", json_word(check.verdict())}};
  if (!check.library.empty()) json["library"] = check.library;
  if (!check.isa.empty()) json["isa"] = check.isa;
  if (!check.inputs.empty()) json["inputs"] = check.inputs;
  if (!check.against.empty()) json["against"] = check.against;
  if (check.tolerance) json["tolerance"] = tolerance_json(*check.tolerance);
  if (check.by_range) json["by_range"] = true;
  if (!check.not_compared.empty()) json["not_compared"] = check.not_compared;
  if (!check.explained.empty())
    json["explained"] = {{"outputs", check.explained}, {"at", check.explained_at}};
  if (const std::optional<Divergence>& found = check.divergence) {
    json["divergence"] = {
        {"op", found->op}, {"node", found->node}, {"value", found->value}, {"message", found->message}};
  }
  if (!check.blind_outputs.empty()) json["blind_outputs"] = check.blind_outputs;
  if (!check.remarks.empty()) json["remarks"] = check.remarks;
  json["errors"] = check.verdict() == Verdict::kInDoubt ? std::vector{check.doubt} : check.errors;
  json["differences"] = Json::array();
  for (const Difference& difference : check.differences)
    json["differences"].push_back(difference_json(difference));
  return json;
}

}  // namespace

Verdict Findings::verdict() const {
  if (count_of(checks, Verdict::kFail) != 0) return Verdict::kFail;
  return checks.empty() || count_of(checks, Verdict::kInDoubt) != 0 ? Verdict::kInDoubt : Verdict::kPass;
}

int Findings::exit_status() const {
  if (std::ranges::any_of(checks, &Check::bad_input)) return kBadInput;
  if (verdict() == Verdict::kFail) return kCheckFailed;
  return verdict() == Verdict::kPass || allow_unverified ? kDone : kInconclusive;
}

void print_findings(const Findings& findings, bool details) {
  const Checks& checks = findings.checks;
  const std::vector<std::string> against = all_compared_with(checks);
  const bool passes = findings.verdict() == Verdict::kPass;
  const std::string summary = fmt::format(
      "{}: {} of {} passed{}\n", word_for(findings.verdict(), "Verified", "Inconclusive", "Not verified"),
      count_of(checks, Verdict::kPass), counted(checks.size(), "check"),
      against.empty() ? "" : ", against " + printable(join(against, " and ")));
  if (!passes) fmt::print("{}", summary);
  if (passes || details) {
    std::ranges::for_each(checks, print_whole);
  } else {
    print_briefly(checks);
  }
  fmt::print("{}", rates_text(checks));
  std::vector<std::string> not_run = findings.instruction_sets_not_run;
  for (std::string& isa : not_run) isa = fmt::format("the kernels for {}", isa);
  for (const auto& [file, hash] : findings.not_run) not_run.push_back(file);
  if (!not_run.empty()) fmt::print("Not run, so not vouched for: {}\n", printable(join(not_run, ", ")));
  for (const auto& [name, reason] : findings.models_not_run)
    fmt::print("Left unchecked: {}, since {}. Give it with -m.\n", printable(name), printable(reason));
  if (passes && against == std::vector<std::string>{kFullBuild} &&
      std::ranges::count(checks, "model", &Check::kind) != 0)
    fmt::print(
        "A fault that the full build shares would not show here. --peer compares with onnxruntime too.\n");
  if (passes) fmt::print("{}", summary);
  if (findings.verdict() != Verdict::kInDoubt) return;
  fmt::print("{}\n", findings.allow_unverified
                         ? "The package is accepted unverified, as --allow-unverified asks."
                         : "--allow-unverified accepts the package as it is.");
}

Json findings_json(const Findings& findings) {
  const Checks& checks = findings.checks;
  Json report = {{"ok", findings.exit_status() == kDone},
                 {"verdict", json_word(findings.verdict())},
                 {"allow_unverified", findings.allow_unverified},
                 {"package", findings.package.string()}};
  if (!findings.reference.empty()) report["reference"] = findings.reference.string();
  if (const std::optional<Peer>& peer = findings.peer)
    report["peer"] = {
        {"name", "onnxruntime"}, {"version", peer->version}, {"path", peer->runner.library.string()}};
  report["against"] = all_compared_with(checks);
  report["passed"] = count_of(checks, Verdict::kPass);
  report["failed"] = count_of(checks, Verdict::kFail);
  report["inconclusive"] = count_of(checks, Verdict::kInDoubt);
  report["files"] = findings.files;
  report["not_run"] = findings.not_run;
  report["isa_not_run"] = findings.instruction_sets_not_run;
  if (!findings.models_not_run.empty()) report["models_not_run"] = findings.models_not_run;
  if (const Json rates = rates_json(checks); !rates.is_null()) report["rates"] = rates;
  report["checks"] = Json::array();
  for (const Check& check : checks) report["checks"].push_back(check_json(check));
  return report;
}

}  // namespace tools
