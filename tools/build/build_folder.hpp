// A CMake build folder in the cache. There is one for each recipe, whatever the stats, so a build with one
// more gate recompiles only that gate's domain.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "build/build_log.hpp"
#include "build/folder_lock.hpp"
#include "build/recipe.hpp"
#include "support/files.hpp"

namespace tools::build {

// What SelectiveBuild.cmake reports of a project that has gates: project, sources, compiler and so on.
using GatedProject = std::map<std::string, std::string>;

struct Built {
  fs::path package;  // installed, without a manifest; it lasts while the BuildFolder does
  fs::path binary_dir;
  std::vector<GatedProject> projects;
  std::vector<std::string> isa;
};

class BuildFolder {
 public:
  // Waits while another process uses the folder.
  explicit BuildFolder(const Recipe& recipe);

  // Configures, compiles and installs. Throws Error.
  Built build(const std::vector<fs::path>& stats_files);

  [[nodiscard]] const fs::path& log_file() const { return log_.file(); }
  // Where an annotated project looks for its cuts.
  [[nodiscard]] fs::path cuts_header() const { return root_ / "cuts.h"; }

 private:
  std::vector<GatedProject> configure(const std::vector<fs::path>& stats_files);
  [[nodiscard]] std::vector<std::string> instruction_sets() const;
  [[nodiscard]] bool objects_are_stale(const std::vector<GatedProject>& projects) const;
  void compile();
  fs::path install(const std::string& objcopy);

  Recipe recipe_;
  fs::path root_;
  fs::path binary_dir_;
  fs::path driver_dir_;  // where we and SelectiveBuild.cmake leave files for each other
  FolderLock lock_;
  BuildLog log_;
  Environment environment_;
};

}  // namespace tools::build
