// A sighting is what parsing a translation unit revealed about one region of code: a function, a switch case,
// a catch block or a table.
#pragma once

#include <compare>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "annotate/writers.hpp"
#include "policy/gate_map.hpp"

namespace tools::annotate {

// Identifies a region in every unit and instantiation.
struct Key {
  std::string file;
  size_t offset = 0;
  // The plain name of the function. Macros can compile one text into functions of several names.
  std::string form{};

  auto operator<=>(const Key&) const = default;
};

// Clang's names for functions and variables, which are the same in every unit.
using Symbols = std::set<std::string>;

enum class Kind : uint8_t { kFunction, kCase, kCatchBlock, kTable };

struct Sighting {
  Kind kind = Kind::kTable;
  int line = 0;
  std::string name{};  // without the file; empty in an instantiation
  std::optional<Key> function{};
  std::optional<size_t> gate_at{};  // where the gate goes
  size_t closes_at = 0;             // a function's closing brace
  std::string obstacle{};           // why no gate can go here
  std::string hash{};
  std::string type{};
  int64_t size = 0;
  int64_t size_with_inner = 0;
  bool calls = false;
  bool could_handle_signals = false;
  bool installs_signal_handlers = false;
  Writing writing = Writing::kNo;
  bool asks_about_cpu = false;
  policy::Spared spared = policy::Spared::kNo;
  Symbols defines{};
  Symbols uses{};
  Symbols addresses{};                   // the functions that it uses without calling them
  Symbols told_to_write{};               // functions that it may ask to write, if they turn out to wrap fopen
  std::set<std::string> called_types{};  // of the functions that it calls through pointers
  std::set<std::string> variant_types{};  // of the CPU variants that it uses, even those written in assembly
  Symbols variants{};                     // those variants themselves
  std::set<Key> inner{};
  bool is_chosen_elsewhere = false;  // it is compiled into a generated file, whose dispatch was not surveyed

  // Adds another view of the same region.
  void merge(Sighting other);
};

using Sightings = std::map<Key, Sighting>;

// All that parsing one translation unit revealed.
struct Survey {
  Sightings sightings;
  bool has_file_scope_assembly = false;
};

}  // namespace tools::annotate
