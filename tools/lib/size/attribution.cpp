#include "size/attribution.hpp"

#include <algorithm>
#include <unordered_map>

#include "size/debug_search.hpp"
#include "stats/saved_text.hpp"
#include "support/files.hpp"

namespace tools::size {
namespace {

// Shortens the paths of sources, so that they are the same in every checkout.
class SourceNames {
 public:
  Label shorten(Label source) {
    if (!source.starts_with('/')) return source;
    const auto [entry, is_new] = known_.try_emplace(source, source);
    if (!is_new) return entry->second;
    const fs::path path = source;
    if (const fs::path& root = root_of(path.parent_path()); !root.empty())
      entry->second = label(path.lexically_relative(root).native());
    return entry->second;
  }

 private:
  // The outermost Git repository around the folder, since a submodule's files keep its name. Without one, the
  // current folder will do.
  const fs::path& root_of(const fs::path& folder) {
    const auto [entry, is_new] = roots_.try_emplace(folder);
    if (!is_new || !folder.has_relative_path()) return entry->second;
    std::error_code unreadable;
    const fs::path& outer = root_of(folder.parent_path());
    const bool is_repository = fs::exists(folder / ".git", unreadable);
    const bool is_submodule = !outer.empty() && fs::exists(outer / ".git", unreadable);
    entry->second = (is_repository && !is_submodule) || (outer.empty() && folder == here_) ? folder : outer;
    return entry->second;
  }

  fs::path here_ = fs::current_path();
  std::unordered_map<Label, Label> known_;
  std::map<fs::path, fs::path> roots_;
};

bool is_runtime_itself(const Subject& subject, const File& file) {
  const bool of_runtime = std::ranges::any_of(subject.packages, [&](const Package& package) {
    return package.has_runtime() && file.path == package.root / file.in_folder;
  });
  return subject.roots.size() == 1 &&
         (of_runtime || (subject.single_file && file.name.starts_with("libwhittle")));
}

}  // namespace

void attribute(Subject& subject, const std::vector<fs::path>& debug) {
  SourceNames names;
  DebugSearch search(debug);
  for (File& file : subject.files) {
    if (!file.counts || !file.pieces.empty()) continue;
    if (!file.has_sections() || !file.unmeasured.empty()) {
      const Label name = label(file.name);
      file.pieces = {{label("[whole files]"), name, name, file.sizes.file, file.sizes.ram, true}};
      continue;
    }
    file.pieces = read_pieces(file.path, search.find(file.path, file.binary));
    const bool is_runtime = is_runtime_itself(subject, file);
    for (Piece& piece : file.pieces) {
      piece.source = names.shorten(piece.source);
      if (!stats::is_utf8(piece.source)) piece.source = label(as_utf8(std::string(piece.source)));
      if (is_runtime && piece.source.starts_with(kRuntimeSources))
        piece.source.remove_prefix(kRuntimeSources.size());
    }
  }
}

}  // namespace tools::size
