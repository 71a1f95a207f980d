// The sizes of a package's libraries and programs, beside those of the full build.
#pragma once

#include <optional>
#include <vector>

#include "package/package.hpp"

namespace tools {

struct SizePair {
  int64_t full = 0;
  int64_t minimized = 0;

  [[nodiscard]] int64_t difference() const { return minimized - full; }
  // The difference, as a share of the full size.
  [[nodiscard]] double percent() const;
};

struct LibrarySizes {
  std::filesystem::path path;
  SizePair file;
  SizePair sections;

  [[nodiscard]] bool grew() const { return file.difference() > 0 || sections.difference() > 0; }
  [[nodiscard]] bool shrank() const { return file.difference() < 0 || sections.difference() < 0; }
};

// Warns of what only one side has. Throws Error if they have nothing in common, or differ in architecture.
std::vector<LibrarySizes> measure_sizes(const Package& package, const Package& reference);

}  // namespace tools
