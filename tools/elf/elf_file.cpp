#include "elf/elf_file.hpp"

#include <elfutils/libdwelf.h>
#include <fmt/core.h>

#include "elf/objects.hpp"

namespace tools {

ElfFile read_elf(const std::filesystem::path& file) {
  ElfFile result;
  elf::for_each_object(file, [&](const elf::Object& object) {
    result.machine = object.header.e_machine;
    for (const elf::Section& section : object.sections) {
      if (section.loaded()) result.section_bytes += static_cast<int64_t>(section.file_bytes());
    }
    const void* id = nullptr;
    const ssize_t size = object.member.empty() ? dwelf_elf_gnu_build_id(object.handle, &id) : 0;
    for (ssize_t i = 0; i < size; ++i)
      result.build_id += fmt::format("{:02x}", static_cast<const uint8_t*>(id)[i]);
  });
  result.file_bytes = static_cast<int64_t>(std::filesystem::file_size(file));
  return result;
}

}  // namespace tools
