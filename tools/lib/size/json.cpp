// The report for scripts.
#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "size/size_report.hpp"

namespace tools::size {
namespace {

Json file_json(const File& file, bool ok) {
  Json json = {{"path", file.name}, {"ok", ok}, {"gated", file.counts}};
  if (!file.unmeasured.empty()) json["unmeasured"] = file.unmeasured;
  for (const Measure& measure : kMeasures) {
    json[measure.name] = {{"minimized", file.sizes.*measure.bytes}};
    if (!file.before) continue;
    const int64_t full = *file.before.*measure.bytes;
    const int64_t difference = file.sizes.*measure.bytes - full;
    const double share = full == 0 ? 0 : static_cast<double>(difference) / static_cast<double>(full);
    json[measure.name].update(
        {{"full", full}, {"difference", difference}, {"percent", std::round(share * 1e4) / 100}});
  }
  return json;
}

Json change_json(const Change& change, const Measure& judged) {
  Json json = {{"since", change.since_baseline ? "baseline" : "reference"}, {"measure", judged.name}};
  for (const Measure& measure : kMeasures) {
    if (measure != kRam || change.before.has_ram)
      json[measure.name] = {{"baseline", change.before.total.*measure.bytes},
                            {"difference", change.growth(measure)}};
  }
  json["added_gates"] = Json::array();
  for (const NewGate& gate : change.added_gates)
    json["added_gates"].push_back({{"name", gate.name}, {"models", gate.models}});
  json["removed_gates"] = change.removed_gates;
  json["added_models"] = change.added_models;
  json["removed_libraries"] = change.removed_libraries;
  for (const auto& [by, key] : {std::pair("file", "files"),
                                {"source", "sources"},
                                {"symbol", "symbols"},
                                {"section", "section_names"}}) {
    std::vector<Share> rows = change.rows(by, judged);
    std::ranges::stable_sort(rows, std::greater(), &Share::growth);
    Json& list = json[key] = Json::array();
    for (const Share& row : rows) list.push_back({{"name", row.name}, {"bytes", row.growth()}});
  }
  return json;
}

Json breakdown_json(const Breakdown& breakdown) {
  Json rows = Json::array();
  for (const Share& row : breakdown.rows) {
    rows.push_back({{"name", row.name}, {"bytes", row.bytes}});
    if (breakdown.compares) rows.back().update({{"reference", row.before}, {"difference", row.growth()}});
  }
  return rows;
}

}  // namespace

Json report_json(const SizeReport& report) {
  const Subject& subject = report.subject;
  const std::filesystem::path& root = subject.roots.front();
  Json json = {{"ok", report.ok()},
               {"inconclusive", report.inconclusive()},
               {"package", (subject.single_file ? root.parent_path() : root).string()}};
  if (report.comparison) json["reference"] = report.comparison->reference.roots.front().string();
  const Sizes total = subject.total();
  for (const Measure& measure : kMeasures) json["total"][measure.name] = total.*measure.bytes;
  std::set<std::string> failed;
  Json checks = Json::array();
  for (const Verdict& verdict : report.verdicts) {
    if (!verdict.ok) failed.insert(verdict.name);
    checks.push_back({{"kind", verdict.kind},
                      {"name", verdict.name},
                      {"ok", verdict.ok},
                      {"inconclusive", verdict.inconclusive},
                      {"message", verdict.message}});
  }
  for (const File& file : subject.files)
    json["libraries"].push_back(file_json(file, !failed.contains(file.name)));
  json["checks"] = std::move(checks);
  json["remarks"] = report.remarks;
  if (!report.replaced.empty()) json["replaced"] = report.replaced;
  if (report.change) json["change"] = change_json(*report.change, report.growth_measure);
  for (const Breakdown& breakdown : report.breakdowns) json["by"][breakdown.by] = breakdown_json(breakdown);
  return json;
}

}  // namespace tools::size
