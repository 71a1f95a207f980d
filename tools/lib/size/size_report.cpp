#include "size/size_report.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <nlohmann/json.hpp>

#include "support/text.hpp"

namespace tools::size {
namespace {

constexpr size_t kMostRows = 40;

struct Measure {
  const char* name;
  int64_t Sizes::* bytes;
};
constexpr std::array<Measure, 3> kMeasures = {
    {{"file", &Sizes::file}, {"sections", &Sizes::sections}, {"compressed", &Sizes::compressed}}};

double percent(int64_t part, int64_t whole) {
  return whole == 0 ? 0 : 100.0 * static_cast<double>(part) / static_cast<double>(whole);
}

void add_comparison(std::vector<std::string>& row, int64_t before, int64_t after) {
  row.insert(row.end(), {with_commas(before), with_commas(after), signed_number(after - before),
                         fmt::format("{:+.1f}%", percent(after - before, before))});
}

// Merges the rows past the limit into one, so that the total stays the same.
std::vector<Share> shortened(std::vector<Share> rows) {
  if (rows.size() <= kMostRows) return rows;
  Share rest{fmt::format("[{} more]", rows.size() - kMostRows + 1)};
  for (; rows.size() >= kMostRows; rows.pop_back()) rest.bytes += rows.back().bytes;
  rows.push_back(rest);
  return rows;
}

Table sizes_table(const Subject& subject) {
  Table table{"Size", {"", "bytes", "size"}, 2};
  if (subject.reference) table.headings = {"", "bytes", "full", "minimized", "difference", "percent"};
  for (const Library& library : subject.libraries) {
    for (const auto& [name, bytes] : kMeasures) {
      std::vector<std::string>& row = table.rows.emplace_back();
      row = {bytes == &Sizes::file ? library.name() : "", name};
      if (library.full) {
        add_comparison(row, *library.full.*bytes, library.sizes.*bytes);
      } else if (subject.reference) {
        row.insert(row.end(), {"", with_commas(library.sizes.*bytes), "", ""});
      } else {
        row.push_back(with_commas(library.sizes.*bytes));
      }
    }
  }
  return table;
}

void add_change_tables(const Change& change, std::vector<Table>& tables) {
  Table totals{"Since the baseline", {"bytes", "baseline", "now", "difference", "percent"}};
  for (const auto& [name, bytes] : kMeasures) {
    add_comparison(totals.rows.emplace_back(1, name), change.before.*bytes, change.after.*bytes);
  }
  Table gates{"Gates that changed", {"gate", "change", "needed by"}, 3};
  for (const NewGate& gate : change.added_gates)
    gates.rows.push_back({gate.name, "added", join(gate.models, ", ")});
  for (const std::string& gate : change.removed_gates) gates.rows.push_back({gate, "removed", ""});
  if (const size_t count = gates.rows.size(); count > kMostRows) {
    gates.rows.resize(kMostRows);
    gates.rows.back() = {fmt::format("[{} more]", count - kMostRows + 1), "", ""};
  }
  Table sources{"Sources that changed", {"source", "bytes"}};
  for (const Share& row : shortened(change.sources))
    sources.rows.push_back({row.name, signed_number(row.bytes)});
  for (const Table* table : {&totals, &gates, &sources}) {
    if (!table->rows.empty()) tables.push_back(*table);
  }
}

Table breakdown_table(const Breakdown& breakdown, int64_t total) {
  Table table{"By " + breakdown.by,
              {breakdown.by, breakdown.by == "model" ? "dropping it saves" : "bytes", "share"}};
  std::vector<Share> rows = shortened(breakdown.rows);
  rows.push_back({"total", total});
  for (const Share& row : rows) {
    table.rows.push_back(
        {row.name, with_commas(row.bytes), fmt::format("{:.1f}%", percent(row.bytes, total))});
  }
  return table;
}

Json shares_json(const std::vector<Share>& shares) {
  Json rows = Json::array();
  for (const Share& share : shares) rows.push_back({{"name", share.name}, {"bytes", share.bytes}});
  return rows;
}

Json library_json(const Library& library, bool ok) {
  Json json = {{"path", library.name()}, {"ok", ok}, {"gated", library.counts}};
  if (!library.unmeasured.empty()) json["unmeasured"] = library.unmeasured;
  for (const auto& [name, bytes] : kMeasures) {
    json[name] = {{"minimized", library.sizes.*bytes}};
    if (!library.full) continue;
    const int64_t full = *library.full.*bytes;
    const int64_t difference = library.sizes.*bytes - full;
    json[name].update({{"full", full},
                       {"difference", difference},
                       {"percent", std::round(percent(difference, full) * 100) / 100}});
  }
  return json;
}

Json change_json(const Change& change) {
  Json json;
  for (const auto& [name, bytes] : kMeasures) {
    json[name] = {{"baseline", change.before.*bytes},
                  {"difference", change.after.*bytes - change.before.*bytes}};
  }
  json["added_gates"] = Json::array();
  for (const NewGate& gate : change.added_gates)
    json["added_gates"].push_back({{"name", gate.name}, {"models", gate.models}});
  json["removed_gates"] = change.removed_gates;
  json["added_models"] = change.added_models;
  json["removed_libraries"] = change.removed_libraries;
  json["sources"] = shares_json(change.sources);
  return json;
}

}  // namespace

bool SizeReport::ok() const { return std::ranges::all_of(verdicts, &Verdict::ok); }

bool SizeReport::inconclusive() const {
  return std::ranges::any_of(verdicts, &Verdict::inconclusive) &&
         std::ranges::all_of(verdicts,
                             [](const Verdict& verdict) { return verdict.ok || verdict.inconclusive; });
}

std::vector<Table> SizeReport::tables() const {
  std::vector<Table> all = {sizes_table(subject)};
  if (change) add_change_tables(*change, all);
  for (const Breakdown& breakdown : breakdowns)
    all.push_back(breakdown_table(breakdown, subject.total().file));
  return all;
}

std::string report_text(const SizeReport& report) {
  std::vector<Table> tables = report.tables();
  tables.front().title.clear();
  std::vector<std::string> parts;
  std::ranges::transform(tables, std::back_inserter(parts), table_text);
  const std::optional<Manifest>& ours = report.subject.package.manifest;
  const std::optional<Manifest> theirs = report.subject.reference.value_or(Package()).manifest;
  if (ours && theirs && ours->isa != theirs->isa) {
    parts.front() += fmt::format("Instruction sets: {} in the full build, {} in the package.\n",
                                 printable(join(theirs->isa, ",")), printable(join(ours->isa, ",")));
  }
  for (const Library& library : report.subject.libraries) {
    if (library.unmeasured.empty()) continue;
    parts.front() +=
        fmt::format("All of {} counts as sections: {}.\n", printable(library.name()), library.unmeasured);
  }
  std::string verdicts;
  for (const Verdict& verdict : report.verdicts) {
    if (verdict.kind == "reference") continue;
    const char* word = verdict.ok ? "PASS" : "FAIL";
    verdicts +=
        fmt::format("{}  {}: {}\n", verdict.inconclusive ? "INCONCLUSIVE" : word, printable(verdict.name),
                    printable(verdict.message.substr(0, verdict.message.find('\n'))));
  }
  if (!verdicts.empty()) parts.push_back(verdicts);
  return join(parts, "\n");
}

Json report_json(const SizeReport& report) {
  const Subject& subject = report.subject;
  Json json = {{"ok", report.ok()},
               {"inconclusive", report.inconclusive()},
               {"package", subject.package.root.string()}};
  if (subject.reference) json["reference"] = subject.reference->root.string();
  for (const auto& [name, bytes] : kMeasures) json["total"][name] = subject.total().*bytes;
  for (const Library& library : subject.libraries) {
    const auto fails = [&](const Verdict& verdict) { return !verdict.ok && verdict.name == library.name(); };
    json["libraries"].push_back(library_json(library, std::ranges::none_of(report.verdicts, fails)));
  }
  json["checks"] = Json::array();
  for (const Verdict& verdict : report.verdicts) {
    json["checks"].push_back({{"kind", verdict.kind},
                              {"name", verdict.name},
                              {"ok", verdict.ok},
                              {"inconclusive", verdict.inconclusive},
                              {"message", verdict.message}});
  }
  if (report.change) json["change"] = change_json(*report.change);
  for (const Breakdown& breakdown : report.breakdowns) json["by"][breakdown.by] = shares_json(breakdown.rows);
  return json;
}

}  // namespace tools::size
