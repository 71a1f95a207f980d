// Archives in memory. They record a fixed time and no owner, so equal entries give equal bytes.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace tools::archive {

struct Entry {
  enum Kind : uint8_t { kFile, kLink, kFolder };

  std::string path;
  std::string bytes{};  // for a link, its target
  Kind kind = kFile;
  std::optional<unsigned> mode{};  // default: 0644 for a file, and 0755 otherwise
};

using Entries = std::vector<Entry>;

// Sorts the entries and adds the folders that are missing. A folder's path ends in a slash.
std::string tar_gz(const Entries& entries, int64_t time = 0);
std::string gzip(const std::string& bytes);

// Unlike tar_gz(), these two keep the entries in the given order.
std::string zip(const Entries& entries);
std::string ar(const Entries& entries);

// Calls `visit` with the contents of a compressed file, or of each member of a zip or tar archive. Does
// nothing for other data.
void for_each_packed(std::string_view bytes, const std::function<void(const std::string& contents)>& visit);

}  // namespace tools::archive
