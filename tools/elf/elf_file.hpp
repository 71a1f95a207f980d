// The sections of an ELF file or a static archive, of any architecture.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

namespace tools {

struct Section {
  std::string name;
  uint64_t file_bytes = 0;  // none for .bss
  bool loaded = false;
};

struct ElfFile {
  uint64_t file_bytes = 0;
  int machine = 0;                // EM_X86_64 and so on
  std::vector<Section> sections;  // of an archive, those of every member

  // Code and data that are loaded from the file. Unlike the file's size, this does not move in steps of a
  // page.
  [[nodiscard]] uint64_t section_bytes() const;
};

// Throws Error.
ElfFile read_elf(const std::filesystem::path& file);

}  // namespace tools
