// The sizes of a product over time: a file with one JSON object on each line, so that Git merges it well.
#pragma once

#include <filesystem>

#include "size/measures.hpp"

namespace tools::size {

struct Moment {
  std::string commit;  // empty outside a Git repository
  std::string date;    // in ISO 8601
  std::string subject;
  bool modified = false;  // tracked files differed from the commit
  Sizes sizes{};
};

// Adds the sizes under the current folder's commit, in place of any that it had, and returns the whole
// history. Throws Error, and leaves the file alone, if it is no history.
std::vector<Moment> add_to_history(const std::filesystem::path& file, const Sizes& sizes);

}  // namespace tools::size
