#include "sources/copy.hpp"

#include <algorithm>

#include "support/error.hpp"
#include "support/files.hpp"
#include "support/layout.hpp"

namespace tools::sources {
namespace {

class Copier {
 public:
  Copier(const fs::path& tree, const fs::path& copy, const std::vector<fs::path>& left_out)
      : tree_(fs::canonical(tree)), copy_(copy) {
    create_folder(copy);
    left_out_ = {fs::canonical(copy), fs::weakly_canonical(fs::absolute(layout::cache()))};
    for (const fs::path& folder : left_out) left_out_.push_back(fs::weakly_canonical(fs::absolute(folder)));
    copy_folder(tree_, copy);
  }

  std::vector<fs::path> take_folders() { return std::move(made_); }

 private:
  [[nodiscard]] bool is_left_out(const fs::path& folder) const {
    const bool loops =
        std::ranges::any_of(open_, [&](const fs::path& open) { return is_within(open, folder); });
    const bool is_product = fs::exists(folder / kGateMapFile) ||
                            (fs::exists(folder / "CMakeCache.txt") && !fs::exists(folder / "CMakeLists.txt"));
    return loops || is_product || std::ranges::count(left_out_, folder) != 0;
  }

  void copy_folder(const fs::path& from, const fs::path& to) {
    create_folder(to);
    made_.push_back(to.lexically_relative(copy_));
    open_.push_back(from);
    for (const fs::directory_entry& entry : fs::directory_iterator(from)) {
      const fs::path name = entry.path().filename();
      if (name != ".git" && name != ".hg" && name != ".svn" && name != kOriginLink)
        copy_entry(entry, to / name);
    }
    open_.pop_back();
  }

  void copy_entry(const fs::directory_entry& entry, const fs::path& target) {
    // A link may lead to a file that the build has yet to write.
    std::error_code loops;
    const fs::path real =
        entry.is_symlink() ? fs::weakly_canonical(entry.path().parent_path() / fs::read_symlink(entry), loops)
                           : entry.path();
    if (loops) return;
    if (entry.is_symlink() && is_within(real, tree_)) {
      fs::create_symlink((copy_ / real.lexically_relative(tree_)).lexically_relative(target.parent_path()),
                         target);
    } else if (fs::is_directory(real)) {
      if (!is_left_out(real)) copy_folder(real, target);
    } else if (fs::is_regular_file(real)) {
      fs::copy_file(real, target);
      fs::permissions(target, fs::perms::owner_write, fs::perm_options::add);
      fs::last_write_time(target, fs::last_write_time(real));
    }
  }

  fs::path tree_;
  fs::path copy_;
  std::vector<fs::path> left_out_;
  std::vector<fs::path> open_;
  std::vector<fs::path> made_;
};

fs::path remembered_cmake_dir(const fs::path& copy) {
  return fs::is_regular_file(copy / kCmakeDirFile) ? read_file(copy / kCmakeDirFile) : "";
}

}  // namespace

fs::path cmake_dir_of(const fs::path& source, const fs::path& given) {
  const fs::path folder = source / (given.empty() ? remembered_cmake_dir(source) : given);
  if (!fs::exists(folder / "CMakeLists.txt")) {
    fail("{} is not a CMake project: it has no CMakeLists.txt{}", (given.empty() ? source : folder).string(),
         given.empty() ? ". If that file is in a subfolder, name it with --cmake-dir" : "");
  }
  if (!is_within(fs::canonical(folder), fs::canonical(source)))
    fail("--cmake-dir {} lies outside {}", given.string(), source.string());
  return fs::equivalent(folder, source) ? fs::path() : fs::relative(folder, source);
}

bool is_within(const fs::path& path, const fs::path& folder) {
  return std::ranges::mismatch(folder, path).in1 == folder.end();
}

std::vector<fs::path> copy_tree(const fs::path& tree, const fs::path& copy,
                                const std::vector<fs::path>& left_out) {
  return Copier(tree, copy, left_out).take_folders();
}

fs::path origin_of(const fs::path& source) {
  const fs::path link = source / kOriginLink;
  return fs::canonical(fs::exists(link / remembered_cmake_dir(source) / "CMakeLists.txt") ? link : source);
}

}  // namespace tools::sources
