#include "build/make_package.hpp"
#include "build/release.hpp"
#include "support/command_line.hpp"
#include "support/error.hpp"

namespace tools::build {
namespace {

void add_options(CommandLine& cli, Order& order) {
  cli.option("STATS", "", order.stats, "Stats files, folders, globs, packages or manifests");
  cli.option("-o,--output", "PKG", order.output,
             "The package's folder; an earlier package there is replaced");
  cli.option("-m,--model", "MODEL", order.workload.models,
             "Collect this model, and verify the package with it");
  cli.option("-i,--input", "IN.npz", order.workload.inputs, "Inputs for the models");
  cli.option("--shape", "NAME=1x3x224x224", order.workload.shapes, "The shape of a generated input");
  cli.option("--cases", "DIR", order.workload.cases, "Keep what these cases need too, and verify with them");
  cli.option("--keep", "PATTERN", order.rules.keep, "Keep these gates too, such as 'Conv*'; repeats");
  cli.flag("--unoptimized", order.unoptimized,
           "Keep what the models need with the session option optimize=0 too");
  cli.option("--policy", "POLICY", order.rules.policy,
             "For an annotated project: none (the default), careful or aggressive");
  cli.option("--reference", "PKG", order.reference, "The full build to compare with");
  cli.optional_value(
      "--peer", "PATH", order.workload.peer,
      "Verify against onnxruntime too: that of this library or Python (default: the Python on PATH)");
  cli.flag("--allow-unverified", order.allow_unverified,
           "Write the package even if its verification is inconclusive");
  cli.option("--isa", "LIST", order.recipe.isa,
             "Instruction sets, such as baseline,avx2 (default: for every CPU)");
  cli.option("--toolchain", "FILE", order.recipe.toolchain,
             "Cross-compile: aarch64-linux-gnu, or a CMake toolchain file");
  cli.option("-D", "NAME=VALUE", order.definitions, "A definition for CMake");
  cli.option("--source", "DIR", order.recipe.source, "A CMake project (default: the ONNX runtime)");
  cli.option("--mode", "MODE", order.recipe.mode, "on (the default), off for a full build, or collect");
  cli.option("--archive", "LIST", order.archives.formats, "Also write PKG/dist/ with a tar.gz, deb or wheel");
  cli.option("--archive-name", "NAME", order.archives.name,
             "The archives' name (default: after the project)");
  cli.option("--archive-version", "VERSION", order.archives.version, "Their version (default: Whittle's)");
  cli.trailing_command(order.workload.command);
}

void add_options(CommandLine& cli, Release& release) {
  cli.option("--config", "FILE", release.config,
             "Instead, build, verify and gate the packages of a whittle.json");
  cli.option("--only", "NAME", release.only, "With --config: just this package; repeats");
  cli.option("--reports", "DIR", release.reports, "With --config: write each package's size reports here");
  cli.flag("--update-baseline", release.update_baseline, "With --config: accept the present sizes");
}

int run(const Order& order, const Release& release, const CommandLine& cli) {
  const bool for_release = !release.config.empty();
  for (const std::string& name : cli.given()) {
    const bool of_release =
        name == "--config" || name == "--only" || name == "--reports" || name == "--update-baseline";
    if (name == "--json" || name == "--allow-unverified" || of_release == for_release) continue;
    if (of_release) fail("{} needs --config", name);
    fail("{} does not go with --config: put it into the file, or choose packages with --only", name);
  }
  if (for_release && !order.workload.command.empty()) fail("a command does not go with --config");
  if (for_release) return make_release(release, order.allow_unverified, cli.json());
  if (order.output.empty()) fail("-o or --config is required (see cc-build --help)");
  const Outcome outcome = make_package(order, cli.json());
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
  tools::build::add_options(cli, release);
  return cli.run(argc, argv, [&] { return tools::build::run(order, release, cli); });
}
