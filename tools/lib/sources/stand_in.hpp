// A stand-in is a copy of a project that CMake configures instead of the user's tree, because a project's
// CMake files may write into their own sources.
//
// The copy of /home/me/app lies at HOME/KEY/home/me/app. Each parent folder mirrors the contents of its
// original, so a relative path that leaves the tree resolves as it does for the user. The path is the same
// with and without gates, so a package and its full build agree on __FILE__.
#pragma once

#include "sources/surroundings.hpp"
#include "support/files.hpp"

namespace tools::sources {

enum class Gates : uint8_t { kAsGiven, kRemoved };

class StandIn {
 public:
  // `source` is a project or an annotated copy; a copy is placed at the path of its origin. `home` is the
  // folder that holds stand-ins. Waits while another stand-in for the same tree exists there, even in this
  // process.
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
