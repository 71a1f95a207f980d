#include "sources/gate_text.hpp"

#include <fmt/format.h>

#include "support/files.hpp"
#include "support/text.hpp"

namespace tools::sources {
namespace {

constexpr std::string_view kGateStart = " CC_AT(";
constexpr std::string_view kGateEnd = ");";

bool has_gates(const fs::path& file) {
  const MappedFile mapped(file);
  const std::string_view bytes = mapped.bytes();
  // A binary may embed an annotated source, and would break if it got shorter.
  return bytes.find('\0') == std::string_view::npos && bytes.find(kPrologue) != std::string_view::npos;
}

}  // namespace

std::string gate_statement(uint32_t number) { return fmt::format("{}{}{}", kGateStart, number, kGateEnd); }

std::string without_gates(std::string text) {
  for (const std::string_view piece : {kPrologue, kCloseBlock, kOpenBlock})
    text = replace_all(std::move(text), piece, "");
  std::string plain;
  size_t done = 0;
  for (size_t at = text.find(kGateStart); at != std::string::npos; at = text.find(kGateStart, at + 1)) {
    const size_t end = text.find_first_not_of("0123456789", at + kGateStart.size());
    if (end == std::string::npos || text.compare(end, kGateEnd.size(), kGateEnd) != 0) continue;
    plain.append(text, done, at - done);
    done = end + kGateEnd.size();
  }
  return plain.append(text, done);
}

void remove_gates(const fs::path& folder) {
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder)) {
    if (entry.is_symlink() || !entry.is_regular_file() || !has_gates(entry)) continue;
    const fs::perms permissions = entry.status().permissions();
    const fs::file_time_type time = entry.last_write_time();
    fs::permissions(entry, fs::perms::owner_write, fs::perm_options::add);
    write_file(entry, without_gates(read_file(entry)));
    fs::permissions(entry, permissions);
    fs::last_write_time(entry, time);
  }
}

}  // namespace tools::sources
