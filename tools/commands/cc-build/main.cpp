#include "package/builtin_targets.hpp"
#include "package/cache_limit.hpp"
#include "pipeline/make_package.hpp"
#include "pipeline/options.hpp"
#include "pipeline/release.hpp"
#include "support/command_line.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/layout.hpp"
#include "support/table.hpp"

namespace tools::build {
namespace {

void add_release_options(CommandLine& cli, Release& release) {
  cli.option("--config", "FILE", release.config,
             "Instead, build, verify and measure the packages of a whittle.json");
  cli.option("--only", "NAME", release.only, "With --config: just this package; repeats");
  cli.option("--reports", "DIR", release.reports, "With --config: write each package's size reports here");
  cli.option("--baselines", "DIR", release.baselines,
             "With --config: take each package's baseline from DIR/NAME.json");
  cli.option("--max-growth", "SIZE", release.max_growth,
             "With --config: the growth to allow a package that sets none");
  cli.flag("--update-baseline", release.update_baseline, "With --config: accept the present sizes");
}

int list_targets(bool json) {
  Table table{"", {"target", "build", "verify", "to install what is missing"}, 4};
  Json list = Json::array();
  for (const BuiltinTarget& target : builtin_targets()) {
    std::vector<BuiltinTarget::Need> needs = target.to_build;
    needs.insert(needs.end(), target.to_run.begin(), target.to_run.end());
    const bool builds = install_command(target.to_build).empty();
    const bool runs = target.can_run && install_command(target.to_run).empty();
    const char* const absent = target.can_run ? "missing" : "never";
    table.rows.push_back(
        {target.name, builds ? "ready" : "missing", runs ? "ready" : absent, install_command(needs)});
    list.push_back(
        {{"name", target.name}, {"builds", builds}, {"runs", runs}, {"install", install_command(needs)}});
  }
  fmt::print("{}", json ? json_text({{"ok", true}, {"targets", list}}) : table_text(table));
  return kDone;
}

int run(const Order& order, const Release& release, const fs::path& report_file, const CommandLine& cli) {
  const bool for_release = !release.config.empty();
  for (const std::string& name : cli.given()) {
    const bool of_release = name == "--config" || name == "--only" || name == "--reports" ||
                            name == "--baselines" || name == "--max-growth" || name == "--update-baseline";
    if (name == "--json" || name == "--allow-unverified" || of_release == for_release) continue;
    if (of_release) fail("{} needs --config", name);
    fail("{} does not go with --config: put it into the file, or choose packages with --only", name);
  }
  if (for_release && !order.purpose.command.empty()) fail("a command does not go with --config");
  trim_cache();
  if (for_release) return make_release(release, order.allow_unverified, cli.json());
  if (order.output.empty()) fail("-o or --config is required (see cc-build --help)");
  const Outcome outcome = make_package(order, cli.json());
  if (!report_file.empty()) write_file_atomically(report_file, json_text(outcome.report));
  if (cli.json()) print_json(outcome.report);
  return outcome.status;
}

}  // namespace
}  // namespace tools::build

int main(int argc, char** argv) {
  tools::build::Order order;
  tools::build::Release release;
  tools::CommandLine cli(
      "cc-build", "Build a package that holds only the code that stats, models or a command after -- need.",
      {"cc-build -m model.onnx -o package", "cc-build 'run.pid*.csv' --isa avx2 --archive deb -o package",
       "cc-build --config whittle.json", "cc-build --source mylib -o package -- mytool photo.png"});
  tools::build::add_options(cli, order);
  tools::build::add_release_options(cli, release);
  std::filesystem::path report_file;
  cli.option("--report", "FILE", report_file, "Write the JSON report to this file too");
  bool prints_prefix = false;
  cli.flag("--print-prefix", prints_prefix, "Only print where the toolchain is, for CMAKE_PREFIX_PATH");
  bool lists_targets = false;
  cli.flag("--list-targets", lists_targets, "Only show the built-in targets, and what each still needs here");
  return cli.run(argc, argv, [&] {
    if (lists_targets) return tools::build::list_targets(cli.json());
    if (!prints_prefix) return tools::build::run(order, release, report_file, cli);
    const std::string prefix = tools::layout::prefix();
    fmt::print("{}", cli.json() ? tools::json_text({{"prefix", prefix}}) : prefix + '\n');
    return tools::kDone;
  });
}
