// What differs between the kinds of project that cc-build takes: the runtime, a project with gates written by
// hand, an annotated copy from cc-annotate, and a project without gates.
#pragma once

#include <optional>

#include "builder/annotated.hpp"

namespace tools::build {

// Which gates a build keeps.
struct Kept {
  std::vector<std::filesystem::path> stats_files{};  // for gates written by hand
  std::optional<Cuts> cuts{};                        // for an annotated project
};

using Definitions = std::map<std::string, std::string>;

class ProjectKind {
 public:
  // The kind of the project in this folder, which is canonical.
  static const ProjectKind& of(const std::filesystem::path& source);

  // Whether its own CMake files call cc_selective_build(), and so choose its flags and what it installs.
  [[nodiscard]] virtual bool calls_selective_build() const = 0;
  // Whether this is the runtime that comes with the tools. Its binaries contain no paths and its build does
  // not write into its sources, so it is built in place and not from a copy (sources::StandIn).
  [[nodiscard]] virtual bool is_runtime() const { return false; }
  [[nodiscard]] virtual bool has_gates() const { return true; }

  // The recipe to build a minimized package from. For a project without gates, it names an annotated copy.
  // Throws Error if there can be none.
  [[nodiscard]] virtual Recipe with_gates(const Recipe& recipe) const { return recipe; }
  [[nodiscard]] virtual Kept choose_gates(const Recipe& recipe, const policy::Rules& rules,
                                          const std::vector<std::filesystem::path>& stats_files) const = 0;
  // `cuts_file` is where the build folder writes the header of Kept::cuts.
  virtual void add_definitions(const Recipe& recipe, const std::filesystem::path& cuts_file,
                               Definitions& definitions) const = 0;
  // Removes from an installed package whatever only the build needed.
  virtual void tidy(const Recipe& /*recipe*/, const std::filesystem::path& /*package*/) const {}

 protected:
  ~ProjectKind() = default;
};

}  // namespace tools::build
