// One process's CSV file. It is opened for each write, because programs close descriptors they do not know.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace collector {

struct Figures {
  uint64_t min = 0;
  uint64_t max = 0;
  uint64_t average = 0;
  uint64_t total = 0;
  uint64_t count = 0;
};

std::string csv_row(std::string_view domain, std::string_view name, const Figures& figures);

// Functions that write return false after a failure, which is reported on stderr once.
class StatsFile {
 public:
  // Takes the prefix from CC_COLLECT_PREFIX now, since the program may change its folder or environment.
  StatsFile();

  // Starts a new file with the header and these rows, under a name that no file has.
  bool create(std::string_view rows);
  bool append(std::string_view rows);
  // Replaces all rows at once, so a reader sees the old ones or the new ones.
  bool replace(std::string_view rows);

  [[nodiscard]] bool exists() const;
  // After a fork, the file belongs to the parent.
  void disown() { path_.clear(); }

 private:
  bool report_failure(const std::string& path);

  std::string prefix_;
  std::string path_;
  bool reported_ = false;
};

}  // namespace collector
