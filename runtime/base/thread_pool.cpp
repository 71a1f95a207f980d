#include "base/thread_pool.hpp"

#include <sched.h>
#include <unistd.h>

#include <csignal>

#include "base/sealed.hpp"

namespace whittle {
namespace {

// About 100 microseconds.
constexpr int kSpins = 4000;

// Now and then gives the CPU to whoever else wants it, which may be the thread being waited for.
void relax(unsigned spin) {
  if (spin % 64 == 63) sched_yield();
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  __asm__ volatile("isb");
#endif
}

bool any(uint64_t range) { return static_cast<uint32_t>(range) != range >> 32; }

int available_cpus() {
  cpu_set_t cpus;
  return sched_getaffinity(0, sizeof(cpus), &cpus) == 0 ? CPU_COUNT(&cpus) : 1;
}

}  // namespace

int Workers::count() const { return pool_ != nullptr ? pool_->helpers_ + 1 : 1; }

bool Workers::stopping() const { return stop_ != nullptr && stop_->requested(); }

Status Workers::check() const { return stop_ != nullptr ? stop_->check() : Status(); }

void Workers::run(int64_t tasks, Task task) const {
  if (pool_ != nullptr && tasks > 1 && tasks <= UINT32_MAX) {
    pool_->run(static_cast<uint32_t>(tasks), [&](int64_t index, int worker) {
      if (!stopping()) task(index, worker);
    });
    return;
  }
  for (int64_t index = 0; index < tasks && !stopping(); ++index) task(index, 0);
}

void Workers::run_ranges(int64_t size, int64_t grain, FunctionRef<void(int64_t, int64_t)> range) const {
  grain = max(grain, 1);
  run(ceil_div(size, grain), [&](int64_t task, int) { range(task * grain, min(size, (task + 1) * grain)); });
}

void ThreadPool::start(int threads) {
  threads = min(threads > 0 ? threads : available_cpus(), kMostThreads);
  owner_pid_ = getpid();
  // The host's signals are for the host's threads.
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  const auto entry = [](void* pool) -> void* {
    static_cast<ThreadPool*>(pool)->serve();
    return nullptr;
  };
  while (helpers_ + 1 < threads && pthread_create(&threads_[helpers_], nullptr, entry, this) == 0) ++helpers_;
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

ThreadPool::~ThreadPool() {
  if (helpers_ == 0 || getpid() != owner_pid_) return;
  pthread_mutex_lock(&mutex_);
  stopping_ = true;
  pthread_cond_broadcast(&wake_);
  pthread_mutex_unlock(&mutex_);
  for (int helper = 0; helper < helpers_; ++helper) pthread_join(threads_[helper], nullptr);
}

bool ThreadPool::try_lock() {
  return helpers_ > 0 && getpid() == owner_pid_ && !__atomic_exchange_n(&locked_, true, __ATOMIC_ACQUIRE);
}

void ThreadPool::unlock() { __atomic_store_n(&locked_, false, __ATOMIC_RELEASE); }

void ThreadPool::run(uint32_t tasks, const Workers::Task& task) {
  task_ = &task;
  __atomic_store_n(&unfinished_, tasks, __ATOMIC_RELAXED);
  __atomic_store_n(&unclaimed_, uint64_t{tasks} << 32, __ATOMIC_SEQ_CST);
  if (__atomic_load_n(&sleepers_, __ATOMIC_SEQ_CST) > 0) {
    pthread_mutex_lock(&mutex_);
    pthread_mutex_unlock(&mutex_);
    pthread_cond_broadcast(&wake_);
  }
  drain(0);
  for (unsigned spin = 0; __atomic_load_n(&unfinished_, __ATOMIC_ACQUIRE) != 0; ++spin) relax(spin);
}

void ThreadPool::drain(int worker) {
  // Working from both ends keeps a thread on the same part of a tensor from one kernel to the next.
  const bool from_front = worker % 2 == 0;
  uint64_t range = __atomic_load_n(&unclaimed_, __ATOMIC_RELAXED);
  while (any(range)) {
    const uint64_t rest = from_front ? range + 1 : range - (uint64_t{1} << 32);
    if (!__atomic_compare_exchange_n(&unclaimed_, &range, rest, true, __ATOMIC_ACQUIRE, __ATOMIC_RELAXED))
      continue;
    (*task_)(static_cast<uint32_t>(from_front ? range : rest >> 32), worker);
    __atomic_sub_fetch(&unfinished_, 1, __ATOMIC_RELEASE);
    range = __atomic_load_n(&unclaimed_, __ATOMIC_RELAXED);
  }
}

void ThreadPool::serve() {
  const Sealed no_gates;
  const int worker = __atomic_add_fetch(&started_, 1, __ATOMIC_RELAXED);
  const auto has_work = [&] { return any(__atomic_load_n(&unclaimed_, __ATOMIC_SEQ_CST)); };
  for (bool stop = false; !stop;) {
    for (int spin = 0; spin < kSpins; ++spin) {
      if (has_work()) {
        drain(worker);
        spin = 0;
      }
      relax(spin);
    }
    pthread_mutex_lock(&mutex_);
    __atomic_add_fetch(&sleepers_, 1, __ATOMIC_SEQ_CST);
    if (!stopping_ && !has_work()) pthread_cond_wait(&wake_, &mutex_);
    __atomic_sub_fetch(&sleepers_, 1, __ATOMIC_SEQ_CST);
    stop = stopping_;
    pthread_mutex_unlock(&mutex_);
  }
}

}  // namespace whittle
