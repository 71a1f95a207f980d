// The command that linked a library or a program, as record_link.sh noted it, and what can be made from it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "support/files.hpp"

namespace tools::build {

class Link {
 public:
  // The link that made the installed binary with this file name. There is none if the build made it some
  // other way, made two of that name, or changed it after linking.
  static std::optional<Link> find(const fs::path& records, const fs::path& name);

  [[nodiscard]] const fs::path& output() const { return output_; }

  // Links again, into `result`. A version script, if given, replaces the project's own list of exports.
  // Returns the linker's messages if it fails.
  [[nodiscard]] std::optional<std::string> repeat(const fs::path& result, const fs::path& version_script,
                                                  bool with_lto) const;

  // Puts the objects of the link into an archive, with those of the project's static libraries in it.
  void archive(const std::string& archiver, const fs::path& result) const;

 private:
  explicit Link(const fs::path& record);

  fs::path folder_;
  std::vector<std::string> words_;  // without the output
  fs::path output_;
};

}  // namespace tools::build
