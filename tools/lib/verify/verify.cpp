#include "verify/verify.hpp"

#include <algorithm>
#include <cmath>
#include <span>
#include <utility>

#include "builder/reference.hpp"
#include "package/stand_in.hpp"
#include "package/toolchains.hpp"
#include "runner/emulation.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/report.hpp"
#include "support/text.hpp"
#include "verify/against_peer.hpp"
#include "verify/alone.hpp"
#include "verify/archive.hpp"
#include "verify/branches.hpp"
#include "verify/cases.hpp"
#include "verify/command.hpp"
#include "verify/data_sets.hpp"
#include "verify/instruction_sets.hpp"
#include "verify/models.hpp"
#include "verify/second_look.hpp"
#include "verify/vouching.hpp"

namespace tools {
namespace {

// With --expected, the default for whichever of --rtol and --atol is not given.
constexpr Tolerance kExpectedTolerance = {.relative = 1e-3, .absolute = 1e-5};

// A toolchain given in the request overrides the one in the manifest.
Package open_with_toolchain(const VerifyRequest& request) {
  Package package = open_package(request.package);
  if (!package.manifest) return package;
  if (!request.toolchain.empty()) {
    package.manifest->toolchain = accept_toolchain(request.toolchain);
  } else if (!request.reference.empty() && !has_trusted_toolchain(*package.manifest)) {
    const std::optional<Manifest> full = open_package(request.reference).manifest;
    if (full && !full->toolchain.empty()) package.manifest->toolchain = full->toolchain;
  }
  return package;
}

// With --peer, models can be verified without a full build, so failing to find one is only a warning.
std::optional<Package> choose_reference(const Package& package, const VerifyRequest& request) {
  if (request.alone() || (request.models.models.empty() && request.command.empty())) return std::nullopt;
  if (!request.peer || !request.reference.empty() || !request.command.empty())
    return find_reference(package, request.reference);
  if (package.manifest && package.manifest->mode == "off") return std::nullopt;
  try {
    return find_reference(package, {});
  } catch (const Error& error) {
    warn("only onnxruntime is compared with, since {}", error.what());
    return std::nullopt;
  }
}

Checks compare_with_expected(const Package& package, const std::vector<Workload>& workloads,
                             const VerifyRequest& request) {
  std::optional<Tolerance> tolerance;
  if (request.tolerance()) {
    tolerance = {request.rtol.value_or(kExpectedTolerance.relative),
                 request.atol.value_or(kExpectedTolerance.absolute)};
  }
  return verify_expected(package, workloads, request.expected, request.models.threads, tolerance);
}

class Verification {
 public:
  explicit Verification(const VerifyRequest& request)
      : request_(request),
        package_(open_with_toolchain(request)),
        findings_{.package = package_.root, .allow_unverified = request.allow_unverified} {}

  Findings run() {
    const FileHashes before = file_hashes(package_.root);
    package_.check_stand_in();
    if (!request_.api.empty() && !package_.stands_in())
      fail("{} does not stand in for {}: build it with --api", request_.package.string(), request_.api);
    const bool has_models = !request_.models.models.empty() || !request_.cases.empty();
    if (request_.peer && !has_models && !package_.stands_in()) {
      fail(
          "--peer needs models, given with -m or --cases. Only a command that uses a package built with "
          "--api can be compared with onnxruntime");
    }
    if (request_.peer && has_models) findings_.peer = find_peer(*request_.peer);
    workloads_ = prepare_workloads(request_.models, scratch_.path());
    add_earlier_models();
    try {
      run_checks();
    } catch (const Error& error) {
      if (error.status() != kInconclusive) throw;
      add({{.kind = "package", .name = request_.package, .doubt = error.what()}});
    }
    excuse_earlier_models();
    vouch(package_, before, findings_);
    // Report the static library's checks only if they fail while the package's own checks do not.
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

  void add_earlier_models() {
    findings_.models_not_run = request_.earlier.missing;
    for (const ModelUse& use : request_.earlier.found) {
      try {
        Workload workload =
            prepare_workload(use, scratch_.path() / fmt::format("earlier-{}", workloads_.size()));
        // Its path tells it from a new model of the same name.
        if (std::ranges::count(workloads_, workload.name, &Workload::name) != 0)
          workload.name = fs::absolute(use.model);
        earlier_.insert(workload.name);
        workloads_.push_back(std::move(workload));
      } catch (const Error& error) {
        findings_.models_not_run[use.model.filename()] = error.what();
      }
    }
  }

  // An earlier model may never have been verified on such inputs, so it is no fault if they do not suit it.
  void excuse_earlier_models() {
    std::erase_if(findings_.checks, [&](const Check& check) {
      if (!earlier_.contains(check.name) || !(check.bad_input || check.verdict() == Verdict::kInDoubt))
        return false;
      findings_.models_not_run[check.name] = "it needs real inputs";
      return true;
    });
  }

  void run_checks() {
    if (!package_.runs_here() && find_emulator(package_).empty()) {
      throw Error(
          fmt::format("code for {} cannot run here. Install the emulator that the toolchain file names in "
                      "CMAKE_CROSSCOMPILING_EMULATOR, or verify the package on such a machine.",
                      printable(package_.manifest->target)),
          kInconclusive);
    }
    reference_ = choose_reference(package_, request_);
    if (reference_ && package_.stands_in() && !reference_->stands_in() && !request_.command.empty())
      fail("the reference {} was built without --api", reference_->root.string());
    if (reference_ && reference_->manifest && package_.manifest)
      reference_->manifest->toolchain = package_.manifest->toolchain;
    subjects_ = {{package_}};
    if (package_.has_runtime() && fs::exists(package_.root / package_.target().runtime_archive()))
      add_archive();
    for (const auto& [package, library, only_isa] : subjects_) {
      if (!request_.cases.empty())
        add(verify_cases(package, {request_.cases, request_.models.threads, request_.rtol, request_.atol}),
            library);
      if (request_.loads) add(verify_loading(package, workloads_), library);
      if (!request_.expected.empty()) add(compare_with_expected(package, workloads_, request_), library);
    }
    if (package_.has_runtime() && (reference_ || findings_.peer)) {
      const Setup complete =
          findings_.peer ? Setup{findings_.peer->runner, {.optimize = false}} : setup_of(*reference_);
      add_other_branches(workloads_, complete, scratch_.path() / "branches");
    }
    if (reference_) compare_builds(*reference_);
    if (findings_.peer) compare_with_peer(*findings_.peer);
  }

  void add_archive() {
    try {
      subjects_.push_back(
          {link_archive(package_, scratch_.path() / "archive"), package_.target().runtime_archive()});
      if (request_.just_built && instruction_sets(package_).size() > 1)
        subjects_.back().only_isa = best_instruction_set(package_, scratch_.path());
    } catch (const Error& error) {
      Check check{.kind = "package", .name = package_.target().runtime_archive()};
      (error.status() == kInconclusive ? check.doubt : check.errors.emplace_back()) = error.what();
      add({check});
    }
  }

  [[nodiscard]] Setup setup_of(const Package& package) const {
    return {runner_of(package), {.threads = request_.models.threads}};
  }

  void compare_builds(const Package& reference) {
    findings_.reference = reference.root;
    const size_t first = findings_.checks.size();
    if (!workloads_.empty()) {
      const Verifier verify = [&](const std::vector<Workload>& workloads) {
        return verify_models(subjects_, reference, workloads, request_.models.threads, request_.tolerance());
      };
      add(verify_with_second_look(workloads_, verify, setup_of(package_), setup_of(reference)));
    }
    if (!request_.command.empty()) {
      const std::string isa = package_.has_runtime() ? best_instruction_set(package_, scratch_.path()) : "";
      Checks checks = verify_command(subjects_, reference, request_.command, request_.tolerance(),
                                     package_.stands_in() ? request_.peer : std::nullopt);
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
    PeerOptions with_peer{peer, reference_, request_.tolerance(), {.threads = request_.models.threads}};
    // Skip the static library if it was already compared with the full build. The cases below skip it too,
    // since it was checked against their expected results.
    for (const Subject& subject : std::span(subjects_).first(reference_ ? 1 : subjects_.size())) {
      const Verifier verify = [&](const std::vector<Workload>& workloads) {
        return verify_against_peer(subject.package, workloads, with_peer);
      };
      const Setup complete = reference_ ? setup_of(*reference_) : Setup{peer.runner, with_peer.settings};
      add(verify_with_second_look(workloads_, verify, setup_of(subject.package), complete), subject.library);
    }
    with_peer.settings.timeout = kHangsAfter;
    const std::vector<Workload> cases = workloads_of_cases(request_.cases, scratch_.path());
    Checks checks = verify_against_peer(package_, cases, with_peer);
    // Whether the cases' outputs show enough was already judged when they were compared with their expected
    // results.
    for (Check& check : checks) {
      if (std::exchange(check.blind, {}).workload != nullptr) check.doubt.clear();
    }
    add(checks);
  }

  const VerifyRequest& request_;
  Package package_;
  Findings findings_;
  TemporaryFolder scratch_;
  std::vector<Workload> workloads_;
  std::set<std::string> earlier_;  // the names of those among them
  std::optional<Package> reference_;
  Subjects subjects_;
};

}  // namespace

void VerifyRequest::check() const {
  if (models.models.empty() && cases.empty() && command.empty()) {
    fail("give models with -m, a folder with --cases, or a command after --");
  }
  if (alone() && (models.models.empty() || !command.empty() || !reference.empty())) {
    fail("--loads and --expected need a model, and take no command or --reference");
  }
  if (loads && !expected.empty()) fail("--loads runs nothing, so it does not go with --expected");
  if (peer && alone()) fail("--peer does not go with --loads or --expected");
  check_api_name(api);
  models.check(models.models.empty() && cases.empty());
  for (const double value : {rtol.value_or(0), atol.value_or(0)}) {
    if (!std::isfinite(value) || value < 0) fail("--rtol and --atol must be finite and not negative");
  }
}

std::optional<Tolerance> VerifyRequest::tolerance() const {
  if (!rtol && !atol) return std::nullopt;
  return Tolerance{rtol.value_or(0), atol.value_or(0)};
}

Findings verify(const VerifyRequest& request) {
  request.check();
  return Verification(request).run();
}

}  // namespace tools
