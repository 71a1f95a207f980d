// Threads that share the tasks of one kernel at a time.
//
// Each thread has a share of neighbouring tasks, which keeps it on the same part of a tensor from one kernel
// to the next. It claims them one by one from the front, and then takes what others have left from the back.
// The caller waits only for claimed tasks, so a thread that gets no CPU costs nothing. Idle threads spin for
// about as long as the gap between two kernels, then sleep.
#pragma once

#include "base/basics.hpp"
#include "base/stop.hpp"
#include "platform/system.hpp"

namespace whittle {

class ThreadPool;

// The threads that a kernel may use. What a task computes must not depend on their number. Once the run is
// cancelled or times out, the tasks not yet begun are skipped, so a kernel must not rely on what they would
// have written.
class Workers {
 public:
  using Task = FunctionRef<void(int64_t task, int worker)>;

  explicit Workers(ThreadPool* pool = nullptr, const Stop* stop = nullptr) : pool_(pool), stop_(stop) {}

  // Workers that use only the calling thread, but still notice when the run is stopped. Use them for work
  // that must be done in order, or inside a task.
  Workers alone() const { return Workers(nullptr, stop_); }

  // A long loop should poll this. Once it is true, the node fails whatever its kernel returns.
  bool stopping() const;
  Status check() const;

  // The number of threads. A task's `worker` is below it, and so can index per-thread scratch memory.
  int count() const;
  void run(int64_t tasks, Task task) const;
  // Covers [0, size) with ranges of about `grain` items.
  void run_ranges(int64_t size, int64_t grain, FunctionRef<void(int64_t begin, int64_t end)> range) const;

 private:
  ThreadPool* pool_;
  const Stop* stop_;
};

class ThreadPool {
 public:
  static constexpr int kMostThreads = 256;

  ThreadPool() = default;
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  // `threads` includes the caller; 0 asks for one per CPU. Makes do with fewer if the system refuses some.
  void start(int threads);
  // False if another run holds the pool, or in a forked child, which has no threads.
  bool try_lock();
  void unlock();

 private:
  friend class Workers;

  void run(uint32_t tasks, const Workers::Task& task);
  void wake_helpers();
  void drain(int worker);
  void serve();

  // A cache line each, since passing one between cores can take as long as a small task.
  struct alignas(64) Share {
    // The range of unclaimed tasks. Its start is in the low 32 bits and its end is in the high 32 bits.
    uint64_t unclaimed = 0;
    const Workers::Task* task = nullptr;
  };
  // Beyond this many threads, several have one share.
  static constexpr int kMostShares = 32;
  int share_count() const { return min(helpers_ + 1, kMostShares); }

  Share shares_[kMostShares];
  alignas(64) uint32_t unfinished_ = 0;

  alignas(64) int sleepers_ = 0;
  int started_ = 0;
  int helpers_ = 0;
  int owner_pid_ = 0;
  bool locked_ = false;
  bool stopping_ = false;
  // Sleeping threads wait for this count to change.
  uint32_t wakings_ = 0;
  platform::Thread threads_[kMostThreads - 1];
};

}  // namespace whittle
