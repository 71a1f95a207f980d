#include <algorithm>
#include <cmath>

#include "package/reference.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "verify/cases.hpp"
#include "verify/command.hpp"
#include "verify/models.hpp"

namespace tools {
namespace {

struct VerifyOptions {
  fs::path package;
  fs::path reference;
  ModelOptions models;
  std::vector<fs::path> cases;
  std::vector<std::string> command;
  std::optional<double> rtol;
  std::optional<double> atol;

  void check() const {
    if (models.models.empty() && cases.empty() && command.empty()) {
      fail("give models with -m, a folder with --cases, or a command after --");
    }
    models.check(models.models.empty() && cases.empty());
    for (const double value : {rtol.value_or(0), atol.value_or(0)}) {
      if (!std::isfinite(value) || value < 0) fail("--rtol and --atol must be finite and not negative");
    }
  }

  [[nodiscard]] std::optional<Tolerance> tolerance() const {
    if (!rtol && !atol) return std::nullopt;
    return Tolerance{rtol.value_or(0), atol.value_or(0)};
  }
};

Checks compare_builds(const Package& package, const Package& reference,
                      const std::vector<Workload>& workloads, const VerifyOptions& options) {
  if (reference.root == package.root) {
    fail("{} is the full build itself, so there is nothing to compare it with", package.root.string());
  }
  Checks checks;
  if (!workloads.empty())
    checks = verify_models(package, reference, workloads, options.models.threads, options.tolerance());
  if (!options.command.empty())
    checks.push_back(verify_command(package, reference, options.command, options.tolerance()));
  return checks;
}

int verify(const VerifyOptions& options, bool json) {
  options.check();
  const Package package = open_package(options.package);
  const TemporaryFolder scratch;
  const std::vector<Workload> workloads = prepare_workloads(options.models, scratch.path());
  Checks checks;
  if (!options.cases.empty()) {
    checks = verify_cases(package, {options.cases, options.models.threads, options.rtol, options.atol});
  }
  Package reference;
  if (!workloads.empty() || !options.command.empty()) {
    reference = find_reference(package, options.reference);
    std::ranges::move(compare_builds(package, reference, workloads, options), std::back_inserter(checks));
  }
  if (json) {
    print_checks_json(checks, package.root, reference.root);
  } else {
    print_checks(checks);
  }
  return exit_status(checks);
}

}  // namespace
}  // namespace tools

int main(int argc, char** argv) {
  using namespace tools;
  VerifyOptions options;
  CommandLine command_line(
      "cc-verify",
      "Checks that a package gives the full build's results, for models or a command given after --.",
      {"cc-verify pkg -m model.onnx", "cc-verify pkg -- ./app photo.jpg", "cc-verify pkg --cases cases"});
  command_line.option("PKG", "", options.package, "The package");
  command_line.require("PKG");
  options.models.add_to(command_line);
  command_line.option("--cases", "DIR", options.cases,
                      "Expected results in ONNX's backend test layout; repeats");
  command_line.option("--reference", "PKG", options.reference,
                      "The full build. Default: one that matches the package");
  command_line.option("--rtol", "X", options.rtol,
                      "Relative tolerance. Default: bit for bit; for a case, its own");
  command_line.option("--atol", "X", options.atol, "Absolute tolerance");
  command_line.trailing_command(options.command);
  return command_line.run(argc, argv, [&] { return verify(options, command_line.json()); });
}
