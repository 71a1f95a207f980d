#include "sources/stand_in.hpp"

#include <algorithm>
#include <set>

#include "sources/copy.hpp"
#include "sources/gate_text.hpp"
#include "sources/repository.hpp"
#include "support/cache_entries.hpp"
#include "support/sha256.hpp"

namespace tools::sources {
namespace {

fs::path root_for(const fs::path& origin, const fs::path& home) {
  create_folder(home);
  return held(fs::canonical(home) / sha256(origin.string()).substr(0, 12));
}

// The CMake projects that the folder's CMakeLists.txt names by a path that starts with "..".
std::vector<fs::path> projects_named_in(const fs::path& folder, const fs::path& top) {
  std::vector<fs::path> projects;
  if (!fs::is_regular_file(folder / "CMakeLists.txt")) return projects;
  const std::string text = read_file(folder / "CMakeLists.txt");
  for (size_t at = text.find(".."); at != std::string::npos; at = text.find("..", at)) {
    const std::string path = text.substr(at, text.find_first_of(" \t\r\n\");", at) - at);
    at += path.size();
    for (const fs::path& base : {folder, top}) {
      std::error_code no_path;
      if (fs::exists(base / path / "CMakeLists.txt", no_path)) projects.push_back(fs::canonical(base / path));
    }
  }
  return projects;
}

}  // namespace

StandIn::StandIn(const fs::path& source, Gates gates, const fs::path& home)
    : origin_(origin_of(source)),
      root_(root_for(origin_, home)),
      lock_(root_.string() + ".lock"),
      path_(image_of(origin_)) {
  fs::remove_all(root_);
  // A project outside the tree that this one adds may write into its own sources too, so it is also copied.
  std::vector<fs::path> trees = {origin_};
  std::set<fs::path> folders;
  for (size_t next = 0; next < trees.size(); ++next) {
    const fs::path tree = trees[next];
    std::vector<fs::path> left_out = trees;
    left_out.push_back(root_.parent_path());
    for (const fs::path& inner : copy_tree(next == 0 ? source : tree, image_of(tree), left_out)) {
      const fs::path folder = inner == "." ? tree : tree / inner;
      folders.insert(folder);
      surroundings_.read_paths(image_of(folder));
      for (const fs::path& project : projects_named_in(folder, origin_)) {
        if (std::ranges::none_of(trees, [&](const fs::path& known) { return is_within(project, known); }))
          trees.push_back(project);
      }
    }
  }
  if (gates == Gates::kRemoved && fs::exists(path_ / kGateMapFile)) {
    for (const char* name : kAddedFiles) fs::remove_all(path_ / name);
    remove_gates(path_);
  }
  for (fs::path folder : trees) {
    for (int levels = 1; folder.has_relative_path(); ++levels) {
      folder = folder.parent_path();
      if (folders.insert(folder).second) surroundings_.show(folder, image_of(folder), levels);
    }
  }
  for (const fs::path& folder : folders) mirror_repository(folder, image_of(folder));
}

}  // namespace tools::sources
