#include "verify/lost_exports.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "binary/formats.hpp"
#include "binary/linkage.hpp"
#include "support/files.hpp"
#include "support/text.hpp"

namespace tools {
namespace {

bool is_elf_file(const fs::path& file) {
  return fs::is_regular_file(file) && is_elf(MappedFile(file).bytes());
}

std::set<std::string> exports_of(const Package& package) {
  std::set<std::string> names;
  for (const Binary& binary : package.binaries) {
    if (binary.kind != BinaryKind::kSharedLibrary || !is_elf_file(package.root / binary.path)) continue;
    for (const Export& symbol : read_linkage(package.root / binary.path).exports) names.insert(symbol.name);
  }
  return names;
}

}  // namespace

std::vector<std::string> imports_that_are_lost(const Package& package, const Package& reference,
                                               const Trace& trace) {
  if (package.has_runtime()) return {};
  std::set<std::string> lost = exports_of(reference);
  for (const std::string& name : exports_of(package)) lost.erase(name);
  if (lost.empty()) return {};
  std::vector<std::string> faults;
  const std::vector<std::string>& loaded = trace.records(TraceRecord::kLoaded);
  for (const std::string& file : std::set(loaded.begin(), loaded.end())) {
    // The system's tools that a workload uses may link the same library, and are not shipped with it.
    const bool is_systems = file.starts_with("/usr/lib") || file.starts_with("/lib");
    if (is_systems || file.starts_with(package.root.string() + '/') || !is_elf_file(file)) continue;
    const std::set<std::string> imports = read_linkage(file).imports;
    const auto name = std::ranges::find_first_of(imports, lost);
    if (name == imports.end()) continue;
    faults.push_back(
        fmt::format("it loaded {}, which imports {}. The package lacks that: name the file with --app",
                    printable(file), printable(*name)));
  }
  return faults;
}

}  // namespace tools
