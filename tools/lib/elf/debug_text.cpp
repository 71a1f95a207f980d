#include "elf/debug_text.hpp"

#include <algorithm>
#include <cstring>

#include "elf/objects.hpp"
#include "support/error.hpp"
#include "support/files.hpp"

namespace tools {
namespace {

std::string decompressed(const elf::Section& section) {
  const Elf_Data* data =
      elf_compress(section.handle, 0, 0) < 0 ? nullptr : elf_getdata(section.handle, nullptr);
  if (data == nullptr) fail("its section {} cannot be decompressed: {}", section.name, elf_errmsg(-1));
  return {static_cast<const char*>(data->d_buf), data->d_size};
}

// Plain contents do not fit where the compressed ones were, so they go to the end of the file.
template <typename Header>
void move_to_end(const elf::Object& object, const elf::Section& section, const std::string& contents,
                 std::string& bytes) {
  const size_t at = object.header.e_shoff + (elf_ndxscn(section.handle) * sizeof(Header));
  Header header;
  std::memcpy(&header, &bytes.at(at), sizeof header);
  header.sh_flags &= ~decltype(header.sh_flags){SHF_COMPRESSED};
  header.sh_offset = static_cast<decltype(header.sh_offset)>(bytes.size());
  header.sh_size = static_cast<decltype(header.sh_size)>(contents.size());
  header.sh_addralign = 1;
  std::memcpy(&bytes.at(at), &header, sizeof header);
  bytes += contents;
}

void edit_section(const elf::Object& object, const elf::Section& section, const DebugEdit& edit,
                  std::string& bytes) {
  const uint64_t start = static_cast<uint64_t>(elf_getbase(object.handle)) + section.header.sh_offset;
  if (start > bytes.size() || bytes.size() - start < section.file_bytes()) fail("it is cut short");
  const std::span<char> stored(bytes.data() + start, section.file_bytes());
  const bool only_strings = (section.header.sh_flags & SHF_STRINGS) != 0;
  if ((section.header.sh_flags & SHF_COMPRESSED) == 0) return edit(stored, only_strings);

  const std::string before = decompressed(section);
  std::string after = before;
  edit(after, only_strings);
  if (after == before) return;
  if (!object.member.empty() || object.header.e_ident[EI_DATA] != ELFDATA2LSB)
    fail("its compressed debug sections tell of the builder, and cannot be changed. Build without -gz");
  std::ranges::fill(stored, '\0');
  if (object.header.e_ident[EI_CLASS] == ELFCLASS64)
    return move_to_end<Elf64_Shdr>(object, section, after, bytes);
  move_to_end<Elf32_Shdr>(object, section, after, bytes);
}

}  // namespace

std::string with_debug_text_edited(const fs::path& file, const DebugEdit& edit) {
  std::string bytes = read_file(file);
  const auto visit = [&](const elf::Object& object) {
    for (const elf::Section& section : object.sections) {
      const bool describes_build = section.name.starts_with(".debug_") || section.name == ".GCC.command.line";
      if (describes_build && !section.loaded() && section.file_bytes() != 0)
        edit_section(object, section, edit, bytes);
    }
  };
  elf::for_each_object(file, visit, [](const std::string& /*cause*/) {});
  return bytes;
}

}  // namespace tools
