// The totals of a program, a library or a static archive, of any architecture.
#pragma once

#include <cstdint>
#include <filesystem>
#include <set>
#include <string>
#include <vector>

namespace tools {

struct BinarySummary {
  int64_t file_bytes = 0;  // with the members of a thin archive
  // Code and data that are loaded from the file, and any payload that was added to it. Unlike the file's
  // size, this does not move in steps of a page.
  int64_t section_bytes = 0;
  int64_t ram_bytes = 0;  // .data, .bss and their like
  int machine = 0;        // EM_X86_64 and so on
  std::string build_id;   // in hexadecimal; may be empty
  // The file that .gnu_debuglink names, and its CRC-32.
  std::string debug_link;
  uint32_t debug_link_crc = 0;
  // The addresses and sizes of the loaded sections, which a debug file shares with its stripped file.
  std::vector<std::pair<uint64_t, uint64_t>> layout;
  // Tells code apart if there is no build id. It is 0 for a debug file, which holds no code.
  size_t code_digest = 0;
  bool has_line_tables = false;
  std::set<std::string> compilers;  // as they sign the section .comment
  std::vector<std::filesystem::path> thin_members;
  // Why `section_bytes` leaves code out, if it does, as for LTO objects, which are not compiled yet.
  std::string unmeasured;
};

// Throws Error.
BinarySummary summarize_binary(const std::filesystem::path& file);

}  // namespace tools
