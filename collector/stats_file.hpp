// Where one process's rows go: its CSV file and, under cc-collect, the journal.
#pragma once

#include <cc/impl/stats_file.h>

#include <string>

namespace collector {

class StatsFile {
 public:
  // Reads CC_COLLECT_PREFIX now, since the program may change its folder or environment.
  StatsFile();

  // Saves the row, or marks the stats as incomplete if that fails. `all_rows` returns this row and all
  // earlier ones, in case a new file has to be written. Only a gate's row starts a file.
  void add(const std::string& row, bool is_gate, std::string (*all_rows)());
  // Replaces all rows atomically. If that fails, only the times are lost.
  void finish(const std::string& rows);

  // After a fork, the file belongs to the parent.
  void disown();

 private:
  enum class Owner : uint8_t { kNobody, kParent, kUs };

  [[nodiscard]] bool is_in_place() const;
  int create(const std::string& rows);
  void adopt(const cc_impl_file& file);
  bool take_from_children();
  void report_loss(int error);

  cc_impl_destination destination_{};
  cc_impl_file file_{};
  Owner owner_ = Owner::kNobody;
  off_t written_ = 0;      // by this process
  int cannot_create_ = 0;  // an errno
  int lost_ = 0;           // an errno
};

}  // namespace collector
