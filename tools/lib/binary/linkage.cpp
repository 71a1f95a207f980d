#include "binary/linkage.hpp"

#include <llvm/Demangle/Demangle.h>
#include <llvm/Object/ELFObjectFile.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <memory>

#include "binary/formats.hpp"
#include "binary/objects.hpp"
#include "support/error.hpp"
#include "support/files.hpp"

namespace tools {
namespace {

using namespace llvm::ELF;
using namespace llvm::object;

template <typename T>
T checked(llvm::Expected<T> result) {
  if (!result) fail("it is damaged: {}", llvm::toString(result.takeError()));
  return std::move(*result);
}

// LLVM's names of versions run on to the end of their string table.
std::string until_nul(const std::string& text) { return text.substr(0, text.find('\0')); }

template <typename Format>
void read_dynamic_sections(const ObjectFile* handle, Linkage& linkage) {
  const auto* object = llvm::dyn_cast<Format>(handle);
  if (object == nullptr) return;
  const auto& elf = object->getELFFile();
  for (const auto& section : checked(elf.sections())) {
    if (section.sh_type == SHT_GNU_verdef) {
      for (const VerDef& version : checked(elf.getVersionDefinitions(section))) {
        if ((version.Flags & VER_FLG_BASE) == 0) linkage.versions.push_back(until_nul(version.Name));
      }
    }
    if (section.sh_type != SHT_DYNAMIC) continue;
    const llvm::StringRef names = checked(elf.getLinkAsStrtab(section));
    for (const auto& entry : checked(elf.dynamicEntries())) {
      const auto name = [&] { return names.substr(entry.getVal()).split('\0').first.str(); };
      if (entry.getTag() == DT_NEEDED) linkage.needed.push_back(name());
      if (entry.getTag() == DT_SONAME) linkage.soname = name();
    }
  }
}

void read_symbols(const binary::Object& object, Linkage& linkage) {
  const auto* elf = llvm::cast<ELFObjectFileBase>(object.handle);
  std::vector<VersionEntry> versions;
  if (object.is_linked) versions = checked(elf->readDynsymVersions());
  size_t index = 0;
  for (const ELFSymbolRef& symbol : object.is_linked ? elf->getDynamicSymbolIterators() : elf->symbols()) {
    const std::string version = index < versions.size() ? until_nul(versions[index].Name) : "";
    ++index;
    const std::string name = checked(symbol.getName()).str();
    linkage.has_symbols = true;
    if (symbol.getBinding() == STB_LOCAL || std::ranges::count(linkage.versions, name) != 0) continue;
    if ((checked(symbol.getFlags()) & SymbolRef::SF_Undefined) != 0) {
      linkage.imports.insert(name);
      if (symbol.getBinding() == STB_WEAK) linkage.weak_imports.insert(name);
    } else {
      linkage.exports.push_back(
          {name, version, symbol.getBinding() != STB_GLOBAL && symbol.getELFType() != STT_FUNC});
    }
  }
}

bool is_for_dynamic_linking(std::string_view name) {
  return std::ranges::any_of(
      std::array{".dyn", ".gnu", ".hash", ".note", ".plt", ".got", ".rela.plt", ".rel.plt", ".init", ".fini"},
      [&](const char* start) { return name.starts_with(start); });
}

void visit(const fs::path& file, const std::function<void(const binary::Object&)>& use) {
  const MappedFile mapped(file);
  binary::for_each_object(file, mapped.bytes(), {.object = use});
}

}  // namespace

Linkage read_linkage(const fs::path& file) {
  if (const std::string_view format = other_code_format(MappedFile(file).bytes()); !format.empty())
    fail("cannot read the symbols of {}: it is {}, not ELF", file.string(), format);
  Linkage linkage;
  visit(file, [&](const binary::Object& object) {
    read_dynamic_sections<ELF64LEObjectFile>(object.handle, linkage);
    read_dynamic_sections<ELF32LEObjectFile>(object.handle, linkage);
    read_dynamic_sections<ELF64BEObjectFile>(object.handle, linkage);
    read_dynamic_sections<ELF32BEObjectFile>(object.handle, linkage);
    read_symbols(object, linkage);
    for (const binary::Section& section : object.sections) {
      if (section.loaded && !is_for_dynamic_linking(section.name))
        linkage.static_bytes += static_cast<int64_t>(section.contents.size());
    }
  });
  // The machine code of such an object is yet to be made, so its symbol table lists nothing that it uses.
  if (std::ranges::count(linkage.exports, "__gnu_lto_slim", &Export::name) != 0) linkage.has_symbols = false;
  return linkage;
}

std::set<std::string> names_in_data(const fs::path& file, const std::set<std::string>& names) {
  std::set<std::string> found;
  visit(file, [&](const binary::Object& object) {
    for (const binary::Section& section : object.sections) {
      if (!section.is_code && !section.name.starts_with(".rodata") && !section.name.starts_with(".data"))
        continue;
      for (const std::string& name : names) {
        // A local array is filled in pieces: 16 bytes from the data, or 8 or 4 that are part of an
        // instruction.
        const std::string text = name + '\0';
        const size_t piece = !section.is_code ? 16 : text.size() < 8 ? 4 : 8;
        if (section.is_code && text.size() < piece) continue;
        if (section.contents.find(text.substr(0, piece)) != std::string_view::npos) found.insert(name);
      }
    }
  });
  return found;
}

std::map<std::string, int64_t> symbol_sizes(const fs::path& file) {
  std::map<std::string, int64_t> sizes;
  visit(file, [&](const binary::Object& object) {
    for (const binary::Symbol& symbol : object.symbols()) {
      const auto holds_it = [&](const binary::Section& section) {
        return section.holds(symbol.address) && !section.contents.empty();
      };
      // Variables that start as zeros take no room in a file.
      sizes[std::string(symbol.name)] =
          std::ranges::any_of(object.sections, holds_it) ? static_cast<int64_t>(symbol.size) : 0;
    }
  });
  return sizes;
}

std::string plain_symbol_name(std::string_view symbol) {
  std::string name(symbol.substr(0, symbol.find('.')));
  llvm::ItaniumPartialDemangler demangler;
  if (demangler.partialDemangle(name.c_str())) return name;
  const std::unique_ptr<char, decltype(&std::free)> text(demangler.isFunction()
                                                             ? demangler.getFunctionName(nullptr, nullptr)
                                                             : demangler.finishDemangle(nullptr, nullptr),
                                                         &std::free);
  if (text == nullptr) return name;
  name = text.get();
  constexpr std::string_view kUnnamed = "(anonymous namespace)::";
  for (size_t at = name.find(kUnnamed); at != std::string::npos; at = name.find(kUnnamed))
    name.erase(at, kUnnamed.size());
  return name.substr(0, name.find_first_of("(<["));
}

}  // namespace tools
