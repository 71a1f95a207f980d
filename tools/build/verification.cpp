#include "build/verification.hpp"

#include "build/host.hpp"
#include "package/package.hpp"
#include "package/toolchains.hpp"
#include "support/sha256.hpp"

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

// A workload may leave files of its own in the package, such as a cache, but must not change what is shipped.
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

int Verification::run(const Workload& workload) {
  if (can_run()) {
    const int status = run_on_target(workload);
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
  return run_on_host(workload);
}

bool Verification::can_run() const {
  if (open_package(package_.root).runs_here()) return true;
  if (plan_.recipe.toolchain.empty()) return false;
  const std::vector<std::string> emulator = emulator_of(plan_.recipe.toolchain);
  return !emulator.empty() && !find_program(emulator.front()).empty();
}

int Verification::run_on_target(const Workload& workload) {
  const auto before = snapshot(package_.root);
  const Verdict verdict = verify(workload, package_.root, reference(), plan_.recipe.toolchain, json_);
  restore(package_.root, before);
  if (json_) report_ = Json::parse(verdict.output);
  return verdict.status;
}

// This finds a gate that is missing, but says nothing of the target's code.
int Verification::run_on_host(const Workload& workload) {
  note("verifying the same gates in a build for this machine");
  const Staged twin = stage(for_this_machine(plan_.recipe), plan_.kept, scratch_ / "host");
  const fs::path full = reference_for(for_this_machine(plan_.original), twin, scratch_ / "host-full");
  const Verdict verdict = verify(workload, twin.root, full, {}, json_);
  const bool failed = verdict.status != kDone && verdict.status != kInconclusive;
  if (json_) (failed ? report_ : report_["host"]) = Json::parse(verdict.output);
  return failed ? verdict.status : kInconclusive;
}

}  // namespace tools::build
