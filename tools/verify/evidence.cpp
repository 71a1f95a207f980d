#include "verify/evidence.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "package/environment.hpp"
#include "support/files.hpp"
#include "support/layout.hpp"
#include "support/text.hpp"

namespace tools {
namespace {

// libz.so, libz.so.1 and libz.so.1.3 are one library.
std::string library_name(const fs::path& file) {
  const std::string name = file.filename().string() + ".";
  const size_t suffix = name.find(".so.");
  return suffix == std::string::npos ? "" : name.substr(0, suffix);
}

}  // namespace

Evidence::Evidence(const Package& package, Process& process, const fs::path& scratch)
    : package_(package), program_(process.arguments.at(0)), log_(scratch / "witness") {
  write_file(log_, "");
  const fs::path witness = path_for_loader(layout::helper("libcc_witness.so"), scratch);
  process.environment["LD_AUDIT"] = prepended("LD_AUDIT", {witness});
  process.environment["CC_WITNESS_LOG"] = log_;
  process.environment["CC_WITNESS_ROOT"] = package.root;
}

bool Evidence::is_own(const fs::path& file, BinaryKind kind) const {
  return std::ranges::any_of(package_.binaries, [&](const Binary& binary) {
    return binary.kind == kind && package_.root / binary.path == file;
  });
}

bool Evidence::has_library_like(const fs::path& file) const {
  return std::ranges::any_of(package_.binaries, [&](const Binary& binary) {
    return binary.kind == BinaryKind::kSharedLibrary && library_name(binary.path) == library_name(file);
  });
}

// A static program never meets the loader, so only the command line can vouch for it.
bool Evidence::runs_own_program() const {
  std::error_code missing;
  const fs::path file = program_.has_parent_path() ? program_ : package_.root / "bin" / program_;
  return is_own(fs::canonical(file, missing), BinaryKind::kProgram);
}

std::optional<std::string> Evidence::objection() const {
  bool used = runs_own_program();
  for (const std::string& record : split(read_file(log_), '\0')) {
    if (record.empty()) continue;
    const fs::path subject = record.substr(1);
    if (record[0] == 'L' && has_library_like(subject) && !is_own(subject, BinaryKind::kSharedLibrary)) {
      return fmt::format("it loaded {}, which is not from {}", subject.string(), package_.root.string());
    }
    used = used || record[0] == 'S' || (record[0] == 'N' && has_library_like(subject)) ||
           (record[0] == 'L' && is_own(subject, BinaryKind::kProgram));
  }
  if (used) return std::nullopt;
  return fmt::format(
      "it used no library or program of {}. An application that is linked statically has to be relinked: "
      "link it "
      "with the shared library, or put one that is linked with each side into that side's bin/",
      package_.root.string());
}

}  // namespace tools
