// For a pull request or a job summary. Names go into code spans, where no markup, link or mention works.
#include <algorithm>
#include <map>

#include "size/size_report.hpp"
#include "support/text.hpp"

namespace tools::size {
namespace {

// A run of at least `least` backticks that is longer than any run in the text.
std::string fence_for(const std::string& text, size_t least) {
  std::string fence(least, '`');
  while (text.find(fence) != std::string::npos) fence += '`';
  return fence;
}

std::string code(const std::string& name) {
  if (name.empty()) return name;
  const std::string fence = fence_for(name, 1);
  const std::string space = fence.size() > 1 ? " " : "";
  return fence + space + printable(name) + space + fence;
}

// A table splits at a bar even inside a code span, and parsers disagree on a backslash before one.
std::string cell(const std::string& name) {
  return code(replace_all(replace_all(name, "\\|", "\\ |"), "|", "\\|"));
}

std::string table_markdown(const Table& table) {
  std::string text = "\n### " + table.title + "\n\n| " + join(table.headings, " | ") + " |\n|";
  for (size_t column = 0; column < table.headings.size(); ++column)
    text += column < table.labels ? "---|" : "--:|";
  for (std::vector<std::string> row : table.rows) {
    for (size_t column = 0; column < table.labels; ++column) row[column] = cell(row[column]);
    text += "\n| " + join(row, " | ") + " |";
  }
  return text + '\n';
}

}  // namespace

std::string report_markdown(const SizeReport& report) {
  const char* word = report.ok() ? "Passed:" : "Failed:";
  std::string text =
      fmt::format("## {} {}\n\n", report.inconclusive() ? "Inconclusive:" : word, code(report.title));
  std::map<std::string, size_t> verified;  // by what they were compared with
  std::vector<Verdict> verdicts = report.verdicts;
  std::ranges::stable_partition(verdicts, [](const Verdict& verdict) { return !verdict.ok; });
  for (const Verdict& verdict : verdicts) {
    if (verdict.inconclusive) {
      text += fmt::format("- **Inconclusive**: {}: {}\n", code(verdict.name), code(verdict.message));
    } else if (verdict.ok && verdict.kind == "verification" && !verdict.partial) {
      ++verified[verdict.against];
    } else if (verdict.ok) {
      text += "- Passed: " +
              code(verdict.partial ? verdict.name + ": " + replace_all(verdict.message, "\n", "; ")
                                   : verdict.message) +
              '\n';
    } else {
      const std::string fence = fence_for(verdict.message, 3);
      text += fmt::format("- **Failed**: {}\n  {}\n", code(verdict.name), fence);
      for (const std::string& line : split(verdict.message, '\n')) text += "  " + printable(line) + '\n';
      text += "  " + fence + '\n';
    }
  }
  for (const auto& [against, count] : verified) {
    text += fmt::format("- Passed: {} of the outputs{}\n", counted(count, "check"),
                        against.empty() ? "" : " against " + code(against));
  }
  for (const std::string& remark : report.remarks) text += "- Note: " + code(remark) + '\n';
  for (const Table& table : report_tables(report)) text += table_markdown(table);
  return text;
}

}  // namespace tools::size
