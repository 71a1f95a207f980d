#include "elf/elf_file.hpp"

#include <elfutils/libdwelf.h>
#include <fmt/core.h>

#include "elf/objects.hpp"

namespace tools {
namespace {

// GCC marks an object that has no machine code beside its intermediate code with this symbol.
bool is_slim_lto(const elf::Section& section) {
  const Elf_Data* names = section.name == ".strtab" ? elf_getdata(section.handle, nullptr) : nullptr;
  return names != nullptr &&
         std::string_view(static_cast<const char*>(names->d_buf), names->d_size).find("__gnu_lto_slim") !=
             std::string_view::npos;
}

}  // namespace

ElfFile read_elf(const std::filesystem::path& file) {
  ElfFile result;
  const auto visit = [&](const elf::Object& object) {
    result.machine = object.header.e_machine;
    for (const elf::Section& section : object.sections) {
      if (section.loaded()) result.section_bytes += static_cast<int64_t>(section.file_bytes());
      if (object.header.e_type == ET_REL && is_slim_lto(section))
        result.unmeasured = "it holds LTO objects, which have no machine code yet";
    }
    const void* id = nullptr;
    const ssize_t size = object.member.empty() ? dwelf_elf_gnu_build_id(object.handle, &id) : 0;
    for (ssize_t i = 0; i < size; ++i)
      result.build_id += fmt::format("{:02x}", static_cast<const uint8_t*>(id)[i]);
  };
  elf::for_each_object(file, visit, [&](const std::string& cause) { result.unmeasured = cause; });
  result.file_bytes = static_cast<int64_t>(std::filesystem::file_size(file));
  return result;
}

}  // namespace tools
