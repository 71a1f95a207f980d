#include "sources/repository.hpp"

#include <set>

#include "sources/copy.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/process.hpp"
#include "support/text.hpp"

namespace tools::sources {
namespace {

constexpr int kNoSuchProgram = 127;
constexpr auto kWholeCopy = fs::copy_options::recursive | fs::copy_options::overwrite_existing;

// The path in a file of one line, which is relative to the file's folder.
fs::path path_in(const fs::path& file, std::string_view label) {
  const std::string text = read_file(file);
  const size_t start = text.starts_with(label) ? label.size() : 0;
  return file.parent_path() / text.substr(start, text.find_first_of("\r\n") - start);
}

void copy_git_state(const fs::path& from, const fs::path& to) {
  for (const fs::directory_entry& entry : fs::directory_iterator(from)) {
    const std::string name = entry.path().filename();
    const bool is_state = entry.is_directory()
                              ? name == "refs" || name == "reftable" || name == "info"
                              : entry.is_regular_file() && name != "commondir" && !name.ends_with(".lock");
    if (is_state) fs::copy(entry, to / name, kWholeCopy);
  }
}

class GitMirror {
 public:
  GitMirror(fs::path folder, const fs::path& copy)
      : folder_(std::move(folder)), copy_(copy), git_(copy / ".git") {}

  void make() {
    // In a submodule or a second work tree, .git is a file that names the folder.
    const fs::path own =
        fs::is_directory(folder_ / ".git") ? folder_ / ".git" : path_in(folder_ / ".git", "gitdir: ");
    if (!fs::exists(own / "HEAD")) return;
    // A repository that git distrusts, as it does another user's, must not become ours.
    const Exit asked =
        run_process({.arguments = {"env", "git", "rev-parse"}, .folder = folder_, .error_file = "/dev/null"});
    if (!asked.ok() && asked.status != kNoSuchProgram) return;
    const fs::path common = fs::exists(own / "commondir") ? path_in(own / "commondir", "") : own;
    for (const char* name : {"objects/info", "info"}) create_folder(git_ / name);
    copy_git_state(common, git_);
    if (own != common) copy_git_state(own, git_);
    // Keep the index's time, because Git uses it to decide which files' contents it must compare.
    if (fs::exists(own / "index")) fs::last_write_time(git_ / "index", fs::last_write_time(own / "index"));
    write_file(git_ / "objects/info/alternates", fs::canonical(common / "objects").string() + '\n');
    ignore_our_files();
    if (asked.status == kNoSuchProgram) return;
    for (const char* file : {"config", "config.worktree"}) {
      if (!fs::exists(git_ / file)) continue;
      // These must not lead back to the user's tree.
      git({"config", "--file", git_ / file, "--replace-all", "core.worktree", ".."});
      git({"config", "--file", git_ / file, "--replace-all", "core.bare", "false"});
    }
    hide_our_changes();
  }

 private:
  void ignore_our_files() const {
    const fs::path file = git_ / "info/exclude";
    std::string patterns = fs::exists(file) ? read_file(file) + '\n' : "";
    for (const char* name : kAddedFiles) patterns += fmt::format("{}\n", name);
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator(copy_)) {
      if (entry.is_symlink())
        patterns += fmt::format("/{}\n", entry.path().lexically_relative(copy_).string());
    }
    write_file(file, patterns);
  }

  // Marks the files that the user did not modify as unchanged. Otherwise the inserted gates, and links that
  // replace folders, would make the version "-dirty".
  void hide_our_changes() {
    const std::vector<std::string> changed = split(git({"ls-files", "-z", "--modified"}), '\0');
    std::set<std::string> skipped(changed.begin(), changed.end());
    // Each of these names follows a mode, a hash, a stage and a tab.
    for (const std::string& line : split(git({"ls-files", "-z", "--unmerged"}), '\0'))
      skipped.insert(line.substr(line.find('\t') + 1));
    std::string unchanged;
    for (const std::string& file : split(git({"ls-files", "-z"}), '\0')) {
      if (!file.empty() && !skipped.contains(file)) unchanged += file + '\0';
    }
    write_file(git_ / "unchanged", unchanged);
    git({"update-index", "-z", "--assume-unchanged", "--stdin"}, git_ / "unchanged");
  }

  // Reads the user's files, and writes only to our repository.
  std::string git(std::vector<std::string> arguments, const fs::path& input = "/dev/null") {
    const std::string action = arguments.front();
    arguments.insert(arguments.begin(), {"git", "-c", "core.fsmonitor=false"});
    const fs::path output = git_ / "output";
    write_file(output, "");
    const Exit exit = run_process({.arguments = arguments,
                                   .environment = {{"GIT_DIR", git_},
                                                   {"GIT_INDEX_FILE", git_ / "index"},
                                                   {"GIT_WORK_TREE", folder_},
                                                   {"GIT_OPTIONAL_LOCKS", "0"}},
                                   .folder = folder_,
                                   .input_file = input,
                                   .output_file = output});
    if (!exit.ok())
      fail("cannot copy the repository of {}: git {} {}", folder_.string(), action, exit.describe());
    return read_file(output);
  }

  fs::path folder_;
  fs::path copy_;
  fs::path git_;
};

}  // namespace

void mirror_repository(const fs::path& folder, const fs::path& copy) {
  std::error_code unreadable;
  if (fs::exists(folder / ".git", unreadable)) GitMirror(folder, copy).make();
  for (const char* name : {".hg", ".svn"}) {
    if (fs::is_directory(folder / name, unreadable) && !fs::exists(copy / name))
      fs::copy(folder / name, copy / name, fs::copy_options::recursive | fs::copy_options::copy_symlinks);
  }
}

}  // namespace tools::sources
