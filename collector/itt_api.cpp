// The part of Intel's ITT protocol that names gates. libittnotify looks these functions up by name in the
// library that INTEL_LIBITTNOTIFY64 names, and skips the rest of the protocol.
#include <array>
#include <cstddef>
#include <cstdint>
#include <ctime>

#include "recorder.hpp"

namespace collector {
namespace {

struct OpenTask {
  Row* row;
  uint64_t start;
};

// Tasks that nest deeper are counted but not timed. The stack is plain data, so it stays usable while a
// thread's destructors run.
constexpr size_t kTimedDepth = 256;
struct TaskStack {
  size_t depth;
  std::array<OpenTask, kTimedDepth> tasks;
};
thread_local TaskStack task_stack;

uint64_t now() {
  timespec time{};
  clock_gettime(CLOCK_MONOTONIC, &time);
  return static_cast<uint64_t>(time.tv_sec) * 1'000'000'000 + static_cast<uint64_t>(time.tv_nsec);
}

template <class Handle>
Handle& interned(Handle& handle, Handle* (*intern)(const char*)) {
  Handle* ours = handle.interned.load(std::memory_order_acquire);
  if (ours == nullptr) {
    ours = intern(handle.text);
    handle.interned.store(ours, std::memory_order_release);
  }
  return *ours;
}

Row* row_of(Domain* domain, Name* name) {
  if (domain == nullptr || name == nullptr || domain->text == nullptr || name->text == nullptr)
    return nullptr;
  return &reach(interned(*domain, intern_domain), interned(*name, intern_name));
}

}  // namespace

struct IttId {
  std::array<uint64_t, 3> parts;
};

#pragma GCC visibility push(default)
extern "C" {

const char* __itt_api_version() { return "ITT-API-Version 3"; }

Domain* __itt_domain_create(const char* text) { return text != nullptr ? intern_domain(text) : nullptr; }

Name* __itt_string_handle_create(const char* text) { return text != nullptr ? intern_name(text) : nullptr; }

void __itt_marker(Domain* domain, IttId /*id*/, Name* name, int /*scope*/) {
  if (Row* const row = row_of(domain, name)) row->marks.fetch_add(1, std::memory_order_relaxed);
}

void __itt_task_begin(Domain* domain, IttId /*id*/, IttId /*parent*/, Name* name) {
  Row* const row = row_of(domain, name);
  if (row != nullptr) row->tasks.fetch_add(1, std::memory_order_relaxed);
  TaskStack& stack = task_stack;
  const size_t level = stack.depth++;
  if (level < kTimedDepth) stack.tasks[level] = {row, now()};
}

void __itt_task_end(const Domain* /*domain*/) {
  TaskStack& stack = task_stack;
  if (stack.depth == 0) return;
  const OpenTask task = stack.depth <= kTimedDepth ? stack.tasks[stack.depth - 1] : OpenTask{};
  --stack.depth;
  // A task that began before a fork is the parent's.
  if (task.row != nullptr && task.row->reached.load(std::memory_order_relaxed)) {
    task.row->add_time(now() - task.start);
  }
}

}  // extern "C"
#pragma GCC visibility pop

}  // namespace collector
