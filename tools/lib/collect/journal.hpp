// Our side of the journal, which cc/impl/journal.h describes.
#pragma once

#include "stats/stats.hpp"

struct cc_impl_journal;

namespace tools {

class Journal {
 public:
  // Throws Error.
  Journal();
  Journal(const Journal&) = delete;
  Journal& operator=(const Journal&) = delete;
  ~Journal();

  // The value for CC_COLLECT_JOURNAL.
  [[nodiscard]] int key() const { return key_; }

  // Gives the processes that the command left behind, such as a daemon's, some seconds to end.
  void wait_for_stragglers() const;
  // What was recorded so far. Later rows are refused.
  stats::Stats close();
  // Throws Error if a row reached neither a file nor the journal, or a process that needs the journal runs
  // on.
  void check_nothing_was_lost() const;

 private:
  [[nodiscard]] bool has_other_users() const;

  int key_ = 0;
  int id_ = -1;
  cc_impl_journal* shared_ = nullptr;
};

}  // namespace tools
