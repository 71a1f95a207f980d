#include <algorithm>
#include <cmath>

#include "package/reference.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/report.hpp"
#include "verify/against_peer.hpp"
#include "verify/alone.hpp"
#include "verify/cases.hpp"
#include "verify/command.hpp"
#include "verify/data_sets.hpp"
#include "verify/models.hpp"

namespace tools {
namespace {

// For the one of --rtol and --atol that is not given with --expected.
constexpr Tolerance kExpectedTolerance = {.relative = 1e-3, .absolute = 1e-5};

struct VerifyOptions {
  fs::path package;
  fs::path reference;
  ModelOptions models;
  std::vector<fs::path> cases;
  std::vector<std::string> command;
  std::vector<fs::path> expected;
  bool loads = false;
  std::optional<std::string> peer;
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
    if (peer && alone()) fail("--peer does not go with --loads or --expected");
    if (peer && models.models.empty() && cases.empty()) {
      fail("--peer needs models, given with -m or --cases: a command cannot be compared with onnxruntime");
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

// The peer can judge a package alone, so with one a full build is used only where there is one to be had.
std::optional<Package> choose_reference(const Package& package, const VerifyOptions& options) {
  if (options.alone() || (options.models.models.empty() && options.command.empty())) return std::nullopt;
  if (!options.peer || !options.reference.empty() || !options.command.empty())
    return find_reference(package, options.reference);
  if (package.manifest && package.manifest->mode == "off") return std::nullopt;
  try {
    return find_reference(package, {});
  } catch (const Error& error) {
    warn("only onnxruntime is compared with, since {}", error.what());
    return std::nullopt;
  }
}

Checks compare_with_expected(const Package& package, const std::vector<Workload>& workloads,
                             const VerifyOptions& options) {
  std::optional<Tolerance> tolerance;
  if (options.tolerance()) {
    tolerance = {options.rtol.value_or(kExpectedTolerance.relative),
                 options.atol.value_or(kExpectedTolerance.absolute)};
  }
  return verify_expected(package, workloads, options.expected, options.models.threads, tolerance);
}

int verify(const VerifyOptions& options, bool json) {
  options.check();
  const Package package = open_package(options.package);
  if (!options.command.empty() && !package.runs_here()) {
    fail("{} is for another architecture, so a command cannot use it here. Verify it with -m or --cases",
         options.package.string());
  }
  const std::optional<Peer> peer = options.peer ? std::optional(find_peer(*options.peer)) : std::nullopt;
  const TemporaryFolder scratch;
  const std::vector<Workload> workloads = prepare_workloads(options.models, scratch.path());
  const std::optional<Package> reference = choose_reference(package, options);
  Checks checks;
  const auto add = [&](Checks more) { std::ranges::move(more, std::back_inserter(checks)); };
  if (!options.cases.empty())
    add(verify_cases(package, {options.cases, options.models.threads, options.rtol, options.atol}));
  if (options.loads) add(verify_loading(package, workloads));
  if (!options.expected.empty()) add(compare_with_expected(package, workloads, options));
  if (reference) add(compare_builds(package, *reference, workloads, options));
  if (peer) {
    PeerOptions with_peer{*peer, reference, options.tolerance(), {.threads = options.models.threads}};
    add(verify_against_peer(package, workloads, with_peer));
    with_peer.settings.timeout = kHangsAfter;
    add(verify_against_peer(package, workloads_of_cases(options.cases, scratch.path()), with_peer));
  }
  if (json) {
    print_checks_json(checks, package.root, reference ? reference->root : fs::path(), peer);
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
      {"cc-verify pkg -m model.onnx --peer", "cc-verify pkg -- ./app photo.jpg",
       "cc-verify pkg --cases cases"});
  command_line.option("PKG", "", options.package, "The package");
  command_line.require("PKG");
  options.models.add_to(command_line);
  command_line.option("--cases", "DIR", options.cases,
                      "Expected results in ONNX's backend test layout; repeats");
  command_line.flag("--loads", options.loads, "Only check that the package has all that the models need");
  command_line.optional_value(
      "--peer", "PATH", options.peer,
      "Compare with onnxruntime too: that of this library or Python. Default: the Python on PATH");
  command_line.option("--expected", "OUT.npz", options.expected,
                      "Compare with these outputs, not with the full build; one for each -i");
  command_line.option("--reference", "PKG", options.reference,
                      "The full build. Default: one that matches the package");
  command_line.option("--rtol", "X", options.rtol,
                      "Relative tolerance. Default: bit for bit; for a case, its own; for --peer and "
                      "--expected, by each output's range");
  command_line.option("--atol", "X", options.atol, "Absolute tolerance");
  command_line.trailing_command(options.command);
  return command_line.run(argc, argv, [&] { return verify(options, command_line.json()); });
}
