#include "size/sizes.hpp"

#include <algorithm>

#include "elf/elf_file.hpp"
#include "support/error.hpp"
#include "support/report.hpp"

namespace tools {
namespace {

bool has(const Package& package, const Binary& binary) {
  return std::ranges::find(package.binaries, binary.path, &Binary::path) != package.binaries.end();
}

SizePair pair(uint64_t full, uint64_t minimized) {
  return {static_cast<int64_t>(full), static_cast<int64_t>(minimized)};
}

}  // namespace

double SizePair::percent() const {
  return full == 0 ? 0 : 100.0 * static_cast<double>(difference()) / static_cast<double>(full);
}

std::vector<LibrarySizes> measure_sizes(const Package& package, const Package& reference) {
  std::vector<LibrarySizes> sizes;
  for (const Binary& binary : package.binaries) {
    if (!has(reference, binary)) {
      warn("{} is not in the full build, so it is not compared", binary.path.string());
      continue;
    }
    const ElfFile full = read_elf(reference.root / binary.path);
    const ElfFile minimized = read_elf(package.root / binary.path);
    if (full.machine != minimized.machine) {
      fail(
          "{} is for another architecture than that of the full build {}: name a matching one with "
          "--reference",
          (package.root / binary.path).string(), reference.root.string());
    }
    sizes.push_back({binary.path, pair(full.file_bytes, minimized.file_bytes),
                     pair(full.section_bytes(), minimized.section_bytes())});
  }
  if (sizes.empty())
    fail("{} and {} have no library or program in common", package.root.string(), reference.root.string());
  for (const Binary& binary : reference.binaries) {
    if (!has(package, binary)) warn("{} is in the full build, but not in the package", binary.path.string());
  }
  return sizes;
}

}  // namespace tools
