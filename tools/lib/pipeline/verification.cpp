#include "pipeline/verification.hpp"

#include "builder/host.hpp"
#include "package/package.hpp"
#include "package/toolchains.hpp"
#include "support/sha256.hpp"
#include "verify/verify.hpp"

namespace tools::build {
namespace {

// What each entry of a folder is: a file's hash, a link's target, or nothing for a folder.
std::map<fs::path, std::string> snapshot(const fs::path& root) {
  std::map<fs::path, std::string> entries;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(root)) {
    std::string& contents = entries[entry.path()];
    if (entry.is_symlink()) {
      contents = fs::read_symlink(entry);
    } else if (entry.is_regular_file()) {
      contents = sha256_of_file(entry);
    }
  }
  return entries;
}

// Deletes the files that the workload added to the package, such as a cache. Throws Error if it changed or
// removed a file that is shipped.
void restore(const fs::path& root, const std::map<fs::path, std::string>& before) {
  const std::map<fs::path, std::string> after = snapshot(root);
  for (const auto& [path, contents] : before) {
    if (after.contains(path) && after.at(path) == contents) continue;
    throw Error(fmt::format("nothing was written, because the workload changed the package's {}",
                            path.lexically_relative(root).string()),
                kCheckFailed);
  }
  for (const auto& [path, contents] : after) {
    if (!before.contains(path)) fs::remove_all(path);
  }
}

}  // namespace

Verification::Verification(const Order& order, const Plan& plan, const Staged& package, fs::path scratch,
                           bool json)
    : plan_(plan),
      package_(package),
      scratch_(std::move(scratch)),
      reference_(order.reference),
      json_(json) {}

const fs::path& Verification::reference() {
  if (reference_.empty()) reference_ = reference_for(plan_.original, package_, scratch_ / "full");
  return reference_;
}

int Verification::run(const Purpose& purpose) {
  if (can_run()) {
    const int status = run_on_target(purpose);
    if (status != kInconclusive || open_package(package_.root).runs_here()) return status;
  } else {
    const std::string reason = fmt::format(
        "code for {} cannot run here. Install the toolchain file's CMAKE_CROSSCOMPILING_EMULATOR, or run "
        "cc-verify on the target",
        package_.manifest.target);
    note("{}", reason);
    report_ = {{"ok", false},
               {"verdict", "inconclusive"},
               {"reason", reason},
               {"checks", Json::array()},
               {"files", file_hashes(package_.root)}};
  }
  return run_on_host(purpose);
}

bool Verification::can_run() const {
  if (open_package(package_.root).runs_here()) return true;
  if (plan_.recipe.toolchain.empty()) return false;
  const std::vector<std::string> emulator = emulator_of(plan_.recipe.toolchain);
  return !emulator.empty() && !find_program(emulator.front()).empty();
}

int Verification::run_on_target(const Purpose& purpose) {
  const auto before = snapshot(package_.root);
  const int status = verify_package(purpose, package_.root, reference(), plan_.recipe.toolchain, report_);
  restore(package_.root, before);
  return status;
}

// Verifies a build for this machine with the same gates. That can reveal a missing gate, but says nothing
// about the target's code, so the best result is inconclusive.
int Verification::run_on_host(const Purpose& purpose) {
  note("verifying the same gates in a build for this machine");
  const Staged twin = stage(for_this_machine(plan_.recipe), plan_.kept, scratch_ / "host");
  const fs::path full = reference_for(for_this_machine(plan_.original), twin, scratch_ / "host-full");
  Json report;
  const int status = verify_package(purpose, twin.root, full, {}, report);
  const bool failed = status != kDone && status != kInconclusive;
  (failed ? report_ : report_["host"]) = report;
  return failed ? status : kInconclusive;
}

int Verification::verify_package(const Purpose& purpose, const fs::path& package, const fs::path& full,
                                 const fs::path& toolchain, Json& report) const {
  VerifyRequest request;
  request.package = package;
  request.reference = full;
  request.toolchain = toolchain;
  request.models = purpose.models;
  request.earlier = purpose.earlier;
  request.cases = purpose.cases;
  request.command = purpose.command;
  request.peer = purpose.peer;
  request.just_built = true;
  try {
    const Findings findings = verify(request);
    if (!json_) print_findings(findings);
    report = findings_json(findings);
    return findings.exit_status();
  } catch (const Error& error) {
    note("error: {}", error.what());
    report = {{"ok", false}, {"error", error.what()}};
    return error.status();
  }
}

}  // namespace tools::build
