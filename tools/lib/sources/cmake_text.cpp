#include "sources/cmake_text.hpp"

#include <algorithm>

namespace tools::sources {

bool is_cmake_file(const std::filesystem::path& name) {
  return name.filename() == "CMakeLists.txt" || name.extension() == ".cmake";
}

std::vector<Word> words_in(std::string_view cmake_text) {
  std::vector<Word> words;
  for (size_t at = 0, end = 0; at < cmake_text.size(); at = end + 1) {
    end = std::min(cmake_text.find_first_of("/ \t\r\n\"();", at), cmake_text.size());
    words.push_back({std::string(cmake_text.substr(at, end - at)), at > 0 && cmake_text[at - 1] == '/'});
  }
  return words;
}

}  // namespace tools::sources
