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
  // Returns the descriptor for the next child to read. It is invalid unless our standard input is a file, a
  // pipe or a socket.
  Descriptor connect();

  // Call advance() when poll() finds this ready.
  [[nodiscard]] pollfd awaited() const;
  void advance();

 private:
  Descriptor reader_;  // held open, so that we get no SIGPIPE if the child closes its end
  Descriptor writer_;
  off_t sent_ = 0;
};

}  // namespace tools
