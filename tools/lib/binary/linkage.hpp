// What an ELF file or a static archive offers to other files and needs from them.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace tools {

struct Export {
  std::string name;
  std::string version;  // empty if it has none
  // A variable that several files may define, of which a process uses one, such as a C++ type's identity.
  bool is_shared_variable = false;
};

struct Linkage {
  bool has_symbols = false;  // false for a program that was linked statically, or lost its section table
  std::string soname;
  std::vector<std::string> needed;    // libraries
  std::vector<std::string> versions;  // that it defines
  std::vector<Export> exports;
  std::set<std::string> imports;
  std::set<std::string> weak_imports;  // those of them that may be absent
  // Its code and data without the tables for dynamic linking: about what it would add to a program.
  int64_t static_bytes = 0;
};

// Throws Error.
Linkage read_linkage(const std::filesystem::path& file);

// Those of the names that the file may hold as C strings, as it would to pass them to dlsym.
std::set<std::string> names_in_data(const std::filesystem::path& file, const std::set<std::string>& names);

// The size of each function and variable of an object file, by its symbol.
std::map<std::string, int64_t> symbol_sizes(const std::filesystem::path& file);

// "ns::Class::method" for its symbol, or for that of any of its instances or of a part that was split off.
std::string plain_symbol_name(std::string_view symbol);

}  // namespace tools
