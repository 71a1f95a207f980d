// Archives in memory. They record no time and no owner, so equal entries give equal bytes.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace tools::archive {

struct Entry {
  enum Kind : uint8_t { kFile, kProgram, kLink, kFolder };

  std::string path;
  std::string bytes{};  // for a link, its target
  Kind kind = kFile;
};

using Entries = std::vector<Entry>;

// Sorts the entries and adds their folders.
std::string tar_gz(const Entries& entries);
// These two keep the order.
std::string zip(const Entries& entries);
std::string ar(const Entries& entries);

}  // namespace tools::archive
