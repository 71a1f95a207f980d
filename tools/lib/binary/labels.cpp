#include "binary/labels.hpp"

#include <llvm/Demangle/Demangle.h>

#include <string>
#include <unordered_set>

#include "support/text.hpp"

namespace tools {
namespace {

// Rust's older names are C++ names that end in a hash, with escapes for what C++ does not allow.
std::string without_rust_escapes(std::string name) {
  constexpr size_t kSuffix = std::string_view("::h0123456789abcdef").size();
  if (name.size() <= kSuffix || name.compare(name.size() - kSuffix, 3, "::h") != 0 ||
      name.find_first_not_of("0123456789abcdef", name.size() - kSuffix + 3) != std::string::npos)
    return name;
  name.resize(name.size() - kSuffix);
  for (const auto& [escape, plain] : {std::pair("_$LT$", "<"),
                                      {"$LT$", "<"},
                                      {"$GT$", ">"},
                                      {"$RF$", "&"},
                                      {"$BP$", "*"},
                                      {"$LP$", "("},
                                      {"$RP$", ")"},
                                      {"$C$", ","},
                                      {"$u20$", " "},
                                      {"$u5b$", "["},
                                      {"$u5d$", "]"},
                                      {"_$u7b$", "{"},
                                      {"$u7b$", "{"},
                                      {"$u7d$", "}"},
                                      {"..", "::"}})
    name = replace_all(name, escape, plain);
  return name;
}

}  // namespace

Label label(std::string_view text) {
  static std::unordered_set<std::string> known;
  return *known.emplace(text).first;
}

Label symbol_label(std::string_view mangled) {
  // Link-time optimization numbers the static symbols that it has to share.
  for (const std::string_view suffix : {".llvm.", ".lto_priv."})
    mangled = mangled.substr(0, mangled.find(suffix));
  return label(without_rust_escapes(llvm::demangle(mangled)));
}

}  // namespace tools
