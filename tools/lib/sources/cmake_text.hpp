// Finds what a project's CMake files may name, without running CMake.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace tools::sources {

bool is_cmake_file(const std::filesystem::path& name);

// A word that could be the name of a file or a folder. It is empty between two separators.
struct Word {
  std::string text;
  bool follows_slash = false;
};

std::vector<Word> words_in(std::string_view cmake_text);

}  // namespace tools::sources
