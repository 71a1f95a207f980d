// Gives our standard input to one child after another, each time from its start.
//
// A pipe is passed on as it arrives, and kept for the next child. Reading it to its end first would hang
// where nobody ever closes it, as in many CI jobs.
#pragma once

#include <poll.h>

#include "support/files.hpp"

namespace tools {

class InputRelay {
 public:
  // What the child reads. Nothing if we have no input, or it is a terminal.
  Descriptor connect();

  // Call advance() when poll() finds this ready.
  [[nodiscard]] pollfd awaited() const;
  void advance();

 private:
  Descriptor reader_;  // held open, so that a child which closes its end brings us no SIGPIPE
  Descriptor writer_;
  off_t sent_ = 0;
};

}  // namespace tools
