// Text files as editors, spreadsheets and version control leave them.
#pragma once

#include <string>
#include <string_view>

namespace tools::stats {

constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";

// Drops a byte-order mark and converts UTF-16. Other bytes stay as they are.
std::string decode_text(std::string bytes);

inline bool is_utf8(std::string_view text) {
  int expected = 0;
  for (const unsigned char byte : text) {
    if ((byte >> 6 == 2) != (expected > 0) || byte > 0xf4) return false;
    expected = expected > 0 ? expected - 1 : byte >= 0xf0 ? 3 : byte >= 0xe0 ? 2 : byte >= 0xc0 ? 1 : 0;
  }
  return expected == 0;
}

// Whether Git left this in the place of a file that it did not fetch.
inline bool is_lfs_pointer(std::string_view text) { return text.starts_with("version https://git-lfs"); }
constexpr const char* kLfsPointer = "a Git LFS pointer; run git lfs pull";

}  // namespace tools::stats
