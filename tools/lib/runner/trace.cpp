#include "runner/trace.hpp"

#include <ranges>

#include "support/error.hpp"
#include "support/layout.hpp"
#include "support/text.hpp"

namespace tools {
namespace {

fs::file_type type_of(const fs::path& path) {
  std::error_code missing;
  return fs::symlink_status(path, missing).type();
}

bool is_file_or_link(const fs::path& path) {
  return type_of(path) == fs::file_type::regular || type_of(path) == fs::file_type::symlink;
}

bool is_unchanged(const fs::path& path, const fs::path& saved) {
  if (type_of(path) != type_of(saved)) return false;
  if (type_of(path) == fs::file_type::symlink) return fs::read_symlink(path) == fs::read_symlink(saved);
  return type_of(path) != fs::file_type::regular ||
         (fs::last_write_time(path) == fs::last_write_time(saved) &&
          MappedFile(path).bytes() == MappedFile(saved).bytes());
}

// Whether a file that the command appended to has grown by more than that explains.
bool has_other_writer(const fs::path& path, const fs::path& saved) {
  const fs::path count = saved.string() + kAppendedSuffix;
  if (!fs::exists(count) || type_of(path) != fs::file_type::regular) return false;
  const uintmax_t before = type_of(saved) == fs::file_type::regular ? fs::file_size(saved) : 0;
  return fs::file_size(path) > before + std::stoull(read_file(count));
}

void restore(const fs::path& path, const fs::path& saved) {
  if (type_of(saved) == fs::file_type::directory) {
    fs::create_directory(path, saved);
  } else if (type_of(saved) == fs::file_type::symlink) {
    fs::copy_symlink(saved, path);
  } else if (type_of(saved) == fs::file_type::regular) {
    std::error_code not_ours;
    fs::permissions(path, fs::perms::owner_write, fs::perm_options::add, not_ours);
    write_file(path, MappedFile(saved).bytes());
    fs::permissions(path, fs::status(saved).permissions(), not_ours);
    fs::last_write_time(path, fs::last_write_time(saved), not_ours);
  }
}

}  // namespace

Trace::Trace(Process process, const fs::path& folder, const std::vector<fs::path>& ignored) {
  create_folder(folder);
  folder_ = fs::canonical(folder);
  write_file(folder_ / kTraceRecords, "");
  const std::string program = process.arguments.at(0);
  std::vector<std::string> words = {layout::helper("cc-tracer"), folder_,
                                    fs::weakly_canonical(layout::cache())};
  for (const fs::path& path : ignored) words.push_back(fs::weakly_canonical(fs::absolute(path)));
  words.emplace_back("--");
  // LeakSanitizer aborts in a process that is being traced.
  process.environment["LSAN_OPTIONS"] = environment_variable("LSAN_OPTIONS") + ":detect_leaks=0";
  // The tracer itself must not load a package's libraries.
  for (const auto& [name, value] : std::exchange(process.environment, {}))
    words.push_back(fmt::format("{}={}", name, value));
  words.emplace_back("--");
  process.arguments.insert(process.arguments.begin(), words.begin(), words.end());
  exit_ = run_process(process);
  for (const std::string& record : split(read_file(folder_ / kTraceRecords), '\0')) {
    if (!record.empty()) records_[static_cast<TraceRecord>(record[0])].push_back(record.substr(1));
  }
  if (const auto& causes = records(TraceRecord::kNotRun); !causes.empty())
    fail("cannot run {}: {}", program, causes[0]);
}

const std::vector<std::string>& Trace::records(TraceRecord kind) const {
  static const std::vector<std::string> kNone;
  const auto found = records_.find(kind);
  return found == records_.end() ? kNone : found->second;
}

std::map<fs::path, fs::path> Trace::saved() const {
  std::map<fs::path, fs::path> copies;
  for (const std::string& path : records(TraceRecord::kTouched))
    copies.emplace(path, folder_ / std::to_string(copies.size()));
  return copies;
}

std::vector<fs::path> Trace::shared_files() const {
  std::vector<fs::path> files;
  for (const auto& [path, copy] : saved()) {
    if (has_other_writer(path, copy)) files.push_back(path);
  }
  return files;
}

std::vector<fs::path> Trace::changed_files() const {
  std::vector<fs::path> files;
  for (const auto& [path, copy] : saved()) {
    if ((is_file_or_link(path) || is_file_or_link(copy)) && !is_unchanged(path, copy)) files.push_back(path);
  }
  return files;
}

void Trace::undo() const {
  std::map<fs::path, fs::path> copies = saved();
  for (const fs::path& file : shared_files()) copies.erase(file);
  for (const auto& [path, copy] : std::views::reverse(copies)) {
    // Skip a path whose folder has since become a link, since it now leads to files that were never touched.
    std::error_code gone;
    if (fs::canonical(path.parent_path(), gone) != path.parent_path() || is_unchanged(path, copy)) continue;
    // A file with the same inode is restored in place below, which keeps its owner and its hard links.
    if (type_of(path) == fs::file_type::regular && type_of(copy) == fs::file_type::regular &&
        inode_of(path) == read_file(copy.string() + kInodeSuffix))
      continue;
    std::error_code error;
    fs::remove(path, error);
    // A folder that is not empty stays, since the files left in it are not the command's.
    if (error && error != std::errc::directory_not_empty)
      fail("cannot remove {}, which the command wrote: {}", path.string(), error.message());
  }
  for (const auto& [path, copy] : copies) {
    if (!is_unchanged(path, copy)) restore(path, copy);
  }
}

}  // namespace tools
