// One test case for each verdict, for the test views of CI systems.
#include <algorithm>
#include <nlohmann/json.hpp>

#include "size/size_report.hpp"
#include "support/text.hpp"

namespace tools::size {
namespace {

std::string escaped(const std::string& text) {
  std::vector<std::string> lines = split(text, '\n');
  for (std::string& line : lines) line = printable(line);
  // The trip through JSON replaces bytes that are not UTF-8.
  std::string xml = Json::parse(json_text(join(lines, "\n")));
  for (const auto& [plain, entity] :
       {std::pair("&", "&amp;"), {"<", "&lt;"}, {">", "&gt;"}, {"\"", "&quot;"}}) {
    xml = replace_all(xml, plain, entity);
  }
  return xml;
}

// An inconclusive check that the user accepted is neither a pass nor a failure.
bool is_skipped(const Verdict& verdict) { return verdict.ok && verdict.inconclusive; }

std::string outcome(const Verdict& verdict) {
  const std::string message = (verdict.inconclusive ? "inconclusive: " : "") + escaped(verdict.message);
  if (verdict.ok && !verdict.inconclusive) return "<system-out>" + message + "</system-out>";
  return fmt::format("<{0} message=\"{1}\">{2}</{0}>", is_skipped(verdict) ? "skipped" : "failure",
                     message.substr(0, message.find('\n')), message);
}

}  // namespace

std::string report_junit(const SizeReport& report) {
  std::string xml = fmt::format(
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n<testsuite name=\"{}\" tests=\"{}\" "
      "failures=\"{}\" skipped=\"{}\">\n",
      escaped(report.title), report.verdicts.size(), std::ranges::count(report.verdicts, false, &Verdict::ok),
      std::ranges::count_if(report.verdicts, is_skipped));
  for (const Verdict& verdict : report.verdicts) {
    xml += fmt::format("  <testcase classname=\"{}\" name=\"{}\">{}</testcase>\n", verdict.kind,
                       escaped(verdict.name), outcome(verdict));
  }
  if (!report.remarks.empty())
    xml += "  <system-out>" + escaped(join(report.remarks, "\n")) + "</system-out>\n";
  return xml + "</testsuite>\n</testsuites>\n";
}

}  // namespace tools::size
