#include "sources/freshness.hpp"

#include <algorithm>
#include <set>

#include "sources/cmake_text.hpp"
#include "sources/copy.hpp"
#include "sources/gate_text.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/layout.hpp"

namespace tools::sources {
namespace {

using Names = std::set<fs::path>;

bool is_source(const fs::path& name) {
  static const Names kExtensions = {".c",   ".cc",  ".cpp", ".cxx", ".c++", ".C",   ".h",
                                    ".hh",  ".hpp", ".hxx", ".inc", ".inl", ".ipp", ".tpp",
                                    ".def", ".in",  ".s",   ".S",   ".asm"};
  return is_cmake_file(name) || kExtensions.contains(name.extension());
}

// A user who works inside the tree leaves packages, builds and copies there.
bool is_product(const fs::path& folder) {
  return fs::exists(folder / "share/whittle/manifest.json") || fs::exists(folder / kGateMapFile) ||
         (fs::exists(folder / "CMakeCache.txt") && !fs::exists(folder / "CMakeLists.txt")) ||
         fs::weakly_canonical(folder) == fs::weakly_canonical(fs::absolute(layout::cache()));
}

// Relative to the tree. Links to folders are not followed.
Names files_of(const fs::path& tree) {
  Names names;
  for (fs::recursive_directory_iterator entry(tree, fs::directory_options::skip_permission_denied);
       entry != end(entry); ++entry) {
    const fs::path name = entry->path().lexically_relative(tree);
    std::error_code broken_link;
    if (entry->is_regular_file(broken_link)) {
      if (std::ranges::count(kAddedFiles, *name.begin()) == 0) names.insert(name);
    } else if (entry->is_directory(broken_link) && (name.filename() == ".git" || is_product(*entry))) {
      entry.disable_recursion_pending();
    }
  }
  return names;
}

// Every word of the CMake files that could be the name of a file or a folder.
Names words_of(const fs::path& tree, const Names& files) {
  Names words;
  for (const fs::path& file : files) {
    if (!is_cmake_file(file)) continue;
    for (const Word& word : words_in(read_file(tree / file))) words.insert(word.text);
  }
  return words;
}

}  // namespace

void require_current(const fs::path& copy) {
  const fs::path origin = origin_of(copy);
  if (fs::equivalent(origin, copy)) return;
  const auto refuse = [&](const fs::path& name, const char* what) {
    fail("{} is out of date: {} {} in {}. Run cc-annotate again, or delete {} to build the copy as it is",
         copy.string(), name.string(), what, origin.string(), (copy / kOriginLink).string());
  };
  // Logs and results may change whenever the user's program runs, so a file that is no source counts only if
  // the CMake files name it, or a folder above it.
  const Names copied = files_of(copy);
  const Names words = words_of(copy, copied);
  for (const fs::path& name : copied) {
    if (!is_source(name) &&
        std::ranges::none_of(name, [&](const fs::path& part) { return words.contains(part); }))
      continue;
    if (!fs::is_regular_file(origin / name)) refuse(name, "is gone");
    if (without_gates(read_file(origin / name)) != without_gates(read_file(copy / name)))
      refuse(name, "has changed");
  }
  for (const fs::path& name : files_of(origin)) {
    if (is_source(name) && !fs::exists(copy / name)) refuse(name, "is new");
  }
}

}  // namespace tools::sources
