// Mirrors the files and folders around a project's tree into its stand-in (see stand_in.hpp).
#pragma once

#include <set>
#include <string>
#include <vector>

#include "support/files.hpp"

namespace tools::sources {

// Most entries become symbolic links. But CMake files may write to a path such as ../bin, and that must not
// reach the user's own files. So entries that the CMake files name are copied instead, up to a size limit.
class Surroundings {
 public:
  Surroundings() = default;
  Surroundings(const Surroundings&) = delete;
  Surroundings& operator=(const Surroundings&) = delete;
  // Removes the links, so that a tool that walks the cache does not follow them all over the machine.
  ~Surroundings();

  // Notes the paths in the CMake files of one of the project's folders.
  void read_paths(const fs::path& folder);

  // Adds to `image` the entries of `folder` that it lacks. `folder` is `levels` levels above the project.
  void show(const fs::path& folder, const fs::path& image, int levels);

 private:
  void link(const fs::path& original, const fs::path& image);
  void copy(const fs::path& original, const fs::path& image);

  std::set<std::string> names_;  // each part of a path that follows a slash
  int reach_ = 0;                // the most levels that a path goes up
  uintmax_t bytes_left_ = uintmax_t{256} << 20;
  size_t entries_left_ = 20'000;
  std::vector<fs::path> links_;
};

}  // namespace tools::sources
