#include "base/thread_pool.hpp"

#include "base/sealed.hpp"

namespace whittle {
namespace {

// An idle thread spins for about 100 microseconds before it sleeps.
constexpr int kSpins = 4000;

bool any(uint64_t range) { return static_cast<uint32_t>(range) != range >> 32; }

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
  threads = min(threads > 0 ? threads : platform::cpu_count(), kMostThreads);
  owner_pid_ = platform::process_id();
  const auto entry = [](void* pool) -> void* {
    static_cast<ThreadPool*>(pool)->serve();
    return nullptr;
  };
  while (helpers_ + 1 < threads && platform::start_thread(entry, this, threads_[helpers_])) ++helpers_;
}

ThreadPool::~ThreadPool() {
  if (helpers_ == 0 || platform::process_id() != owner_pid_) return;
  __atomic_store_n(&stopping_, true, __ATOMIC_SEQ_CST);
  wake_helpers();
  for (int helper = 0; helper < helpers_; ++helper) platform::join_thread(threads_[helper]);
}

bool ThreadPool::try_lock() {
  return helpers_ > 0 && platform::process_id() == owner_pid_ &&
         !__atomic_exchange_n(&locked_, true, __ATOMIC_ACQUIRE);
}

void ThreadPool::unlock() { __atomic_store_n(&locked_, false, __ATOMIC_RELEASE); }

void ThreadPool::wake_helpers() {
  __atomic_add_fetch(&wakings_, 1, __ATOMIC_SEQ_CST);
  platform::wake_all(wakings_);
}

void ThreadPool::run(uint32_t tasks, const Workers::Task& task) {
  __atomic_store_n(&unfinished_, tasks, __ATOMIC_RELAXED);
  const uint64_t count = share_count();
  for (uint64_t index = count, end = tasks; index-- > 0;) {
    const uint64_t begin = (tasks * index + count - 1) / count;
    shares_[index].task = &task;
    __atomic_store_n(&shares_[index].unclaimed, end << 32 | begin, __ATOMIC_SEQ_CST);
    end = begin;
  }
  if (__atomic_load_n(&sleepers_, __ATOMIC_SEQ_CST) > 0) wake_helpers();
  drain(0);
  for (unsigned spin = 0; __atomic_load_n(&unfinished_, __ATOMIC_ACQUIRE) != 0; ++spin) platform::relax(spin);
}

void ThreadPool::drain(int worker) {
  const int count = share_count();
  for (int step = 0; step < count; ++step) {
    Share& share = shares_[(worker + step) % count];
    const bool is_own = step == 0;
    uint32_t finished = 0;
    for (uint64_t range = 0; any(range = __atomic_load_n(&share.unclaimed, __ATOMIC_RELAXED));) {
      const uint64_t rest = is_own ? range + 1 : range - (uint64_t{1} << 32);
      if (!__atomic_compare_exchange_n(&share.unclaimed, &range, rest, true, __ATOMIC_ACQUIRE,
                                       __ATOMIC_RELAXED))
        continue;
      (*share.task)(static_cast<uint32_t>(is_own ? range : rest >> 32), worker);
      ++finished;
    }
    if (finished > 0) __atomic_sub_fetch(&unfinished_, finished, __ATOMIC_RELEASE);
  }
}

void ThreadPool::serve() {
  const Sealed no_gates;
  const int worker = __atomic_add_fetch(&started_, 1, __ATOMIC_RELAXED);
  const auto has_work = [&] {
    return any(__atomic_load_n(&shares_[worker % kMostShares].unclaimed, __ATOMIC_SEQ_CST));
  };
  const auto stopping = [&] { return __atomic_load_n(&stopping_, __ATOMIC_SEQ_CST); };
  while (!stopping()) {
    for (int spin = 0; spin < kSpins; ++spin) {
      if (has_work()) {
        drain(worker);
        spin = 0;
      }
      platform::relax(spin);
    }
    // Work that comes after the last look finds this thread among the sleepers, and changes the count.
    const uint32_t wakings = __atomic_load_n(&wakings_, __ATOMIC_SEQ_CST);
    __atomic_add_fetch(&sleepers_, 1, __ATOMIC_SEQ_CST);
    if (!stopping() && !has_work()) platform::sleep_while(wakings_, wakings);
    __atomic_sub_fetch(&sleepers_, 1, __ATOMIC_SEQ_CST);
  }
}

}  // namespace whittle
