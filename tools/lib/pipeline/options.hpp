// The options of cc-build. Each is one row of a table, which serves the command line, whittle.json and the
// manifest.
#pragma once

#include <span>
#include <variant>

#include "pipeline/order.hpp"

namespace tools::build {

using Words = std::vector<std::string>;

// The field of an order that an option sets. Its type says whether the option takes a value, and whether it
// repeats.
using Field = std::variant<bool*, std::string*, std::filesystem::path*, Words*,
                           std::vector<std::filesystem::path>*, std::optional<std::string>*>;

// How whittle.json writes an option's values.
enum class Meaning : uint8_t {
  kWords,
  kList,    // words, which the field holds with commas between them
  kFiles,   // paths from the file's folder, which must exist
  kPaths,   // the same, but they need not
  kTarget,  // a built-in toolchain, or a file
  kPairs,   // an object, for words of the form NAME=VALUE
  kPeer,    // true, a path or a program's name
};

struct Option {
  Field (*field)(Order&);
  const char* flags = nullptr;  // none if only whittle.json has it
  const char* value_name = "";
  const char* help = "";
  const char* key = nullptr;  // none if only the command line has it
  Meaning meaning = Meaning::kWords;
  // The manifest holds it under `key`, so that a package which is added to keeps it.
  bool remembered = false;
};

std::span<const Option> options();

void add_options(CommandLine& command_line, Order& order);

// A flag is set by any word.
void set_option(const Option& option, const Words& values, Order& order);

// The remembered options that the order sets.
Manifest::Choices choices_of(Order order);
// Sets those of them that the order leaves open.
void apply_choices(const Manifest::Choices& choices, Order& order);

}  // namespace tools::build
