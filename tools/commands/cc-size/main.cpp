#include <nlohmann/json.hpp>

#include "size/check_size.hpp"
#include "support/command_line.hpp"

int main(int argc, char** argv) {
  tools::size::SizeRequest request;
  tools::CommandLine cli(
      "cc-size",
      "Compares a package's size with the full build, a budget or a baseline, and says where the bytes are.",
      {"cc-size pkg --by folder", "cc-size pkg --budget 150KB --baseline size.json --max-growth 2%",
       "cc-size libfoo.so --html size.html"});
  cli.option("PKG", "", request.subject, "A package, an ELF file or a static archive");
  cli.require("PKG");
  cli.option("--reference", "PKG", request.reference,
             "The full build. Default, without a budget or baseline: one that matches the package");
  cli.option("--budget", "SIZE", request.budget, "Fail if the files are larger than this, such as 150KB");
  cli.option("--baseline", "FILE", request.baseline, "Fail if the sections grew since this baseline");
  cli.option("--max-growth", "SIZE", request.max_growth,
             "The growth to allow, such as 2% or 500. Default: 0");
  cli.flag("--update-baseline", request.update_baseline, "Accept the present size, and write the baseline");
  cli.option("--by", "LIST", request.by,
             "Break down by section, folder, source or symbol; or by gate or model, which rebuild");
  cli.option("--debug", "PATH", request.debug, "A debug file, or a folder of them. Default: the package's");
  cli.option("--verification", "FILE", request.verification, "Include this report of cc-verify --json");
  cli.option("--markdown", "FILE", request.markdown, "Write the report for a pull request");
  cli.option("--junit", "FILE", request.junit, "Write the checks as JUnit XML");
  cli.option("--html", "FILE", request.html, "Write one page with a treemap");
  return cli.run(argc, argv, [&] {
    const tools::size::SizeReport report = check_size(request);
    fmt::print("{}", cli.json() ? tools::json_text(report_json(report)) : report_text(report));
    return conclude(report);
  });
}
