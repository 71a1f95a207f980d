#include "collect/stats_files.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>

#include "stats/reader.hpp"
#include "stats/writer.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/report.hpp"

namespace tools {
namespace {

// Returns false if `to` exists. Two methods are tried, because some file systems (NFS) lack RENAME_NOREPLACE
// and others (FAT) lack hard links.
bool move_without_replacing(const fs::path& from, const fs::path& to) {
  if (renameat2(AT_FDCWD, from.c_str(), AT_FDCWD, to.c_str(), RENAME_NOREPLACE) == 0) return true;
  if (errno != EEXIST && link(from.c_str(), to.c_str()) == 0) return true;
  if (errno != EEXIST) fail("cannot write {}: {}", to.string(), errno_text());
  return false;
}

}  // namespace

FileSet find_stats_files(const fs::path& prefix) {
  const std::string start = prefix.filename().string() + ".pid";
  FileSet files;
  for (const fs::directory_entry& entry : fs::directory_iterator(fs::absolute(prefix).parent_path())) {
    const std::string name = entry.path().filename().string();
    if (name.starts_with(start) && name.ends_with(".csv")) files.insert(prefix.parent_path() / name);
  }
  return files;
}

stats::Stats read_stats_files(const FileSet& files) {
  stats::Stats all;
  for (const fs::path& file : files) {
    try {
      all.merge(stats::read_file(file, [](const std::string& message) { warn("{}", message); }));
    } catch (const stats::Error& error) {
      throw Error(fmt::format("gates were lost: {}", error.what()), kCheckFailed);
    }
  }
  return all;
}

fs::path add_stats_file(const stats::Stats& recorded, const fs::path& prefix) {
  const TemporaryFolder drafts(fs::absolute(prefix).parent_path());
  write_file(drafts.path() / fmt::format("stats.pid-{}.csv", getpid()), stats::csv_text(recorded));
  return *publish_stats_files(drafts.path() / "stats", prefix).begin();
}

FileSet publish_stats_files(const fs::path& draft_prefix, const fs::path& prefix) {
  FileSet published;
  for (const fs::path& draft : find_stats_files(draft_prefix)) {
    const std::string stem =
        prefix.string() + draft.stem().string().substr(draft_prefix.filename().string().size());
    fs::path file = stem + ".csv";
    for (int attempt = 2; !move_without_replacing(draft, file); ++attempt)
      file = fmt::format("{}-{}.csv", stem, attempt);
    published.insert(file);
  }
  return published;
}

}  // namespace tools
