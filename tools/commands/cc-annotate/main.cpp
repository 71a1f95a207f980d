#include "annotate/annotate.hpp"
#include "annotate/check.hpp"
#include "sources/copy.hpp"
#include "support/command_line.hpp"
#include "support/error.hpp"

namespace tools::annotate {
namespace {

int run(Options options, bool json) {
  options.cmake_dir = sources::cmake_dir_of(options.source, options.cmake_dir);
  for (const std::string& text : options.definitions) {
    if (text.find('=') == std::string::npos || text.starts_with('='))
      fail("-D{} must have the form -DNAME=VALUE", text);
  }
  if (options.jobs < 0) fail("--jobs cannot be negative");
  if (options.check && (options.dry_run || !options.output.empty()))
    fail("--check writes nothing, so it takes no -o or --dry-run");
  if (options.check) return check_gates(options, json);
  if (options.output.empty() && !options.dry_run)
    fail("give -o, --dry-run or --check (see cc-annotate --help)");
  return write_gated_copy(options, json);
}

}  // namespace
}  // namespace tools::annotate

int main(int argc, char** argv) {
  tools::annotate::Options options;
  tools::CommandLine cli(
      "cc-annotate", "Writes a copy of a C or C++ project with gates in it, or checks a project's own gates.",
      {"cc-annotate mylib -o mylib-gated -DWITH_PNG=ON", "cc-annotate --check runtime"});
  cli.option("DIR", "", options.source, "A CMake project");
  cli.require("DIR");
  cli.option("-o,--output", "COPY", options.output, "The copy's folder; an earlier copy there is replaced");
  cli.option("--cmake-dir", "FOLDER", options.cmake_dir, "Where in DIR the top CMakeLists.txt is");
  cli.option("-D", "NAME=VALUE", options.definitions, "A definition for CMake; give cc-build the same");
  cli.option("-j,--jobs", "N", options.jobs, "Files to parse at once. Default: one for each CPU");
  cli.flag("--dry-run", options.dry_run, "Report what would be gated and skipped, and write nothing");
  cli.flag("--check", options.check, "List the project's own gates and find faults in them");
  return cli.run(argc, argv, [&] { return tools::annotate::run(options, cli.json()); });
}
