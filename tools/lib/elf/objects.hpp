// A thin wrapper around libelf, for the files in this folder.
#pragma once

#include <gelf.h>

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

namespace tools::elf {

struct Section {
  Elf_Scn* handle;
  GElf_Shdr header;
  std::string name;

  [[nodiscard]] uint64_t file_bytes() const { return header.sh_type == SHT_NOBITS ? 0 : header.sh_size; }
  [[nodiscard]] bool loaded() const { return (header.sh_flags & SHF_ALLOC) != 0; }
};

struct Object {
  Elf* handle;
  GElf_Ehdr header;
  std::string member;             // its name in an archive
  std::vector<Section> sections;  // from index 1 on
};

// Visits an ELF file, or each member of a static archive. `skipped` is told why a file or member has no
// sections to visit. Throws Error, naming the file.
void for_each_object(const std::filesystem::path& file, const std::function<void(const Object&)>& visit,
                     const std::function<void(const std::string& cause)>& skipped);

}  // namespace tools::elf
