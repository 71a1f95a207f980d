// Programs, libraries and static archives as plain data, read with LLVM. It is for the files in this folder.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace llvm::object {
class ObjectFile;
}  // namespace llvm::object

namespace tools::binary {

struct Section {
  std::string name{};
  // Loaded sections never overlap. Those of an object file, and thread-local ones, get made-up addresses.
  uint64_t address = 0;
  uint64_t size = 0;
  std::string_view contents{};  // empty for zeros that the file does not hold
  bool loaded = false;
  bool is_code = false;
  bool is_variable = false;  // it takes RAM, like .data and .bss
  bool is_payload = false;   // not loaded, but added for the program to read, unlike symbols and notes
  bool is_compressed = false;
  bool only_strings = false;
  std::string_view header{};  // its entry in the section table

  [[nodiscard]] bool holds(uint64_t at) const { return loaded && at - address < size; }
};

struct Symbol {
  std::string_view name;
  uint64_t address = 0;
  uint64_t size = 0;
  std::string_view file{};  // the source's name without its folder, if the symbol table tells
};

// The code or data at one address holds the address of another.
struct Reference {
  uint64_t from = 0;
  uint64_t to = 0;
};

struct Object {
  const llvm::object::ObjectFile* handle = nullptr;
  std::string_view bytes{};
  std::string member{};  // its name in an archive
  int machine = 0;       // EM_X86_64 and so on
  bool is_linked = false;
  bool has_fixed_addresses = false;
  bool is_little_endian = true;
  size_t pointer_bytes = 8;
  // By index. A file without a section table has one for each of its segments.
  std::vector<Section> sections{};

  // Those that have a size and lie in a loaded section.
  [[nodiscard]] std::vector<Symbol> symbols() const;
  [[nodiscard]] std::vector<Reference> relocations() const;
  // The variables of an object file that no section holds yet, as with -fcommon.
  [[nodiscard]] std::vector<Symbol> common_symbols() const;
  [[nodiscard]] std::string build_id() const;  // in hexadecimal
  [[nodiscard]] std::string decompressed(const Section& section) const;
  [[nodiscard]] const Section* find(std::string_view name) const;
};

struct Visitor {
  std::function<void(const Object&)> object;
  // Told why a member of an archive has no sections to visit.
  std::function<void(const std::string& cause)> skipped = [](const std::string&) {};
  // Told each file that a thin archive names.
  std::function<void(const std::filesystem::path&)> thin_member = [](const std::filesystem::path&) {};
};

// Visits a file of code, or each member of a static archive. `bytes` are the file's. Throws Error, naming it.
void for_each_object(const std::filesystem::path& file, std::string_view bytes, const Visitor& visit);

}  // namespace tools::binary
