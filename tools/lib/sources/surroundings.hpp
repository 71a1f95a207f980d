// What lies around a project's tree, as its stand-in shows it.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "support/files.hpp"

namespace tools::sources {

// Most of it is shown through links. But CMake files may write to a path such as ../bin, and that must not
// reach the user's own files. So what they name is copied, as far as that is cheap, and only the rest is
// linked.
class Surroundings {
 public:
  Surroundings() = default;
  Surroundings(const Surroundings&) = delete;
  Surroundings& operator=(const Surroundings&) = delete;
  // Removes the links, which would lead a walk of the cache all over the machine.
  ~Surroundings();

  // Notes the paths in the CMake files of one of the project's folders.
  void read_paths(const fs::path& folder);

  // Gives `image` what it lacks of `folder`, which is this many levels above the project.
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
