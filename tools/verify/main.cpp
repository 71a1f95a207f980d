#include <algorithm>
#include <cmath>

#include "package/reference.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "verify/alone.hpp"
#include "verify/cases.hpp"
#include "verify/command.hpp"
#include "verify/models.hpp"

namespace tools {
namespace {

// Expected outputs come from another runtime, which sums in another order.
constexpr Tolerance kExpectedTolerance = {.relative = 1e-3, .absolute = 1e-5};

struct VerifyOptions {
  fs::path package;
  fs::path reference;
  ModelOptions models;
  std::vector<fs::path> cases;
  std::vector<std::string> command;
  std::vector<fs::path> expected;
  bool loads = false;
  std::optional<double> rtol;
  std::optional<double> atol;

  [[nodiscard]] bool alone() const { return loads || !expected.empty(); }

  void check() const {
    if (models.models.empty() && cases.empty() && command.empty()) {
      fail("give models with -m, a folder with --cases, or a command after --");
    }
    if (alone() && (models.models.empty() || !command.empty() || !reference.empty())) {
      fail("--loads and --expected need a model, and take no command or --reference");
    }
    if (loads && !expected.empty()) fail("--loads runs nothing, so it does not go with --expected");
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
  if (!options.command.empty() && !package.runs_here()) {
    fail("{} is for another architecture, so a command cannot use it here. Verify it with -m or --cases",
         options.package.string());
  }
  const TemporaryFolder scratch;
  const std::vector<Workload> workloads = prepare_workloads(options.models, scratch.path());
  Checks checks;
  if (!options.cases.empty()) {
    checks = verify_cases(package, {options.cases, options.models.threads, options.rtol, options.atol});
  }
  Package reference;
  if (options.loads) {
    std::ranges::move(verify_loading(package, workloads), std::back_inserter(checks));
  } else if (options.alone()) {
    const Tolerance tolerance = {options.rtol.value_or(kExpectedTolerance.relative),
                                 options.atol.value_or(kExpectedTolerance.absolute)};
    std::ranges::move(
        verify_expected(package, workloads, options.expected, options.models.threads, tolerance),
        std::back_inserter(checks));
  } else if (!workloads.empty() || !options.command.empty()) {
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
  command_line.flag("--loads", options.loads, "Only check that the package has all that the models need");
  command_line.option("--expected", "OUT.npz", options.expected,
                      "Compare with these outputs, not with the full build; one for each -i");
  command_line.option("--reference", "PKG", options.reference,
                      "The full build. Default: one that matches the package");
  command_line.option("--rtol", "X", options.rtol,
                      "Relative tolerance. Default: bit for bit; for a case, its own");
  command_line.option("--atol", "X", options.atol, "Absolute tolerance");
  command_line.trailing_command(options.command);
  return command_line.run(argc, argv, [&] { return verify(options, command_line.json()); });
}
