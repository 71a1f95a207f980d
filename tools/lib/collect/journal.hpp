// The reading side of the journal: shared memory in which instrumented processes put a second copy of every
// stats row, in case they cannot write a file. cc/impl/journal.h describes it.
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

  // Waits a few seconds for processes that the command left running, such as daemons, to end.
  void wait_for_stragglers() const;
  // What was recorded so far. Later rows are refused.
  stats::Stats close();
  // Throws Error if a row reached neither a file nor the journal, or if a process is still running and some
  // process could record only through the journal.
  void check_nothing_was_lost() const;

 private:
  [[nodiscard]] bool has_other_users() const;

  int key_ = 0;
  int id_ = -1;
  cc_impl_journal* shared_ = nullptr;
};

}  // namespace tools
