#include "pipeline/release.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "pipeline/config.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/table.hpp"
#include "support/text.hpp"

namespace tools::build {
namespace {

void explain_failed_verification(const Json& report) {
  constexpr size_t kMostShown = 5;
  size_t shown = 0;
  for (const Json& check : report.value("checks", Json::array())) {
    if (check["ok"] == true || shown++ >= kMostShown) continue;
    std::vector<std::string> lines = check["errors"];
    lines.resize(std::min(lines.size(), kMostShown));
    if (lines.empty()) lines.push_back("the outputs differ from " + check.value("against", ""));
    if (check.contains("divergence")) lines.push_back(check["divergence"]["message"]);
    note("error: {}: {}", printable(check["name"].get<std::string>()), join(lines, "\n"));
  }
}

void use_baselines_folder(const Release& release, const std::string& name, size::SizeRequest& limits) {
  limits.baseline = release.baselines / (name + ".json");
  if (release.update_baseline) {
    // This only records how large another commit is, which may well be too large.
    limits.budgets.clear();
    limits.history.clear();
    limits.must_shrink = false;
  } else if (!fs::exists(limits.baseline)) {
    note("{} is not among the baselines, so it is new and its growth is not judged", name);
    limits.baseline.clear();
    limits.max_growth.clear();
  }
}

Order order_for(const PackageConfig& package, const Release& release) {
  Order order = package.order;
  size::SizeRequest& limits = order.limits;
  if (!release.baselines.empty()) use_baselines_folder(release, package.name, limits);
  if (limits.max_growth.empty() && !limits.baseline.empty()) limits.max_growth = release.max_growth;
  limits.update_baseline = release.update_baseline && !limits.baseline.empty();
  if (!release.reports.empty()) {
    const std::string stem = release.reports / package.name;
    limits.by = {"folder"};
    limits.loaded_only = true;
    limits.markdown = stem + ".md";
    limits.junit = stem + ".xml";
    limits.html = stem + ".html";
  }
  return order;
}

// Reports from an earlier run would be misleading if this run fails before the size check writes new ones.
void remove_reports(const fs::path& stem) {
  for (const char* suffix : {".md", ".xml", ".html"}) {
    const fs::path file = stem.string() + suffix;
    if (fs::is_regular_file(fs::symlink_status(file))) fs::remove(file);
  }
}

Outcome try_to_make(const Order& order) {
  try {
    return make_package(order, true);
  } catch (const std::exception& error) {
    note("error: {}", error.what());
    const auto* ours = dynamic_cast<const Error*>(&error);
    return {ours != nullptr ? ours->status() : kBadInput, {{"error", error.what()}}};
  }
}

// Always builds and verifies anew, since there is no way to list every file that a build and its workload
// read.
Outcome release_package(const std::string& name, const Order& order) {
  const auto [status, report] = try_to_make(order);
  Json entry = {{"name", name},
                {"ok", status == kDone},
                {"verdict", report.value("verdict", "none")},
                {"built", status == kDone},
                {"package", order.output.string()}};
  for (const char* key : {"verify", "size", "error", "rejected"}) {
    if (report.contains(key)) entry[key] = report[key];
  }
  if (status != kDone && report.contains("verify") && !report.contains("size")) {
    entry["error"] = status == kInconclusive ? "it could not be verified" : "it did not pass cc-verify";
    explain_failed_verification(report["verify"]);
  }
  return {status, entry};
}

// A failure outweighs a check that could not be made.
int worse(int a, int b) {
  if (a == kInconclusive || b == kInconclusive) {
    const int other = a == kInconclusive ? b : a;
    return other == kDone ? kInconclusive : other;
  }
  return std::max(a, b);
}

const char* summary_word(const Outcome& outcome) {
  if (outcome.status == kInconclusive) return "INCONCLUSIVE";
  if (outcome.status != kDone) return "FAIL";
  return outcome.report["verdict"] == "inconclusive" ? "UNVERIFIED" : "PASS";
}

std::vector<std::string> summary_row(const Outcome& outcome) {
  const Json& entry = outcome.report;
  const Json verify = entry.value("verify", Json::object());
  const Json total = entry.value("size", Json::object()).value("total", Json::object());
  const size_t passed = verify.value("passed", size_t{0});
  return {summary_word(outcome),
          entry["name"],
          entry["built"] == true ? "built" : "not written",
          verify.contains("failed") ? fmt::format("{} of {}", passed, passed + verify["failed"].get<size_t>())
                                    : "none",
          join(verify.value("against", std::vector<std::string>()), ", "),
          total.contains("file") ? with_commas(total["file"]) : ""};
}

}  // namespace

int make_release(Release release, bool allow_unverified, bool json) {
  if (!release.baselines.empty() && !release.update_baseline && !fs::is_directory(release.baselines))
    fail("--baselines: there is no folder {}. Make it with --update-baseline", release.baselines.string());
  size::parse_limits(release.max_growth, size::kSections, "--max-growth", true);
  std::vector<PackageConfig> packages = read_config(release.config, !release.baselines.empty());
  // A command's words are paths from the file's folder too.
  if (std::ranges::any_of(packages,
                          [](const PackageConfig& one) { return !one.order.purpose.command.empty(); })) {
    for (fs::path* path : {&release.config, &release.reports, &release.baselines}) {
      if (!path->empty()) *path = fs::absolute(*path);
    }
    fs::current_path(release.config.parent_path());
    packages = read_config(release.config.filename(), !release.baselines.empty());
  }
  std::vector<std::string> names;
  std::ranges::transform(packages, std::back_inserter(names), &PackageConfig::name);
  for (const std::string& name : release.only) {
    if (std::ranges::count(names, name) == 0)
      fail("{} has no package '{}'{}", release.config.string(), name, suggestion(name, names));
  }
  std::erase_if(packages, [&](const PackageConfig& package) {
    return !release.only.empty() && std::ranges::count(release.only, package.name) == 0;
  });

  int status = kDone;
  Json entries = Json::array();
  Table table{"", {"", "package", "state", "checks passed", "against", "bytes"}, 5};
  for (const PackageConfig& package : packages) {
    note("package {}", package.name);
    Order order = order_for(package, release);
    order.allow_unverified |= allow_unverified;
    if (!release.reports.empty()) remove_reports(release.reports / package.name);
    const Outcome outcome = release_package(package.name, order);
    entries.push_back(outcome.report);
    table.rows.push_back(summary_row(outcome));
    status = worse(status, outcome.status);
  }
  fmt::print("{}", json ? json_text({{"ok", status == kDone}, {"packages", entries}}) : table_text(table));
  return status;
}

}  // namespace tools::build
