// The part of Intel's ITT protocol that names gates. libittnotify looks these functions up by name in the
// library that INTEL_LIBITTNOTIFY64 names, and skips the rest of the protocol.
#include <dlfcn.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstdio>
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

// A function is named by its symbol or, if it is not exported, by its offset in its file.
Name* name_of_function(const void* function) {
  Dl_info found{};
  if (dladdr(function, &found) != 0 && found.dli_sname != nullptr && found.dli_saddr == function)
    return intern_name(found.dli_sname);
  std::array<char, 40> text{};
  const uintptr_t offset =
      reinterpret_cast<uintptr_t>(function) - reinterpret_cast<uintptr_t>(found.dli_fbase);
  (void)std::snprintf(text.data(), text.size(), "function at 0x%jx", uintmax_t{offset});
  return intern_name(text.data());
}

void mark(Row* row) {
  if (row != nullptr) row->marks.fetch_add(1, std::memory_order_relaxed);
}

// A null row still takes its place on the stack, for the end that will come.
void begin(Row* row) {
  if (row != nullptr) row->tasks.fetch_add(1, std::memory_order_relaxed);
  TaskStack& stack = task_stack;
  const size_t level = stack.depth++;
  if (level < kTimedDepth) stack.tasks[level] = {row, now()};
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

void __itt_marker(Domain* domain, IttId /*id*/, Name* name, int /*scope*/) { mark(row_of(domain, name)); }

void __itt_task_begin(Domain* domain, IttId /*id*/, IttId /*parent*/, Name* name) {
  begin(row_of(domain, name));
}

void __itt_task_begin_fn(Domain* domain, IttId /*id*/, IttId /*parent*/, void* function) {
  begin(row_of(domain, name_of_function(function)));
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

// The calls below are counted but not timed: overlapped tasks may end on any thread, and those that end in
// _ex give times of the program's own clock.

void __itt_task_begin_overlapped(Domain* domain, IttId /*id*/, IttId /*parent*/, Name* name) {
  mark(row_of(domain, name));
}

void __itt_task_begin_overlapped_ex(Domain* domain, void* /*clock*/, uint64_t /*time*/, IttId /*id*/,
                                    IttId /*parent*/, Name* name) {
  mark(row_of(domain, name));
}

void __itt_marker_ex(Domain* domain, void* /*clock*/, uint64_t /*time*/, IttId /*id*/, Name* name,
                     int /*scope*/) {
  mark(row_of(domain, name));
}

void __itt_task_begin_ex(Domain* domain, void* /*clock*/, uint64_t /*time*/, IttId /*id*/, IttId /*parent*/,
                         Name* name) {
  mark(row_of(domain, name));
  begin(nullptr);
}

void __itt_task_begin_fn_ex(Domain* domain, void* clock, uint64_t time, IttId id, IttId parent,
                            void* function) {
  __itt_task_begin_ex(domain, clock, time, id, parent, name_of_function(function));
}

void __itt_task_end_ex(const Domain* domain, void* /*clock*/, uint64_t /*time*/) { __itt_task_end(domain); }

}  // extern "C"
#pragma GCC visibility pop

}  // namespace collector
