#include "sources/surroundings.hpp"

#include <algorithm>
#include <deque>

#include "sources/cmake_text.hpp"
#include "sources/copy.hpp"
#include "sources/repository.hpp"

namespace tools::sources {

Surroundings::~Surroundings() {
  std::error_code ignored;
  for (const fs::path& link : links_) {
    if (fs::is_symlink(link, ignored)) fs::remove(link, ignored);
  }
}

void Surroundings::read_paths(const fs::path& folder) {
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    if (!is_cmake_file(entry.path()) || !entry.is_regular_file()) continue;
    const std::string text = read_file(entry);
    // These two CMake keywords also give a parent folder.
    if (text.find("PARENT_PATH") != std::string::npos || text.find(" DIRECTORY)") != std::string::npos)
      reach_ = std::max(reach_, 1);
    int levels = 0;
    for (const Word& word : words_in(text)) {
      levels = word.text == ".." ? levels + 1 : 0;
      reach_ = std::max(reach_, levels);
      if (word.follows_slash) names_.insert(word.text);
    }
  }
}

void Surroundings::show(const fs::path& folder, const fs::path& image, int levels) {
  std::error_code unreadable;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, unreadable)) {
    const fs::path name = entry.path().filename();
    if (name == ".git" || fs::exists(fs::symlink_status(image / name))) continue;
    // Top-level folders such as /usr are never copied, and neither is a folder that contains the stand-in.
    if (levels <= reach_ && names_.contains(name) && folder.has_relative_path() && !is_within(image, entry)) {
      copy(entry, image / name);
    } else {
      link(entry, image / name);
    }
  }
}

void Surroundings::link(const fs::path& original, const fs::path& image) {
  fs::create_symlink(original, image);
  links_.push_back(image);
}

// Copies breadth first, so that if the limits are reached, only the deepest entries become links.
void Surroundings::copy(const fs::path& original, const fs::path& image) {
  for (std::deque<std::pair<fs::path, fs::path>> waiting = {{original, image}}; !waiting.empty();
       waiting.pop_front()) {
    const auto [from, to] = waiting.front();
    std::error_code error;
    const fs::file_status status = fs::symlink_status(from, error);
    const bool has_room = entries_left_ > 0;
    entries_left_ -= has_room ? 1 : 0;
    if (has_room && fs::is_directory(status)) {
      fs::create_directory(to);
      for (const fs::directory_entry& entry : fs::directory_iterator(from, error)) {
        if (entry.path().filename() != ".git") waiting.emplace_back(entry, to / entry.path().filename());
      }
      mirror_repository(from, to);
    } else if (has_room && fs::is_regular_file(status) && fs::file_size(from) <= bytes_left_ &&
               fs::copy_file(from, to, error)) {
      bytes_left_ -= fs::file_size(from);
      fs::last_write_time(to, fs::last_write_time(from));
    } else {
      link(from, to);
    }
  }
}

}  // namespace tools::sources
