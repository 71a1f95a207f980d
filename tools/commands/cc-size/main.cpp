#include <nlohmann/json.hpp>

#include "package/cache_limit.hpp"
#include "size/check_size.hpp"
#include "support/command_line.hpp"

int main(int argc, char** argv) {
  tools::size::SizeRequest request;
  tools::CommandLine cli("cc-size",
                         "Holds what you ship to a budget, a baseline or another build, and says where the "
                         "bytes are and what changed.",
                         {"cc-size pkg --by folder",
                          "cc-size dist --budget 2MB --budget ram=64KB --baseline size.json --max-growth 2%",
                          "cc-size app --reference old/app --by symbol --html size.html"});
  cli.option("PATH", "", request.paths, "Files, folders or packages, which count together");
  cli.require("PATH");
  cli.option("--reference", "PATH", request.reference,
             "An earlier or the full build; repeats. Default, for a package without limits: its full build");
  cli.option("--budget", "[MEASURE=]SIZE", request.budgets, "Fail above this size, such as 150KB; repeats");
  cli.option("--baseline", "FILE", request.baseline, "Fail if the sections grew since this baseline");
  cli.option("--max-growth", "[MEASURE=]SIZE", request.max_growth,
             "The growth to allow, such as 2% or 500; repeats. Default: 0");
  cli.option("--measure", "MEASURE", request.measure,
             "What limits and tables count: file, sections, compressed or ram");
  cli.flag("--must-shrink", request.must_shrink, "Fail if nothing shrank");
  cli.flag("--update-baseline", request.update_baseline, "Accept the present size, and write the baseline");
  cli.option("--by", "LIST", request.by,
             "Break down by file, section, folder, source or symbol; or by gate or model, which rebuild");
  cli.flag("--loaded-only", request.loaded_only,
           "Leave debug sections and symbol tables out of the breakdowns");
  cli.option("--debug", "PATH", request.debug,
             "A debug file, or a folder with debug or unstripped files; repeats");
  cli.option("--verification", "FILE", request.verification, "Include this report of cc-verify --json");
  cli.option("--history", "FILE", request.history,
             "Add this commit's sizes to the file, and draw them in --html");
  cli.option("--markdown", "FILE", request.markdown, "Write the report for a pull request");
  cli.option("--junit", "FILE", request.junit, "Write the checks as JUnit XML");
  cli.option("--html", "FILE", request.html, "Write one page with a treemap");
  return cli.run(argc, argv, [&] {
    tools::trim_cache();
    const tools::size::SizeReport report = check_size(request);
    fmt::print("{}", cli.json() ? tools::json_text(report_json(report)) : report_text(report));
    return conclude(report, !cli.json());
  });
}
