#include "annotate/check.hpp"

#include <clang/Frontend/FrontendAction.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "annotate/inspect.hpp"
#include "annotate/parse.hpp"
#include "sources/stand_in.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/layout.hpp"
#include "support/report.hpp"
#include "support/text.hpp"

namespace tools::annotate {
namespace {

constexpr std::string_view kWaiver = "cc-annotate: allow";

Inspection inspect_project(const Project& project, int jobs) {
  const std::vector<Unit> units = project.units();
  std::vector<Inspection> parts(units.size());
  const std::vector<std::string> errors = parse_units(
      project, units, jobs, [&](size_t index) { return inspect_action(project.source(), parts[index]); });
  Inspection all;
  for (size_t index = 0; index < units.size(); ++index) {
    all.written.merge(parts[index].written);
    all.instantiated.merge(parts[index].instantiated);
    all.findings.merge(parts[index].findings);
    if (errors[index].empty()) continue;
    all.findings.insert({units[index].file.lexically_relative(project.source()), 0, "not_parsed",
                         "Clang cannot parse it: " + errors[index]});
  }
  return all;
}

bool same_gate(const GateSite& a, const GateSite& b) { return a.domain == b.domain && a.name == b.name; }

void find_duplicates(Inspection& inspection) {
  const GateSite* first = nullptr;
  for (const GateSite& site : inspection.written) {
    if (first == nullptr || !same_gate(*first, site)) {
      first = &site;
      continue;
    }
    inspection.findings.insert({site.file, site.line, "duplicate",
                                fmt::format("{}/{} is also at {}:{}, so one keeps the other", site.domain,
                                            site.name, first->file, first->line)});
  }
}

// Whether the finding's line, or the one before it, has a kWaiver comment.
bool is_waived(const fs::path& source, const Finding& finding) {
  if (finding.line == 0) return false;
  const std::vector<std::string> lines = split("\n\n" + read_file(source / finding.file), '\n');
  return (lines.at(finding.line) + lines.at(finding.line + 1)).find(kWaiver) != std::string::npos;
}

std::set<GateSite> list_gates(const Inspection& inspection) {
  std::set<GateSite> gates = inspection.written;
  std::erase_if(gates, [](const GateSite& site) { return site.name.ends_with("<>"); });
  // A use in a generated file has no position, and counts only if there is no other.
  for (const bool generated : {false, true}) {
    for (const GateSite& site : inspection.instantiated) {
      if (site.file.empty() != generated) continue;
      const auto next = gates.lower_bound({site.domain, site.name, ""});
      if (next == gates.end() || !same_gate(*next, site)) gates.insert(site);
    }
  }
  return gates;
}

void print_report(const std::set<GateSite>& gates, const std::set<Finding>& findings, bool json) {
  if (!json) {
    for (const GateSite& gate : gates)
      fmt::print("{}\n",
                 printable(fmt::format("{}:{}: {}/{}", gate.file, gate.line, gate.domain, gate.name)));
    for (const Finding& finding : findings)
      fmt::print("{}:{}: error: {}\n", printable(finding.file), finding.line, printable(finding.message));
    fmt::print("{}, {}\n", counted(gates.size(), "gate"), counted(findings.size(), "problem"));
    return;
  }
  Json report = {{"ok", findings.empty()}, {"gates", Json::array()}, {"problems", Json::array()}};
  for (const GateSite& gate : gates)
    report["gates"].push_back(
        {{"domain", gate.domain}, {"name", gate.name}, {"file", gate.file}, {"line", gate.line}});
  for (const Finding& finding : findings) {
    report["problems"].push_back({{"kind", finding.kind},
                                  {"file", finding.file},
                                  {"line", finding.line},
                                  {"message", finding.message}});
  }
  print_json(report);
}

}  // namespace

int check_gates(const Options& options, bool json) {
  const TemporaryFolder scratch;
  std::vector<std::string> definitions = options.definitions;
  definitions.insert(definitions.end(),
                     {"SELECTIVE_BUILD=COLLECT",
                      "WhittleTools_DIR=" + (layout::prefix() / "lib/cmake/WhittleTools").string()});
  const sources::StandIn tree(options.source, sources::Gates::kAsGiven, scratch.path());
  const Project project(tree.path(), options.cmake_dir, scratch.path() / "build", definitions,
                        options.source);
  Inspection inspection = inspect_project(project, options.jobs);
  find_duplicates(inspection);
  std::erase_if(inspection.findings,
                [&](const Finding& finding) { return is_waived(project.source(), finding); });
  const std::set<GateSite> gates = list_gates(inspection);
  if (gates.empty() && inspection.findings.empty())
    fail("{} has no gates of its own. To add some, give -o instead of --check", options.source.string());
  print_report(gates, inspection.findings, json);
  return inspection.findings.empty() ? kDone : kCheckFailed;
}

}  // namespace tools::annotate
