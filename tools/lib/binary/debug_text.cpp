#include "binary/debug_text.hpp"

#include <elf.h>

#include <algorithm>
#include <cstring>

#include "binary/objects.hpp"
#include "support/error.hpp"
#include "support/files.hpp"

namespace tools {
namespace {

// Plain contents do not fit where the compressed ones were, so they go to the end of the file.
template <typename Header>
void move_to_end(size_t header_at, const std::string& contents, std::string& bytes) {
  Header header;
  std::memcpy(&header, &bytes.at(header_at), sizeof header);
  header.sh_flags &= ~decltype(header.sh_flags){SHF_COMPRESSED};
  header.sh_offset = static_cast<decltype(header.sh_offset)>(bytes.size());
  header.sh_size = static_cast<decltype(header.sh_size)>(contents.size());
  header.sh_addralign = 1;
  std::memcpy(&bytes.at(header_at), &header, sizeof header);
  bytes += contents;
}

// The object lies within `original`, of which `bytes` is a copy.
void edit_section(const binary::Object& object, const binary::Section& section, const DebugEdit& edit,
                  std::string_view original, std::string& bytes) {
  const auto offset_of = [&](std::string_view part) {
    return static_cast<size_t>(part.data() - original.data());
  };
  const std::span<char> stored(&bytes.at(offset_of(section.contents)), section.contents.size());
  if (!section.is_compressed) return edit(stored, section.only_strings);

  const std::string before = object.decompressed(section);
  std::string after = before;
  edit(after, section.only_strings);
  if (after == before) return;
  if (!object.member.empty() || !object.is_little_endian)
    fail("its compressed debug sections tell of the builder, and cannot be changed. Build without -gz");
  std::ranges::fill(stored, '\0');
  if (object.pointer_bytes == 8) return move_to_end<Elf64_Shdr>(offset_of(section.header), after, bytes);
  move_to_end<Elf32_Shdr>(offset_of(section.header), after, bytes);
}

}  // namespace

std::string with_debug_text_edited(const fs::path& file, const DebugEdit& edit) {
  const MappedFile original(file);
  std::string bytes(original.bytes());
  const auto visit = [&](const binary::Object& object) {
    for (const binary::Section& section : object.sections) {
      const bool describes_build = section.name.starts_with(".debug_") || section.name == ".GCC.command.line";
      if (describes_build && !section.loaded && !section.contents.empty())
        edit_section(object, section, edit, original.bytes(), bytes);
    }
  };
  binary::for_each_object(file, original.bytes(), {.object = visit});
  return bytes;
}

}  // namespace tools
