#include "elf/pieces.hpp"

#include <cxxabi.h>
#include <elfutils/libdw.h>

#include <algorithm>
#include <map>
#include <memory>
#include <tuple>

#include "elf/objects.hpp"

namespace tools {
namespace {

namespace fs = std::filesystem;

struct Symbol {
  uint64_t address;
  uint64_t size;
  std::string name;
  std::string source;
};

// By the index of their section, which a debug file shares with the file that it was split from.
using Symbols = std::map<size_t, std::vector<Symbol>>;

std::string demangled(const std::string& name) {
  const std::unique_ptr<char, void (*)(void*)> text(
      name.starts_with("_Z") ? abi::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr) : nullptr,
      std::free);
  return text ? text.get() : name;
}

// Which source file each range of code was compiled from.
class SourceMap {
 public:
  explicit SourceMap(const elf::Object& object) {
    if (object.header.e_type == ET_REL) return;
    const std::unique_ptr<Dwarf, int (*)(Dwarf*)> dwarf(dwarf_begin_elf(object.handle, DWARF_C_READ, nullptr),
                                                        dwarf_end);
    Dwarf_CU* unit = nullptr;
    Dwarf_Die root;
    while (dwarf && dwarf_get_units(dwarf.get(), unit, &unit, nullptr, nullptr, &root, nullptr) == 0)
      add_unit(root);
  }

  // `file_name` is what the symbol table says, which has no folder.
  [[nodiscard]] std::string find(uint64_t address, const std::string& file_name) const {
    if (auto range = ranges_.upper_bound(address);
        range != ranges_.begin() && address < (--range)->second.end) {
      return range->second.source;
    }
    return paths_.count(file_name) == 1 ? paths_.find(file_name)->second : file_name;
  }

 private:
  struct Range {
    uint64_t end;
    std::string source;
  };

  void add_unit(Dwarf_Die& root) {
    const char* name = dwarf_diename(&root);
    if (name == nullptr) return;
    const fs::path source = fs::path(name).lexically_normal();
    const auto [first, last] = paths_.equal_range(source.filename());
    if (std::none_of(first, last, [&](const auto& entry) { return entry.second == source; })) {
      paths_.emplace(source.filename(), source);
    }
    Dwarf_Addr base = 0;
    Dwarf_Addr start = 0;
    Dwarf_Addr end = 0;
    for (ptrdiff_t at = 0; (at = dwarf_ranges(&root, at, &base, &start, &end)) > 0;) {
      if (start > 1) ranges_.try_emplace(start, Range{end, source});  // linkers put dropped code at 0 or 1
    }
  }

  std::map<uint64_t, Range> ranges_;
  std::multimap<std::string, std::string> paths_;
};

Symbols read_symbols(const elf::Object& object) {
  const auto of_type = [&](uint32_t type) {
    return std::ranges::find(object.sections, type, [](const elf::Section& s) { return s.header.sh_type; });
  };
  const auto table = of_type(SHT_SYMTAB) != object.sections.end() ? of_type(SHT_SYMTAB) : of_type(SHT_DYNSYM);
  Elf_Data* data = table != object.sections.end() ? elf_getdata(table->handle, nullptr) : nullptr;
  if (data == nullptr) return {};
  const SourceMap sources(object);
  Symbols symbols;
  std::string file_name;
  GElf_Sym entry;
  for (int index = 0; gelf_getsym(data, index, &entry) != nullptr; ++index) {
    const char* name = elf_strptr(object.handle, table->header.sh_link, entry.st_name);
    if (name == nullptr) continue;
    if (GELF_ST_TYPE(entry.st_info) == STT_FILE) file_name = name;
    if (GELF_ST_BIND(entry.st_info) != STB_LOCAL) file_name.clear();
    if (entry.st_size == 0 || GELF_ST_TYPE(entry.st_info) == STT_TLS) continue;
    symbols[entry.st_shndx].push_back(
        {entry.st_value, entry.st_size, name, sources.find(entry.st_value, file_name)});
  }
  for (auto& [section, list] : symbols) {
    std::ranges::sort(list, {}, [](const Symbol& symbol) { return std::tie(symbol.address, symbol.name); });
  }
  return symbols;
}

// An object file has a section for each function, such as .text.NAME.
std::pair<std::string, std::string> split_section_name(const std::string& name) {
  for (const std::string kind :
       {".rela", ".text.unlikely.", ".text.", ".rodata.", ".data.rel.ro.", ".data.", ".bss."}) {
    if (!name.starts_with(kind)) continue;
    if (kind == ".rela") return {kind, ""};
    return {kind.substr(0, kind.size() - 1), name.substr(kind.size())};
  }
  return {name, ""};
}

void add_section(const elf::Object& object, const elf::Section& section, const std::vector<Symbol>& symbols,
                 std::vector<Piece>& pieces) {
  std::string name = section.name;
  std::string owner;
  if (object.header.e_type == ET_REL) std::tie(name, owner) = split_section_name(section.name);
  const std::string unknown = '[' + name + ']';
  const auto add = [&](const std::string& source, const std::string& symbol, uint64_t bytes) {
    if (bytes == 0) return;
    const std::string& known = source.empty() ? object.member : source;
    pieces.push_back({name, known.empty() ? unknown : known, symbol.empty() ? unknown : demangled(symbol),
                      static_cast<int64_t>(bytes), section.loaded()});
  };
  const uint64_t end = section.header.sh_addr + section.file_bytes();
  uint64_t done = section.header.sh_addr;
  uint64_t named = 0;
  for (const Symbol& symbol : symbols) {
    // Of aliases and overlapping symbols, the first gets the bytes.
    const uint64_t start = std::clamp(symbol.address, done, std::max(done, end));
    done = std::clamp(symbol.address + symbol.size, start, std::max(start, end));
    add(symbol.source, symbol.name, done - start);
    named += done - start;
  }
  add("", owner, section.file_bytes() - named);
}

}  // namespace

std::vector<Piece> read_pieces(const fs::path& file, const fs::path& debug_file) {
  const auto leave_unnamed = [](const std::string& /*cause*/) {};
  Symbols symbols;
  if (!debug_file.empty()) {
    elf::for_each_object(
        debug_file, [&](const elf::Object& object) { symbols = read_symbols(object); }, leave_unnamed);
  }
  std::vector<Piece> pieces;
  const auto visit = [&](const elf::Object& object) {
    if (debug_file.empty()) symbols = read_symbols(object);
    for (const elf::Section& section : object.sections) {
      add_section(object, section, symbols[elf_ndxscn(section.handle)], pieces);
    }
  };
  elf::for_each_object(file, visit, leave_unnamed);
  auto rest = static_cast<int64_t>(fs::file_size(file));
  for (const Piece& piece : pieces) rest -= piece.bytes;
  const std::string label = "[headers and padding]";
  pieces.push_back({label, label, label, rest});
  return pieces;
}

}  // namespace tools
