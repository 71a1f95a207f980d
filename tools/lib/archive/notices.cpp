#include "archive/notices.hpp"

#include <algorithm>
#include <regex>

#include "support/files.hpp"

namespace tools::archive {
namespace {

bool has_name_of_notice(const fs::path& file) {
  // Only the usual names, since a file such as license-key.txt must not be shipped.
  static const std::regex kNames(
      "(third.party.|un)?(licen[cs]es?|copying|copyright|notices?|patents)"
      R"(([-_.](mit|bsd\d?|apache|l?gpl|lesser|lib|zlib)[-.v\d]*)?(\.(txt|md|rst))?)",
      std::regex::icase);
  return std::regex_match(file.filename().string(), kNames);
}

}  // namespace

bool is_notice(const fs::path& path) {
  return path.has_filename() && path.string().starts_with("share/doc/") &&
         (has_name_of_notice(path) || path.parent_path() == "share/doc/whittle");
}

void add_notices(const fs::path& source, const std::string& name, Entries& contents) {
  for (const fs::directory_entry& file : fs::directory_iterator(source)) {
    if (file.is_symlink() || !file.is_regular_file() || !has_name_of_notice(file)) continue;
    const std::string path = fs::path("share/doc") / name / file.path().filename();
    if (std::ranges::count(contents, path, &Entry::path) == 0) contents.push_back({path, read_file(file)});
  }
  std::ranges::sort(contents, {}, &Entry::path);
}

}  // namespace tools::archive
