// Work that comes in pieces, each of which could itself be shared among threads.
#pragma once

#include "base/thread_pool.hpp"

namespace whittle {

// A piece that one thread does alone stays in its cache, and needs no waiting. That is best whenever there
// are enough pieces to keep the threads equally busy. Otherwise they all work on one piece after another.
class Pieces {
 public:
  Pieces(Workers workers, int64_t count) : outer_(workers), inner_(workers), count_(count) {
    const bool apart = count % workers.count() == 0 || count >= int64_t{4} * workers.count();
    (apart ? inner_ : outer_) = workers.alone();
  }

  // A count of pieces, at least this one, that the threads can share equally. Too few to go round stay whole.
  static int64_t even_count(Workers workers, int64_t count) {
    return count < workers.count() ? count : round_up(count, workers.count());
  }

  // The pieces in progress at any time. A task's `worker` is below it.
  int at_once() const { return outer_.count(); }
  // The threads for the work inside a piece.
  Workers inner() const { return inner_; }
  void run(Workers::Task piece) const { outer_.run(count_, piece); }

 private:
  Workers outer_;
  Workers inner_;
  int64_t count_;
};

}  // namespace whittle
