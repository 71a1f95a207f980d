// Keeps the build machine's paths and the build's settings out of an archive.
#pragma once

#include <span>

#include "package/manifest.hpp"

namespace tools::archive {

class Privacy {
 public:
  // `paths` are the builder's, such as the sources. The cache and the home folder are added.
  Privacy(const Manifest& manifest, std::vector<std::filesystem::path> paths);

  // Overwrites folders, the compiler's flags and the values of macros in a debug section.
  void blank(std::span<char> section, bool only_strings) const;

  // Checks bytes that cannot be blanked, since a program may depend on them. Throws Error if they hold one of
  // the builder's paths or, unless they are compiled code, the value of an option whose name suggests a
  // secret.
  void check(const std::string& file, std::string_view bytes, bool is_code) const;

 private:
  void add_setting(const std::string& name, const std::string& value);
  void blank_text(std::span<char> text, bool is_string) const;

  std::vector<std::string> paths_;  // the longest first
  std::string home_;
  std::string install_prefix_;
  std::set<std::string> values_;
  std::map<std::string, std::string> secrets_;  // names by value
};

}  // namespace tools::archive
