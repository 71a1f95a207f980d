#include "binary/ordered_objects.hpp"

#include <llvm/Object/Archive.h>
#include <llvm/Object/ELFObjectFile.h>

#include <algorithm>
#include <fstream>
#include <map>
#include <set>

#include "binary/llvm_errors.hpp"
#include "binary/objects.hpp"
#include "support/files.hpp"

namespace tools {
namespace {

using binary::checked;

constexpr std::string_view kLtoSections = ".gnu.lto_";

using llvm::object::SectionRef;

bool starts_with_any(llvm::StringRef name, std::initializer_list<const char*> starts) {
  return std::ranges::any_of(starts, [&](const char* start) { return name.starts_with(start); });
}

// Memory, strings, containers and unwinding. No constructor can tell from these that another has run.
bool has_no_shared_state(llvm::StringRef function) {
  return function.contains("__throw_") || function.contains("_Rb_tree_") ||
         starts_with_any(function,
                         {"_Zn", "_Zd", "_ZNSt7__cxx1112basic_string", "_ZNKSt7__cxx1112basic_string",
                          "_ZNSt8ios_base4Init", "__cxa_atexit", "__cxa_begin_catch", "__cxa_end_catch",
                          "__cxa_rethrow", "__dso_handle", "_Unwind_Resume", "__stack_chk_fail",
                          "_GLOBAL_OFFSET_TABLE_", "memcpy", "memmove", "memset", "memcmp", "strlen"});
}

// What an object's constructors can reach, from the least to the most.
enum class Reach : uint8_t { kNoVariable, kOwnVariables, kOtherFiles };

Reach reach_of_constructors(const binary::Object& object) {
  const llvm::object::ObjectFile& file = *object.handle;
  std::map<SectionRef, SectionRef> relocations;
  std::vector<SectionRef> waiting;
  for (const SectionRef& section : file.sections()) {
    if (const auto target = checked(section.getRelocatedSection()); target != file.section_end())
      relocations[*target] = section;
    if (starts_with_any(checked(section.getName()),
                        {".init_array", ".fini_array", ".preinit_array", ".ctors", ".dtors"}))
      waiting.push_back(section);
  }
  Reach reach = Reach::kNoVariable;
  for (std::set<SectionRef> seen; !waiting.empty();) {
    const SectionRef section = waiting.back();
    waiting.pop_back();
    if (!seen.insert(section).second || !relocations.contains(section)) continue;
    for (const llvm::object::RelocationRef& relocation : relocations[section].relocations()) {
      const auto symbol = relocation.getSymbol();
      if (symbol == file.symbol_end()) continue;
      const auto home = checked(symbol->getSection());
      if (home == file.section_end()) {
        if (!has_no_shared_state(checked(symbol->getName()))) return Reach::kOtherFiles;
        continue;
      }
      waiting.push_back(*home);
      // <iostream> gives each file that includes it this variable, and their order is of no account.
      const binary::Section& target = object.sections.at(home->getIndex());
      if (!target.is_variable || target.name.ends_with("__ioinit")) continue;
      // Several files may define one variable, as with a static in an inline function.
      if ((llvm::object::ELFSectionRef(*home).getFlags() & llvm::ELF::SHF_GROUP) != 0)
        return Reach::kOtherFiles;
      reach = Reach::kOwnVariables;
    }
  }
  return reach;
}

bool has_table(const binary::Object& object) {
  return std::ranges::any_of(object.sections, [](const binary::Section& section) {
    return section.loaded && section.size > 0 && !section.name.starts_with('.');
  });
}

struct Candidate {
  fs::path file;
  std::vector<std::streamoff> names;  // where those of its LTO sections lie in the file
  Reach reach;
  bool has_table;
};

void add_candidates(const fs::path& file, std::vector<Candidate>& candidates) {
  const MappedFile mapped(file);
  const std::string_view bytes = mapped.bytes();
  // A thin archive's members are files of their own.
  if (!bytes.starts_with("\177ELF") && !bytes.starts_with("!<arch>")) return;
  const auto visit = [&](const binary::Object& object) {
    const binary::Section* table = object.find(".shstrtab");
    // A slim object has no machine code to fall back on.
    if (table == nullptr || object.is_linked || object.bytes.find("__gnu_lto_slim") != std::string_view::npos)
      return;
    candidates.push_back({file, {}, reach_of_constructors(object), has_table(object)});
    const std::string_view text = table->contents;
    for (size_t at = text.find(kLtoSections); at != std::string_view::npos;
         at = text.find(kLtoSections, at + 1))
      candidates.back().names.push_back(text.data() + at - bytes.data());
  };
  binary::for_each_object(file, bytes, {.object = visit});
}

void hide_lto_sections(const Candidate& object) {
  if (object.names.empty()) return;
  const fs::file_time_type time = fs::last_write_time(object.file);
  std::fstream stream(object.file, std::ios::in | std::ios::out | std::ios::binary);
  for (const std::streamoff at : object.names) stream.seekp(at) << kHiddenLtoSections;
  if (!stream.flush()) fail("cannot write {}", object.file.string());
  fs::last_write_time(object.file, time);
}

}  // namespace

void keep_link_order(const std::vector<fs::path>& files) {
  std::vector<Candidate> objects;
  for (const fs::path& file : files) add_candidates(file, objects);
  // Constructors that each keep to their own file may run in any order.
  const bool order_counts = std::ranges::count(objects, Reach::kOtherFiles, &Candidate::reach) != 0;
  for (const Candidate& object : objects) {
    if (object.has_table || (order_counts && object.reach != Reach::kNoVariable)) hide_lto_sections(object);
  }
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
