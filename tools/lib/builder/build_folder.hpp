// A CMake build folder in the cache. Each build starts by emptying it, so that no stale setting or object
// survives; object_inputs.hpp describes the one exception. The path stays the same between builds, so ccache
// can supply the objects whose inputs have not changed.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "builder/build_log.hpp"
#include "builder/folder_lock.hpp"
#include "builder/project_kind.hpp"
#include "sources/stand_in.hpp"
#include "support/files.hpp"

namespace tools::build {

// What SelectiveBuild.cmake reports of a project that has gates: project, sources, compiler and so on.
using GatedProject = std::map<std::string, std::string>;

struct Built {
  fs::path package;  // installed, without a manifest; it lasts while the BuildFolder does
  fs::path binary_dir;
  std::vector<GatedProject> projects;
  std::vector<std::string> isa;
  std::vector<std::string> isa_unused;
  std::string id;
  std::vector<std::string> unused_options;
  Trimmed trimmed;
  Sizes with_app;  // see Uncut
};

class BuildFolder {
 public:
  // Waits while another process uses the folder.
  explicit BuildFolder(const Recipe& recipe);

  // Configures, compiles and installs. Throws Error.
  Built build(const Kept& kept);

  [[nodiscard]] const fs::path& log_file() const { return log_.file(); }

 private:
  [[nodiscard]] std::map<std::string, std::string> definitions() const;
  Built configure_afresh(const Kept& kept);
  Built configure(const Kept& kept, const std::map<std::string, std::string>& definitions);
  void read_runtime_facts(Built& built) const;
  void compile(const std::string& compilers);
  fs::path install();
  void make_provable_cuts(const Cuts& cuts, Built& built);
  void strip_archives(const Built& built);

  Recipe recipe_;
  fs::path root_;
  fs::path binary_dir_;
  fs::path driver_dir_;  // where we and SelectiveBuild.cmake leave files for each other
  FolderLock lock_;
  BuildLog log_;
  Environment environment_;
  // A copy of the user's tree to configure, since its CMake files might write into their own sources.
  std::optional<sources::StandIn> stand_in_;
};

}  // namespace tools::build
