#include "binary/summary.hpp"

#include <algorithm>

#include "binary/objects.hpp"
#include "support/files.hpp"
#include "support/text.hpp"

namespace tools {
namespace {

// GCC marks an object that has no machine code beside its intermediate code with this symbol.
bool is_slim_lto(const binary::Object& object) {
  const binary::Section* names = object.is_linked ? nullptr : object.find(".strtab");
  return names != nullptr && names->contents.find("__gnu_lto_slim") != std::string_view::npos;
}

// The section holds a name, padding and a checksum.
void read_debug_link(const binary::Object& object, BinarySummary& summary) {
  const binary::Section* link = object.find(".gnu_debuglink");
  if (link == nullptr || link->contents.size() < 8) return;
  summary.debug_link = link->contents.substr(0, link->contents.find('\0'));
  const std::string_view crc = link->contents.substr(link->contents.size() - 4);
  for (size_t i = 0; i < 4; ++i)
    summary.debug_link_crc |= uint32_t{static_cast<uint8_t>(crc[object.is_little_endian ? i : 3 - i])}
                              << (8 * i);
}

void add_object(const binary::Object& object, BinarySummary& summary) {
  summary.machine = object.machine;
  for (const binary::Section& section : object.sections) {
    if (section.loaded || section.is_payload)
      summary.section_bytes += static_cast<int64_t>(section.contents.size());
    if (section.is_variable) summary.ram_bytes += static_cast<int64_t>(section.size);
    if (section.loaded && object.is_linked) summary.layout.emplace_back(section.address, section.size);
    summary.has_line_tables |= section.name == ".debug_line";
    if (section.name != ".comment") continue;
    for (const std::string& line : split(section.contents, '\0')) {
      if (!line.empty()) summary.compilers.insert(line);
    }
  }
  for (const binary::Symbol& symbol : object.common_symbols())
    summary.ram_bytes += static_cast<int64_t>(symbol.size);
  if (is_slim_lto(object)) summary.unmeasured = "it holds LTO objects, which have no machine code yet";
  if (!object.member.empty()) return;
  summary.build_id = object.build_id();
  read_debug_link(object, summary);
  const auto holds_code = [](const binary::Section& section) {
    return section.is_code && !section.contents.empty();
  };
  if (!summary.build_id.empty() || std::ranges::none_of(object.sections, holds_code)) return;
  for (const binary::Section& section : object.sections) {
    if (section.loaded)
      summary.code_digest = (summary.code_digest * 31) + std::hash<std::string_view>()(section.contents);
  }
}

}  // namespace

BinarySummary summarize_binary(const fs::path& file) {
  BinarySummary summary;
  const MappedFile mapped(file);
  binary::for_each_object(
      file, mapped.bytes(),
      {.object = [&](const binary::Object& object) { add_object(object, summary); },
       .skipped = [&](const std::string& cause) { summary.unmeasured = cause; },
       .thin_member = [&](const fs::path& member) { summary.thin_members.push_back(member); }});
  summary.file_bytes = static_cast<int64_t>(mapped.bytes().size());
  for (const fs::path& member : summary.thin_members)
    summary.file_bytes += static_cast<int64_t>(fs::file_size(member));
  return summary;
}

}  // namespace tools
