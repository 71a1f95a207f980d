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
  kList,    // words, which the field stores joined by commas
  kFiles,   // paths relative to the folder of whittle.json, which must exist
  kPaths,   // like kFiles, but the paths need not exist
  kTarget,  // a built-in toolchain, or a file
  kPairs,   // an object, for words of the form NAME=VALUE
  kPeer,    // true, a path or a program's name
};

struct Option {
  Field (*field)(Order&);
  const char* flags = nullptr;  // null if the option exists only in whittle.json
  const char* value_name = "";
  const char* help = "";
  const char* key = nullptr;  // null if the option exists only on the command line
  Meaning meaning = Meaning::kWords;
  // Whether the manifest stores the option under `key`, so that it still applies when the package is
  // extended. Archives then hold its value, so that must not be private.
  bool remembered = false;
};

std::span<const Option> options();

void add_options(CommandLine& command_line, Order& order);

// Any value turns a flag on. With no values, the option is left as it is.
void set_option(const Option& option, const Words& values, Order& order);

// The remembered options that the order sets.
Manifest::Choices choices_of(Order order);
// Applies the remembered options that the order does not set itself.
void apply_choices(const Manifest::Choices& choices, Order& order);

}  // namespace tools::build
