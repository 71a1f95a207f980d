// A copy of a project that CMake can configure in the place of the user's tree, which it might write into.
//
// The copy of /home/me/app lies at HOME/KEY/home/me/app. Each folder on the way shows what its
// original holds, so a path that leaves the tree resolves as it does for the user. The path is the same with
// and without gates, so a package and its reference agree on __FILE__.
#pragma once

#include "sources/surroundings.hpp"
#include "support/files.hpp"

namespace tools::sources {

enum class Gates : uint8_t { kAsGiven, kRemoved };

class StandIn {
 public:
  // `source` is a project, or a copy that cc-annotate wrote, which then stands in for its origin. `home` is a
  // folder for stand-ins. Waits while another one for the same tree exists there, even in this process.
  StandIn(const fs::path& source, Gates gates, const fs::path& home);

  // Canonical.
  [[nodiscard]] const fs::path& path() const { return path_; }

 private:
  [[nodiscard]] fs::path image_of(const fs::path& original) const { return root_ / original.relative_path(); }

  fs::path origin_;
  fs::path root_;
  FileLock lock_;
  fs::path path_;
  Surroundings surroundings_;
};

}  // namespace tools::sources
