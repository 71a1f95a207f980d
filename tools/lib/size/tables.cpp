// The tables that the text, Markdown and HTML reports share.
#include <algorithm>

#include "size/size_report.hpp"
#include "support/text.hpp"

namespace tools::size {
namespace {

constexpr size_t kMostRows = 40;
constexpr size_t kMostUnaskedRows = 12;

double percent(int64_t part, int64_t whole) {
  return whole == 0 ? 0 : 100.0 * static_cast<double>(part) / static_cast<double>(whole);
}

std::vector<std::string> compared(std::vector<std::string> row, int64_t before, int64_t after) {
  row.insert(row.end(),
             {with_commas(before), with_commas(after), signed_number(after - before),
              before == 0 && after != 0 ? "new" : fmt::format("{:+.1f}%", percent(after - before, before))});
  return row;
}

// Merges the rows from `first` on into one, so that the total stays the same.
void merge_from(size_t first, const char* name, std::vector<Share>& rows) {
  if (rows.size() <= first + 1) return;
  Share rest{fmt::format("[{} {}]", with_commas(static_cast<int64_t>(rows.size() - first)), name)};
  for (; rows.size() > first; rows.pop_back()) {
    rest.bytes += rows.back().bytes;
    rest.before += rows.back().before;
  }
  rows.push_back(rest);
}

Table against_full_build(const Subject& subject) {
  Table table{"Size", {"", "bytes", "full", "minimized", "difference", "percent"}, 2};
  for (const File& file : subject.files) {
    if (!file.before) continue;
    for (const Measure& measure : {kFile, kSections, kCompressed}) {
      table.rows.push_back(compared({measure == kFile ? file.name : "", measure.name},
                                    *file.before.*measure.bytes, file.sizes.*measure.bytes));
    }
  }
  return table;
}

Table files_table(const Subject& subject) {
  Table table{"Files", {"", "file", "sections", "compressed", "ram"}};
  const auto add = [&](const std::string& name, const Sizes& sizes) {
    table.rows.push_back({name});
    for (const Measure& measure : kMeasures) table.rows.back().push_back(with_commas(sizes.*measure.bytes));
  };
  std::vector<const File*> files;
  for (const File& file : subject.files) {
    if (file.counts) files.push_back(&file);
  }
  std::ranges::stable_sort(files, std::greater(), [](const File* file) { return file->sizes.file; });
  const size_t named = files.size() <= kMostUnaskedRows ? files.size() : kMostUnaskedRows - 1;
  Sizes rest = subject.total();
  for (size_t i = 0; i < named; ++i) {
    add(files[i]->name, files[i]->sizes);
    for (const Measure& measure : kMeasures) rest.*measure.bytes -= files[i]->sizes.*measure.bytes;
  }
  if (named < files.size()) add(fmt::format("[{} more]", files.size() - named), rest);
  if (files.size() > 1) add("total", subject.total());
  return table;
}

Table gates_table(const Change& change) {
  Table gates{"Gates that changed", {"gate", "change", "needed by"}, 3};
  for (const NewGate& gate : change.added_gates)
    gates.rows.push_back({gate.name, "added", join(gate.models, ", ")});
  for (const std::string& gate : change.removed_gates) gates.rows.push_back({gate, "removed", ""});
  if (const size_t count = gates.rows.size(); count > kMostUnaskedRows) {
    gates.rows.resize(kMostUnaskedRows);
    gates.rows.back() = {fmt::format("[{} more]", count - kMostUnaskedRows + 1), "", ""};
  }
  return gates;
}

void add_change_tables(const SizeReport& report, std::vector<Table>& tables) {
  const Change& change = *report.change;
  Table& totals = tables.emplace_back(
      Table{fmt::format("Since {}", change.origin()), {"bytes", "before", "now", "difference", "percent"}});
  for (const Measure& measure : kMeasures) {
    if (measure == kRam && !change.before.has_ram) continue;
    totals.rows.push_back(
        compared({measure.name}, change.before.total.*measure.bytes, change.after.total.*measure.bytes));
  }
  for (const auto& [by, title] :
       {std::pair("file", "Files"), {"source", "Sources"}, {"symbol", "Symbols"}, {"section", "Sections"}}) {
    const auto has_it = [&, name = by](const Breakdown& asked) { return asked.compares && asked.by == name; };
    if (std::ranges::any_of(report.breakdowns, has_it)) continue;
    if (by == std::string("file") && change.before.files.size() == 1 && change.after.files.size() == 1)
      continue;
    std::vector<Share> rows = change.rows(by, report.growth_measure);
    merge_from(kMostUnaskedRows - 1, "more", rows);
    Table& table = tables.emplace_back(
        Table{fmt::format("{} that changed", title), {by, "before", "now", "difference", "percent"}});
    for (const Share& row : rows) table.rows.push_back(compared({row.name}, row.before, row.bytes));
  }
  tables.push_back(gates_table(change));
}

}  // namespace

Table breakdown_table(const Breakdown& breakdown) {
  std::vector<Share> rows = breakdown.rows;
  Share total{"total"};
  for (const Share& row : rows) total = {total.name, total.bytes + row.bytes, total.before + row.before};
  const auto changed = static_cast<size_t>(std::ranges::count_if(rows, &Share::growth));
  if (breakdown.compares && changed < kMostRows) {
    merge_from(changed, "unchanged", rows);
  } else {
    merge_from(kMostRows - 1, "more", rows);
  }
  rows.push_back(total);
  Table table{"By " + breakdown.by,
              {breakdown.by, breakdown.by == "model" ? "dropping it saves" : "bytes", "share"}};
  if (breakdown.measure != kFile) table.title += fmt::format(", in {}", breakdown.measure.unit);
  if (breakdown.compares) table.headings = {breakdown.by, "before", "now", "difference", "percent"};
  for (const Share& row : rows) {
    const std::string share = fmt::format("{:.1f}%", percent(row.bytes, total.bytes));
    table.rows.push_back(breakdown.compares ? compared({row.name}, row.before, row.bytes)
                                            : std::vector{row.name, with_commas(row.bytes), share});
  }
  return table;
}

std::vector<Table> report_tables(const SizeReport& report) {
  const Subject& subject = report.subject;
  const bool has_full_build = report.comparison && (!report.change || report.change->since_baseline);
  std::vector<Table> tables;
  if (has_full_build) tables.push_back(against_full_build(subject));
  if (!has_full_build || report.measure == kRam ||
      std::ranges::any_of(subject.files, [](const File& file) { return !file.before; }))
    tables.push_back(files_table(subject));
  if (report.change) add_change_tables(report, tables);
  std::ranges::transform(report.breakdowns, std::back_inserter(tables), breakdown_table);
  std::erase_if(tables, [](const Table& table) { return table.rows.empty(); });
  return tables;
}

}  // namespace tools::size
