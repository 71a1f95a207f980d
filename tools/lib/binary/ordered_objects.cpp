#include "binary/ordered_objects.hpp"

#include <llvm/Object/Archive.h>
#include <llvm/Object/ObjectFile.h>

#include <algorithm>
#include <array>
#include <fstream>

#include "binary/llvm_errors.hpp"
#include "binary/objects.hpp"
#include "support/files.hpp"

namespace tools {
namespace {

using binary::checked;

constexpr std::string_view kLtoSections = ".gnu.lto_";

// <iostream> gives each file that includes it such a constructor, and their order is of no account.
bool only_starts_streams(const binary::Object& object) {
  bool found = false;
  for (const llvm::object::SectionRef& section : object.handle->sections()) {
    if (!checked(section.getName()).starts_with(".rela.text.startup._GLOBAL__sub_I_")) continue;
    for (const llvm::object::RelocationRef& relocation : section.relocations()) {
      if (relocation.getSymbol() == object.handle->symbol_end()) return false;
      const llvm::StringRef name = checked(relocation.getSymbol()->getName());
      const std::array parts = {"__ioinit", "ios_base4Init", "__dso_handle", "__cxa_atexit"};
      if (std::ranges::none_of(parts, [&](const char* part) { return name.contains(part); })) return false;
      found = true;
    }
  }
  return found;
}

bool depends_on_order(const binary::Object& object) {
  return std::ranges::any_of(object.sections, [&](const binary::Section& section) {
    if (!section.loaded || section.size == 0) return false;
    if (section.name == ".init_array" && section.size == object.pointer_bytes)
      return !only_starts_streams(object);
    const std::array lists = {".init_array", ".fini_array", ".preinit_array", ".ctors", ".dtors"};
    return !section.name.starts_with('.') ||
           std::ranges::any_of(lists, [&](const char* name) { return section.name.starts_with(name); });
  });
}

}  // namespace

void keep_link_order(const fs::path& file) {
  std::vector<std::streamoff> names;
  {
    const MappedFile mapped(file);
    const std::string_view bytes = mapped.bytes();
    // A thin archive's members are files of their own.
    if (bytes.starts_with("!<thin>") || bytes.find(kLtoSections) == std::string_view::npos) return;
    const auto visit = [&](const binary::Object& object) {
      const binary::Section* table = object.find(".shstrtab");
      // A slim object has no machine code to fall back on.
      if (table == nullptr || object.bytes.find("__gnu_lto_slim") != std::string_view::npos ||
          !depends_on_order(object))
        return;
      const std::string_view text = table->contents;
      for (size_t at = text.find(kLtoSections); at != std::string_view::npos;
           at = text.find(kLtoSections, at + 1))
        names.push_back(text.data() + at - bytes.data());
    };
    binary::for_each_object(file, bytes, {.object = visit});
  }
  const fs::file_time_type time = fs::last_write_time(file);
  std::fstream stream(file, std::ios::in | std::ios::out | std::ios::binary);
  for (const std::streamoff at : names) stream.seekp(at) << kHiddenLtoSections;
  if (!names.empty() && !stream.flush()) fail("cannot write {}", file.string());
  fs::last_write_time(file, time);
}

std::vector<fs::path> unpack_members(const fs::path& archive, const fs::path& folder) {
  const MappedFile mapped(archive);
  const auto handle = checked(llvm::object::Archive::create({mapped.bytes(), archive.native()}));
  std::vector<llvm::object::Archive::Child> children;
  llvm::Error error = llvm::Error::success();
  for (const auto& child : handle->children(error)) children.push_back(child);
  binary::check(std::move(error));
  std::vector<fs::path> files;
  for (const auto& child : children) {
    const fs::path own = folder / std::to_string(files.size());
    create_folder(own);
    files.push_back(own / fs::path(checked(child.getName()).str()).filename());
    write_file(files.back(), checked(child.getBuffer()));
  }
  return files;
}

}  // namespace tools
