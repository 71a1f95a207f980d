#include "verify/vouching.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "support/files.hpp"
#include "support/text.hpp"
#include "verify/instruction_sets.hpp"

namespace tools {
namespace {

// The binaries that no check ran. Paths are canonical, so that a library and its symbolic links count as one.
std::set<fs::path> binaries_not_run(const Package& package, const Checks& checks) {
  std::set<fs::path> ran;
  for (const Check& check : checks) {
    ran.insert(check.binaries.begin(), check.binaries.end());
    if (check.kind == "package" || (check.kind == "command" && check.binaries.empty())) continue;
    if (check.kind != "command") ran.insert(package.target().runtime_library());
    if (!check.library.empty()) ran.insert(check.library);
  }
  std::set<fs::path> others;
  for (const Binary& binary : package.binaries)
    others.insert(fs::weakly_canonical(package.root / binary.path));
  for (const fs::path& name : ran) others.erase(fs::weakly_canonical(package.root / name));
  return others;
}

}  // namespace

bool is_itself(const Package& package, const Package& reference) {
  const auto is_shared = [&](const Binary& binary) {
    std::error_code missing;
    return fs::equivalent(package.root / binary.path, reference.root / binary.path, missing);
  };
  const auto is_copied = [&](const Binary& binary) {
    return fs::is_regular_file(reference.root / binary.path) &&
           MappedFile(package.root / binary.path).bytes() == MappedFile(reference.root / binary.path).bytes();
  };
  if (std::ranges::all_of(package.binaries, is_shared)) return true;
  if (!std::ranges::all_of(package.binaries, is_copied)) return false;
  // The bytes are identical. That is also true of a real full build if nothing was cut, so look further.
  return reference.manifest ? reference.manifest->mode != "off"
                            : file_hashes(package.root) == file_hashes(reference.root);
}

void vouch(const Package& package, const FileHashes& before, Findings& findings) {
  const FileHashes after = file_hashes(package.root);
  const std::set<fs::path> not_run = binaries_not_run(package, findings.checks);
  Check changes{.kind = "package", .name = package.root.string()};
  for (const auto& [name, hash] : before) {
    if (!after.contains(name) || after.at(name) != hash) {
      changes.errors.push_back(fmt::format("{} changed while it was being verified", printable(name)));
    } else if (not_run.contains(fs::weakly_canonical(package.root / name))) {
      findings.not_run[name] = hash;
    } else {
      findings.files[name] = hash;
    }
  }
  if (!changes.ok()) findings.checks.push_back(changes);
  for (const std::string& isa : sets_with_kernels(package)) {
    if (std::ranges::count(findings.checks, isa, &Check::isa) == 0)
      findings.instruction_sets_not_run.push_back(isa);
  }
}

}  // namespace tools
