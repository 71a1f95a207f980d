#include "stats_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace collector {
namespace {

constexpr std::string_view kHeader = "domain,name,min,max,avg,total,count\n";

std::string csv_field(std::string_view text) {
  // Readers trim the blanks around a field that has no quotes.
  const bool padded = text.starts_with(' ') || text.ends_with(' ');
  if (!padded && text.find_first_of(",\"\r\n\t") == std::string_view::npos) return std::string(text);
  std::string field = "\"";
  for (const char c : text) field.append(c == '"' ? 2 : 1, c);
  return field + '"';
}

// Appends all of the text or none of it, so that a full disk leaves no half row, and closes the file.
bool write_and_close(int file, std::string_view text) {
  const off_t start = lseek(file, 0, SEEK_END);
  int error = 0;
  while (!text.empty() && error == 0) {
    const ssize_t written = write(file, text.data(), text.size());
    if (written >= 0) {
      text.remove_prefix(static_cast<size_t>(written));
    } else if (errno != EINTR) {
      error = errno;
      [[maybe_unused]] const int ignored = ftruncate(file, start);
    }
  }
  if (close(file) != 0 && error == 0) error = errno;
  errno = error;
  return error == 0;
}

// Creates STEM.EXTENSION, or else STEM-2.EXTENSION and so on: pids repeat across exec and in containers.
bool write_new_file(const std::string& stem, const char* extension, std::string_view rows,
                    std::string& path) {
  for (unsigned attempt = 1;; ++attempt) {
    path = stem + (attempt == 1 ? "" : "-" + std::to_string(attempt)) + extension;
    const int file = open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (file < 0 && errno == EEXIST) continue;
    if (file < 0) return false;
    if (write_and_close(file, std::string(kHeader).append(rows))) return true;
    const int error = errno;
    unlink(path.c_str());
    errno = error;
    return false;
  }
}

}  // namespace

std::string csv_row(std::string_view domain, std::string_view name, const Figures& figures) {
  std::string row = csv_field(domain) + ',' + csv_field(name);
  for (const uint64_t figure : {figures.min, figures.max, figures.average, figures.total, figures.count}) {
    row.append(",").append(std::to_string(figure));
  }
  return row + '\n';
}

StatsFile::StatsFile() {
  const char* const prefix = std::getenv("CC_COLLECT_PREFIX");
  prefix_ = prefix != nullptr && *prefix != '\0' ? prefix : "stats";
  std::array<char, PATH_MAX> folder{};
  if (prefix_.front() != '/' && getcwd(folder.data(), folder.size()) != nullptr) {
    prefix_ = std::string(folder.data()) + '/' + prefix_;
  }
}

bool StatsFile::create(std::string_view rows) {
  std::string path;
  if (!write_new_file(prefix_ + ".pid-" + std::to_string(getpid()), ".csv", rows, path)) {
    return report_failure(path);
  }
  path_ = path;
  return true;
}

bool StatsFile::append(std::string_view rows) {
  const int file = open(path_.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC);
  return (file >= 0 && write_and_close(file, rows)) || report_failure(path_);
}

bool StatsFile::replace(std::string_view rows) {
  std::string temporary;
  if (!write_new_file(path_, ".tmp", rows, temporary)) return report_failure(path_);
  if (rename(temporary.c_str(), path_.c_str()) == 0) return true;
  report_failure(path_);
  unlink(temporary.c_str());
  return false;
}

bool StatsFile::exists() const {
  struct stat status{};
  return stat(path_.c_str(), &status) == 0;
}

bool StatsFile::report_failure(const std::string& path) {
  if (!reported_) {
    dprintf(STDERR_FILENO, "cc-collect: stats may be incomplete: cannot write %s: %s\n", path.c_str(),
            std::strerror(errno));
  }
  reported_ = true;
  return false;
}

}  // namespace collector
