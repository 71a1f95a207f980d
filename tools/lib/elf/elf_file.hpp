// The totals of an ELF file or a static archive, of any architecture.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

namespace tools {

struct ElfFile {
  int64_t file_bytes = 0;
  // Code and data that are loaded from the file. Unlike the file's size, this does not move in steps of a
  // page.
  int64_t section_bytes = 0;
  int machine = 0;       // EM_X86_64 and so on
  std::string build_id;  // in hexadecimal; may be empty
  // Why `section_bytes` leaves code out, if it does, as for LTO objects, which are not compiled yet.
  std::string unmeasured;
};

// Throws Error.
ElfFile read_elf(const std::filesystem::path& file);

}  // namespace tools
