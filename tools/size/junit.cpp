// One test case for each verdict, for the test views of CI systems.
#include <algorithm>
#include <nlohmann/json.hpp>

#include "size/size_report.hpp"
#include "support/text.hpp"

namespace tools {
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

}  // namespace

std::string report_junit(const SizeReport& report) {
  std::string xml = fmt::format(
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n<testsuite name=\"{}\" tests=\"{}\" "
      "failures=\"{}\">\n",
      escaped(report.title), report.verdicts.size(),
      std::ranges::count(report.verdicts, false, &Verdict::ok));
  for (const Verdict& verdict : report.verdicts) {
    const std::string message = escaped(verdict.message);
    const std::string body = verdict.ok ? "<system-out>" + message + "</system-out>"
                                        : fmt::format("<failure message=\"{}\">{}</failure>",
                                                      message.substr(0, message.find('\n')), message);
    xml += fmt::format("  <testcase classname=\"{}\" name=\"{}\">{}</testcase>\n", verdict.kind,
                       escaped(verdict.name), body);
  }
  return xml + "</testsuite>\n</testsuites>\n";
}

}  // namespace tools
