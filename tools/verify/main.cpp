#include <algorithm>
#include <cmath>
#include <span>
#include <utility>

#include "package/reference.hpp"
#include "package/toolchains.hpp"
#include "runner/emulation.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/report.hpp"
#include "support/text.hpp"
#include "verify/against_peer.hpp"
#include "verify/alone.hpp"
#include "verify/archive.hpp"
#include "verify/cases.hpp"
#include "verify/command.hpp"
#include "verify/data_sets.hpp"
#include "verify/instruction_sets.hpp"
#include "verify/models.hpp"
#include "verify/second_look.hpp"
#include "verify/vouching.hpp"

namespace tools {
namespace {

// For the one of --rtol and --atol that is not given with --expected.
constexpr Tolerance kExpectedTolerance = {.relative = 1e-3, .absolute = 1e-5};

struct VerifyOptions {
  fs::path package;
  fs::path reference;
  fs::path toolchain;
  ModelOptions models;
  std::vector<fs::path> cases;
  std::vector<std::string> command;
  std::vector<fs::path> expected;
  bool loads = false;
  bool allow_unverified = false;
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

// The user's word goes before the manifest's.
Package open_with_toolchain(const VerifyOptions& options) {
  Package package = open_package(options.package);
  if (!package.manifest) return package;
  if (!options.toolchain.empty()) {
    package.manifest->toolchain = accept_toolchain(options.toolchain);
  } else if (!options.reference.empty() && !has_trusted_toolchain(*package.manifest)) {
    const std::optional<Manifest> full = open_package(options.reference).manifest;
    if (full && !full->toolchain.empty()) package.manifest->toolchain = full->toolchain;
  }
  return package;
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

class Verification {
 public:
  explicit Verification(const VerifyOptions& options)
      : options_(options),
        package_(open_with_toolchain(options)),
        findings_{.package = package_.root, .allow_unverified = options.allow_unverified} {}

  Findings run() {
    const FileHashes before = file_hashes(package_.root);
    if (options_.peer) findings_.peer = find_peer(*options_.peer);
    workloads_ = prepare_workloads(options_.models, scratch_.path());
    try {
      run_checks();
    } catch (const Error& error) {
      if (error.status() != kInconclusive) throw;
      add({{.kind = "package", .name = options_.package, .doubt = error.what()}});
    }
    vouch(package_, before, findings_);
    // The static library is worth a line only where it alone is at fault.
    const bool fails_anyway = std::ranges::any_of(
        findings_.checks, [](const Check& check) { return check.library.empty() && !check.ok(); });
    std::erase_if(findings_.checks,
                  [&](const Check& check) { return !check.library.empty() && (fails_anyway || check.ok()); });
    return findings_;
  }

 private:
  void add(Checks more, const std::string& library = {}) {
    for (Check& check : more) {
      if (!library.empty()) check.library = library;
      findings_.checks.push_back(std::move(check));
    }
  }

  void run_checks() {
    if (!package_.runs_here() && find_emulator(package_).empty()) {
      throw Error(
          fmt::format("code for {} cannot run here. Install the emulator that the toolchain file names in "
                      "CMAKE_CROSSCOMPILING_EMULATOR, or verify the package on such a machine.",
                      printable(package_.manifest->target)),
          kInconclusive);
    }
    reference_ = choose_reference(package_, options_);
    if (reference_ && reference_->manifest && package_.manifest)
      reference_->manifest->toolchain = package_.manifest->toolchain;
    subjects_ = {{package_}};
    if (package_.has_runtime() && fs::exists(package_.root / kRuntimeArchive)) add_archive();
    for (const auto& [package, library] : subjects_) {
      if (!options_.cases.empty())
        add(verify_cases(package, {options_.cases, options_.models.threads, options_.rtol, options_.atol}),
            library);
      if (options_.loads) add(verify_loading(package, workloads_), library);
      if (!options_.expected.empty()) add(compare_with_expected(package, workloads_, options_), library);
    }
    if (reference_) compare_builds(*reference_);
    if (findings_.peer) compare_with_peer(*findings_.peer);
  }

  void add_archive() {
    try {
      subjects_.push_back({link_archive(package_, scratch_.path() / "archive"), kRuntimeArchive});
    } catch (const Error& error) {
      Check check{.kind = "package", .name = kRuntimeArchive};
      (error.status() == kInconclusive ? check.doubt : check.errors.emplace_back()) = error.what();
      add({check});
    }
  }

  [[nodiscard]] Setup setup_of(const Package& package) const {
    return {runner_of(package), {.threads = options_.models.threads}};
  }

  void compare_builds(const Package& reference) {
    findings_.reference = reference.root;
    const size_t first = findings_.checks.size();
    if (!workloads_.empty()) {
      const Verifier verify = [&](const std::vector<Workload>& workloads) {
        return verify_models(subjects_, reference, workloads, options_.models.threads, options_.tolerance());
      };
      add(verify_with_second_look(workloads_, verify, setup_of(package_), setup_of(reference)));
    }
    if (!options_.command.empty()) {
      const std::string isa = package_.has_runtime() ? best_instruction_set(package_, scratch_.path()) : "";
      Checks checks = verify_command(subjects_, reference, options_.command, options_.tolerance());
      for (Check& check : checks) check.isa = isa;
      add(checks);
    }
    if (!is_itself(package_, reference)) return;
    for (Check& check : std::span(findings_.checks).subspan(first)) {
      check.doubt = fmt::format(
          "{} is the package itself, so there is nothing to compare it with. Name a full build "
          "of its own with --reference, or use --peer.",
          reference.root.string());
    }
  }

  void compare_with_peer(const Peer& peer) {
    PeerOptions with_peer{peer, reference_, options_.tolerance(), {.threads = options_.models.threads}};
    // The full build has already judged the static library, and the cases have too.
    for (const Subject& subject : std::span(subjects_).first(reference_ ? 1 : subjects_.size())) {
      const Verifier verify = [&](const std::vector<Workload>& workloads) {
        return verify_against_peer(subject.package, workloads, with_peer);
      };
      const Setup complete = reference_ ? setup_of(*reference_) : Setup{peer.runner, with_peer.settings};
      add(verify_with_second_look(workloads_, verify, setup_of(subject.package), complete), subject.library);
    }
    with_peer.settings.timeout = kHangsAfter;
    const std::vector<Workload> cases = workloads_of_cases(options_.cases, scratch_.path());
    Checks checks = verify_against_peer(package_, cases, with_peer);
    // Whether the cases show enough was judged along with their expected results.
    for (Check& check : checks) {
      if (std::exchange(check.blind, {}).workload != nullptr) check.doubt.clear();
    }
    add(checks);
  }

  const VerifyOptions& options_;
  Package package_;
  Findings findings_;
  TemporaryFolder scratch_;
  std::vector<Workload> workloads_;
  std::optional<Package> reference_;
  Subjects subjects_;
};

int verify(const VerifyOptions& options, bool json) {
  options.check();
  const Findings findings = Verification(options).run();
  (json ? print_findings_json : print_findings)(findings);
  return findings.exit_status();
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
  command_line.option("--toolchain", "FILE", options.toolchain,
                      "The toolchain of a package for another architecture, if it was built elsewhere");
  command_line.flag("--allow-unverified", options.allow_unverified,
                    "Exit with 0 if the result is inconclusive");
  command_line.option("--rtol", "X", options.rtol,
                      "Relative tolerance. Default: bit for bit; for a case, its own; for --peer and "
                      "--expected, by each output's range");
  command_line.option("--atol", "X", options.atol, "Absolute tolerance");
  command_line.trailing_command(options.command);
  return command_line.run(argc, argv, [&] { return verify(options, command_line.json()); });
}
